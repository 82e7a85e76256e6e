"""How takes are batched, screened and stored. The models are fakes."""

from dataclasses import dataclass, field, replace

import pytest

from hearbuild import load_settings
from hearbuild.cache import Cache
from hearbuild.corpora import read_corpora
from hearbuild.gates.chain import GateChain
from hearbuild.gates.gate import GateContext, Thresholds
from hearbuild.gates.words import always_misheard, may_pass
from hearbuild.languages import ENGLISH
from hearbuild.models.registry import GateModels, Model, Usage
from hearbuild.planning.rows import Swap
from hearbuild.synthesis.next_swaps import VoiceRecord
from hearbuild.synthesis.requests import SwapRequests
from hearbuild.synthesis.revoicing import make_swaps
from hearbuild.synthesis.takes import Synthesizer
from hearbuild.timeline import Clip
from standins.tones import ToneModels

THRESHOLDS = Thresholds(0.75, "reference", 0.0, 0.1)


@dataclass
class Batching(ToneModels):
    """With the optional methods too. It hears three takes at a time."""

    batches: list = field(default_factory=list)
    passes: list = field(default_factory=list)

    def hear_batch(self, takes):
        self.batches.append(len(takes[:3]))
        return [self.hear(take) for take in takes[:3]]

    def skim(self, samples, max_tokens):
        return self.hear(samples).text

    def speak_several(self, line, voice, count):
        self.passes.append(line.attempt)
        return [self.speak(line._replace(seed=line.seed + n), voice) for n in range(count)]


def synthesizer(models, folder, thresholds=THRESHOLDS, **usage):
    model, cache = Model("tones", lambda: models, Usage(**usage)), Cache(folder)
    if models is None:
        model = replace(model, load=lambda: pytest.fail("a model was loaded"))
    gates = GateChain(GateContext(GateModels(model, model), thresholds, cache))
    return Synthesizer(model, gates, seed=0, max_takes=1)


def swaps(synthesizer, requests, max_takes):
    return make_swaps(replace(synthesizer, max_takes=max_takes), requests)


def swap(synthesizer, request, max_takes):
    return swaps(synthesizer, [request], max_takes)[0]


@pytest.fixture(scope="module")
def requests(tone_corpus):
    settings = load_settings(assignments=["split=all", f"corpora.voxmm={tone_corpus}"])
    recording = read_corpora(settings, need_audio=True).recordings[0]
    turns = recording.utterances[:6]
    clip = Clip("voxmm", recording.id, 0, turns[-1].end, turns)
    builder = SwapRequests({recording.key: recording}, matched_control=True)
    speakers = {utterance.speaker for utterance in recording.utterances}
    return [
        builder.request_for(
            clip, Swap(f"{n}", "", n, "", "", recording.key, min(speakers - {u.speaker}))
        )
        for n, u in enumerate(turns)
    ]


@pytest.fixture(scope="module")
def alone(requests, tmp_path_factory):
    """By models that have no optional method."""
    plain = synthesizer(ToneModels(), tmp_path_factory.mktemp("alone"))
    results = [swap(plain, request, 3) for request in requests]
    assert {len(result.takes) for result in results} > {1}, "no request needed a retry"
    return results


def test_requests_get_the_same_takes_together_as_alone(requests, alone, tmp_path):
    models = Batching()
    together = synthesizer(models, tmp_path)
    assert swaps(together, requests[::-1], 3) == alone[::-1]
    assert max(models.batches) == 3
    assert together.cache.calls["transcripts"] == sum(models.batches)
    assert together.cache.calls["takes"] == sum(len(result.all_takes) for result in alone)


def test_a_slot_that_ends_in_a_word_costs_no_take_and_is_not_held_against_the_voice(
    requests, tmp_path
):
    slot = requests[0].slot
    early = replace(slot, spans=(slot.spans[0]._replace(end=slot.spans[0].end - 0.15),))
    unused = synthesizer(None, tmp_path)
    result = swap(replace(unused, fallbacks=(unused,)), replace(requests[0], slot=early), 3)
    assert [take.reason for take in result.all_takes] == ["edge_in_word"]
    voices = VoiceRecord([result.engine], limit=1)
    voices.add(result)
    assert not voices.is_given_up(requests[0])


def test_a_crash_loses_only_the_batch_in_flight(requests, tmp_path):
    class Crashing(Batching):
        def hear_batch(self, takes):
            if self.batches:
                raise KeyboardInterrupt
            return super().hear_batch(takes)

    with pytest.raises(KeyboardInterrupt):
        swaps(synthesizer(Crashing(), tmp_path), requests, 1)
    resumed = Batching()
    swaps(synthesizer(resumed, tmp_path), [replace(o, control=None) for o in requests], 1)
    assert (resumed.batches, resumed.spoken) == ([3], [])


def test_the_screen_spares_the_word_gate_its_rejections(requests, alone, tmp_path):
    screened = synthesizer(Batching(), tmp_path, screen=True)
    results = swaps(screened, requests, 3)
    assert [result.winner for result in results] == [result.winner for result in alone]
    reasons = [take.reason for result in results for take in result.all_takes]
    assert set(reasons) == {None, "screened_out"}
    assert screened.cache.calls["transcripts"] == reasons.count(None)


def test_a_swap_is_given_up_when_a_word_is_always_misheard(requests, tmp_path):
    request, models = requests[0], ToneModels(garbles=lambda line: True)
    takes = swap(synthesizer(models, tmp_path, max_mishearings=2), request, 6).takes
    assert [take.detail for take in takes] == [None, f"given up; never heard: {request.text}"]
    assert len(swap(synthesizer(models, tmp_path), request, 6).takes) == 6


@pytest.mark.parametrize(
    ("has_spares", "distinct", "made"), [(True, 2, 1), (False, 2, 6), (True, None, 6)]
)
def test_a_spare_replaces_takes_that_would_repeat(requests, tmp_path, has_spares, distinct, made):
    failing = synthesizer(ToneModels(garbles=lambda line: True), tmp_path, distinct_takes=distinct)
    assert len(swap(failing, replace(requests[0], has_spares=has_spares), 6).takes) == made


def test_a_swap_goes_on_while_each_take_has_another_word_wrong(requests, tmp_path):
    request = replace(requests[0], control=None)

    class Stumbling(ToneModels):
        def speak(self, line, voice):
            words = line.text.split()
            words[line.attempt] = "gremlin" if line.attempt < 3 else words[line.attempt]
            return super().speak(line._replace(text=" ".join(words)), voice)

    patient = synthesizer(Stumbling(garbles=lambda line: False), tmp_path, max_mishearings=2)
    assert [take.reason for take in swap(patient, request, 6).takes] == [
        *["word_errors"] * 3,
        None,
    ]


@pytest.mark.parametrize(
    ("transcripts", "max_wer", "expected"),
    [
        (["Then said Sir Fernando.", "Then censor Fernando."], 0, ["ferdinando"]),
        (["Then said Sir Fernando.", "Then censor Fernando."], 0.25, []),
        (["Then said Sir Fernando.", "When said Sir Ferdinando."], 0, []),
        (["Then said Sir Ferdinando, um, yes."] * 2, 0, []),
        (["", "Said Sir Ferdinando."], 0, ["then"]),
    ],
)
def test_which_words_are_always_misheard(transcripts, max_wer, expected):
    assert always_misheard("then said sir ferdinando", transcripts, max_wer, ENGLISH) == expected


def test_the_screen_passes_nothing(requests, tmp_path):
    models = Batching(garbles=lambda line: True)
    models.skim = lambda *_: requests[0].text
    result = swap(synthesizer(models, tmp_path, screen=True), requests[0], 2)
    assert [take.reason for take in result.takes] == ["word_errors"] * 2


@pytest.mark.parametrize(
    ("skimmed", "max_wer", "expected"),
    [
        ("It costs $20, Mr. Brown.", 0, True),
        ("It costs $20, Mr. Brown. It costs $20, Mr.", 0, True),
        ("It cost $20, Mr. Brown.", 0, False),
        ("It cost $20, Mr. Brown.", 0.25, True),
        ("It costs $20", 0, False),
        ("", 0, False),
    ],
)
def test_what_the_screen_lets_through(skimmed, max_wer, expected):
    assert may_pass("it costs twenty dollars mister brown", skimmed, max_wer, ENGLISH) is expected


def test_a_pass_serves_several_takes_and_its_size_is_in_their_key(requests, tmp_path):
    request = requests[0]

    def takes(count, max_takes):
        models = Batching(garbles=lambda line: True)
        made = synthesizer(models, tmp_path, takes_per_pass=count)
        result = swap(made, request, max_takes)
        assert len({take.fitted_key for take in result.takes}) == max_takes
        assert made.cache.calls["takes"] == len(models.spoken)
        return models.passes

    assert takes(3, max_takes=4) == [0, 3]
    assert takes(3, max_takes=6) == []
    assert takes(2, max_takes=4) == [0, 2]


def test_a_pass_that_was_stored_in_part_is_finished(requests, tmp_path):
    def attempt():
        models = Batching(garbles=lambda line: True)
        return swap(synthesizer(models, tmp_path, takes_per_pass=3), requests[0], 3)

    whole = attempt()
    for lost in sorted((tmp_path / "takes").rglob("*.npz")):
        lost.unlink()
        assert attempt() == whole


def test_stored_swaps_load_no_model(requests, tmp_path):
    usage = {"takes_per_pass": 2, "screen": True}
    results = swaps(synthesizer(Batching(), tmp_path, **usage), requests, 3)
    assert [
        swap(synthesizer(None, tmp_path, **usage), request, 3) for request in requests
    ] == results


def test_the_gate_check_hears_a_take_that_the_speaker_gate_rejects(tmp_path):
    strict = synthesizer(ToneModels(), tmp_path, replace(THRESHOLDS, similarity=1))
    reason, scores, _ = strict.gate_check()
    assert (reason, scores.wer) == ("low_similarity", 0)
