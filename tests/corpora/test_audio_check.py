"""The rules of the check against the audio: on made-up evidence, and with real `lite` models."""

from collections import Counter
from dataclasses import replace
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest

from hearbuild import BuildError, load_settings
from hearbuild.cache import Cache
from hearbuild.corpora import read_corpora
from hearbuild.corpora.check import check_recording
from hearbuild.corpora.check.ears import FRAMES_A_SECOND, Ears, Levels, frames_of, probes_in
from hearbuild.corpora.check.findings import (
    CLIPPING,
    DROWNED,
    NO_SPEECH,
    TWO_LABELS,
    Check,
    Finding,
    Retiming,
    joined,
    retimed,
)
from hearbuild.corpora.check.times import find_retiming, mistimed
from hearbuild.corpora.check.voices import Voice, mislabelled, tells_voices_apart
from hearbuild.corpora.check.words import misfits, spoilt, untranscribed
from hearbuild.gates.gate import FittedTake
from hearbuild.gates.words import other_words_in
from hearbuild.languages import ENGLISH
from hearbuild.models import Transcription, unit_length
from hearbuild.models.registry import Model, find_transcriber, find_verifier, load
from hearbuild.planning.clips import cut_clips
from hearbuild.timeline import Barrier, Recording, Span, Utterance, Word
from standins.faults import Trial, moved
from standins.tones import NOUNS, tone


def talk(seed=0, turns=120):
    rng, time, utterances = Random(seed), 1.0, []
    for _ in range(turns):
        words = rng.sample(NOUNS, rng.randint(5, 11))
        end = round(time + 0.4 * len(words), 2)
        utterances.append(Utterance(rng.choice("ABC"), time, end, " ".join(words)))
        time = round(end + rng.uniform(0.4, 1.5), 2)
    return Recording("custom", "talk", time + 1, tuple(utterances))


TRUE = talk()


def given(utterances):
    kept = (each for each in utterances if each.start >= 0 and each.end <= TRUE.seconds)
    return replace(TRUE, utterances=tuple(kept))


def levels_of(heard=TRUE.utterances, floor=-60.0):
    decibels = np.full(int(TRUE.seconds * FRAMES_A_SECOND), floor)
    for each in heard:
        own = decibels[frames_of(each.span)]
        own[:] = np.maximum(np.where(np.arange(len(own)) % 10 < 8, -10, -40), floor)
    return Levels(decibels, np.zeros(int(TRUE.seconds)))


class Oracle:
    """Ears that know what `TRUE` says, and count how often they are asked."""

    language = ENGLISH

    asked = 0

    def hear(self, span):
        self.asked += 1
        timed = [
            (word, each.start + 0.4 * number)
            for each in TRUE.utterances
            for number, word in enumerate(each.text.split(), start=1)
            if span.start <= each.start + 0.4 * number - 0.2 <= span.end
        ]
        words = tuple(word for word, _ in timed)
        return Transcription(" ".join(words), words, tuple(end - span.start for _, end in timed))

    def skim(self, span, _):
        return self.hear(span).text

    def agreement(self, probe):
        heard = self.hear(probe.span).words
        return np.mean([word in heard for word in probe.text.split()])


def barred_places(findings, recording=TRUE):
    spans = [each.span for each in findings]
    return {n for n, each in enumerate(recording.utterances) if any(map(each.span.meets, spans))}


@pytest.mark.parametrize(
    ("offset", "rate"), [(0.5, 1), (-0.4, 1), (2, 1), (-45, 1), (0, 1.004), (0, 0.92), (7, 1.042)]
)
def test_an_offset_or_a_drift_is_corrected(offset, rate):
    late = given(moved(u, lambda time: offset + rate * time) for u in TRUE.utterances)
    mend = find_retiming(late, levels_of(), Oracle())
    assert max(abs(mend(offset + rate * time) - time) for time in (0, TRUE.seconds)) < 0.1


def test_times_that_are_nearly_right_stay():
    late = given(moved(u, lambda time: time + 0.2) for u in TRUE.utterances)
    assert find_retiming(late, levels_of(), Oracle()) is None
    assert not list(mistimed(late, levels_of()))


def shifted(places):
    said = TRUE.utterances
    return given(
        replace(u, text=said[n - 1].text) if n in places else u for n, u in enumerate(said)
    )


def test_text_one_row_off_is_not_taken_for_an_offset():
    assert find_retiming(shifted(range(120)), levels_of(), Oracle()) is None
    assert find_retiming(given(talk(seed=1).utterances), levels_of(), Oracle()) is None


def test_an_offset_after_a_cut_bars_what_follows():
    cut = given(moved(u, lambda t: t + 1) if n >= 80 else u for n, u in enumerate(TRUE.utterances))
    assert (
        set(range(80, 120)) <= barred_places(mistimed(cut, levels_of()), cut) <= set(range(72, 120))
    )


def test_retiming_moves_words_and_barriers_and_bars_what_sticks_out():
    word, barrier = Word("so", 11, 12), Barrier(20, 21, "singing")
    said = (Utterance("A", 1, 3, "cut"), Utterance("B", 11, 12, "so", (word,)))
    mended = retimed(Recording("custom", "a", 30, said, barriers=(barrier,)), Retiming(offset=-2))
    assert mended.utterances == (Utterance("B", 9, 10, "so", (Word("so", 9, 10),)),)
    assert [each[:2] for each in mended.barriers] == [(-1, 1), (18, 19), (28, 30)]


@pytest.mark.parametrize("places", [range(0), range(120), range(37, 52), range(90, 120), range(9)])
def test_other_words_are_barred_just_as_far_as_they_reach(places):
    recording, ears = shifted(places), Oracle()
    found = misfits(recording, probes_in(recording, ENGLISH), levels_of(), ears)
    assert barred_places(found) == set(places)
    assert ears.asked < 40


def test_one_misheard_utterance_is_no_evidence():
    class Once(Oracle):
        def agreement(self, probe):
            return super().agreement(probe) * (self.asked > 1)

    assert not list(misfits(TRUE, probes_in(TRUE, ENGLISH), levels_of(), Once()))


def test_words_with_no_speech_and_speech_with_no_words():
    of_c = {n for n, each in enumerate(TRUE.utterances) if each.speaker == "C"}
    others = [each for each in TRUE.utterances if each.speaker != "C"]
    dead = list(spoilt(TRUE, levels_of(others)))
    assert barred_places(dead) == of_c and {each.reason for each in dead} == {NO_SPEECH}
    assert barred_places(untranscribed(given(others), levels_of(), Oracle())) == of_c
    assert not [*spoilt(TRUE, levels_of()), *untranscribed(TRUE, levels_of(), Oracle())]


def test_a_noise_between_utterances_is_not_speech():
    ears = SimpleNamespace(language=ENGLISH, skim=lambda *_: "Thank you.")
    assert not list(untranscribed(given(TRUE.utterances[::2]), levels_of(), ears))


def test_speech_under_steady_noise_is_drowned():
    assert {each.reason for each in spoilt(TRUE, levels_of(floor=-14.0))} == {DROWNED}


def voice_findings(label_of, spread=0.5, short=()):
    """Each person is a direction, and each utterance lies at random around it."""
    rng = np.random.default_rng(0)
    people = {name: 1 + rng.normal(size=64) * 0.7 for name in "ABC"}
    labelled = given(
        replace(u, speaker=label_of(n, u.speaker)) for n, u in enumerate(TRUE.utterances)
    )
    heard = {}
    for place, (true, own) in enumerate(zip(TRUE.utterances, labelled.utterances, strict=True)):
        vector = unit_length(people[true.speaker] + rng.normal(size=64) * spread)
        if place not in short:
            heard.setdefault(own.speaker, []).append((vector, own, own.span))
    return list(mislabelled(labelled, {label: Voice.of(own) for label, own in heard.items()}))


def places_of(*speakers, among=range(120)):
    return {n for n in among if TRUE.utterances[n].speaker in speakers}


@pytest.mark.parametrize("spread", [0.1, 0.5, 1.0])
def test_right_labels_stay_however_alike_the_voices(spread):
    assert not voice_findings(lambda _, name: name, spread, short=range(0, 120, 3))


def test_the_smaller_of_two_labels_of_one_voice_is_barred():
    found = voice_findings(lambda n, name: "D" if name == "A" and n % 3 == 0 else name)
    assert barred_places(found) == places_of("A", among=range(0, 120, 3))
    assert {(each.reason, each.speakers) for each in found} == {(TWO_LABELS, ("D", "A"))}


def test_one_of_two_voices_under_one_label_is_barred():
    found = voice_findings(lambda _, name: name.replace("B", "A"))
    assert barred_places(found) in (places_of("A"), places_of("B"))


def test_crossed_labels_are_barred_with_the_short_remarks_among_them():
    crossed, far = range(40, 60), min(places_of("A", among=range(100, 120)))
    found = voice_findings(
        lambda n, name: {"A": "B", "B": "A"}.get(name, name) if n in crossed else name,
        short=[*range(40, 60, 4), far],
    )
    assert barred_places(found) == places_of("A", "B", among=crossed)


def test_a_broken_model_is_no_evidence():
    deaf = SimpleNamespace(hear=lambda _: Transcription("the the the", (), ()))
    with pytest.raises(BuildError, match="Whisper failed its sound check"):
        Ears((), deaf, ENGLISH).check_hearing()
    same = unit_length(np.ones(8))
    voices = {
        name: Voice.of([(same, each, each.span) for each in TRUE.utterances]) for name in "AB"
    }
    assert not tells_voices_apart(SimpleNamespace(embed=lambda _: same), voices)
    assert tells_voices_apart(SimpleNamespace(embed=lambda _: -same), voices)


def test_findings_are_told_by_kind_with_their_times():
    spans = (Span(61, 63), Span(63.5, 70), Span(3700, 3702))
    found = joined(Finding.at(span, CLIPPING) for span in spans)
    check = Check(retiming=Retiming(offset=1, rate=1.04), findings=found, voices_checked=False)
    assert [sentence for _, sentence in check.sentences()] == [
        "The transcript's times were moved by +1.00 s and stretched by +4% to fit the audio.",
        "Left out, since the audio is clipped: 01:01 to 01:10, 1:01:40 to 1:01:42.",
        "Its voices were not checked: too little speech is clear.",
    ]


@pytest.mark.parametrize(
    ("heard", "is_refused"),
    [
        ("We met Bergson at ten o'clock on the bridge.", False),
        ("We met Berkson at 10 o'clock on a bridge.", False),
        ("The air is heavy, and the sea is calm.", True),
        ("On the bridge.", True),
        ("", True),
    ],
)
def test_a_slot_may_be_misheard_a_little(tmp_path, heard, is_refused):
    whisper = SimpleNamespace(skim=lambda *_: "", hear=lambda _: Transcription(heard, (), ()))
    models = SimpleNamespace(transcriber=Model("scripted", lambda: whisper))
    slot = FittedTake(tone(200, 2), "we met bergson at ten o'clock on the bridge")
    found = other_words_in(
        slot, SimpleNamespace(models=models, cache=Cache(tmp_path), language=ENGLISH)
    )
    assert found == (heard if is_refused else None)


@pytest.fixture(scope="module")
def readers(real_data):
    short = ("clips.min_seconds=15", "clips.max_seconds=40")
    settings = load_settings(
        None, ["models=lite", "split=all", f"corpora.voxmm={real_data}/readers", *short]
    )
    models = [load(find(settings.models), "cpu", 1) for find in (find_transcriber, find_verifier)]
    return read_corpora(settings, need_audio=True).recordings[0], settings, models


@pytest.mark.models
@pytest.mark.parametrize(
    "fault",
    [
        *("sound", "drift", "text_one_row_off", "two_voices_one_label", "crossed_labels"),
        *("dead_headset", "speaker_not_transcribed", "clipping"),
    ],
)
def test_real_models_leave_no_false_clip(readers, tmp_path, fault):
    source, settings, models = readers
    trial = Trial(source, Span(100, 220), Random(fault))
    getattr(trial, fault)()
    recording = trial.recording(tmp_path / "a.wav")
    check = check_recording(recording, *models)
    clips = cut_clips(check.applied_to(recording), settings.clips, Counter())
    assert (check == Check()) == (fault == "sound")
    assert all(map(trial.is_true, clips))
    assert clips or fault not in ("sound", "drift")
