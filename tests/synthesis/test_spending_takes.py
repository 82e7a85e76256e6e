"""Batches of takes, the choice of reference, and giving up. The models are fakes."""

from dataclasses import dataclass, field, replace

import numpy as np
import pytest

from hearbuild.audio.io import RATE
from hearbuild.models import EngineFailedError, unit_length
from hearbuild.synthesis.yields import reference_trials
from standins.tones import ToneModels, pitch_of, sign, tone
from tests.synthesis.test_swaps import THRESHOLDS, requests, swap, swaps, synthesizer  # noqa: F401

BATCHES = {"batches": True, "takes_per_pass": 2}


@dataclass
class OffPitch(ToneModels):
    """It misses the voice by `off` hertz. At 61 the fake verifier gives 0.75."""

    off: object = lambda line, voice: 0
    garbles: object = lambda line: False
    batches: list = field(default_factory=list)
    prepared: list = field(default_factory=list)
    heard: int = 0

    def prepare(self, reference, *transcript):
        self.prepared.append((len(reference) / RATE, *transcript))
        return super().prepare(reference) | {"length": np.array(len(reference))}

    def speak(self, line, voice):
        self.spoken.append(line)
        hertz = float(voice["hertz"]) + self.off(line, voice)
        text = "something else" if self.garbles(line) else line.text
        return tone(hertz + line.attempt / 10, line.seconds) + sign(text, line.seconds)

    def speak_batch(self, lines, voices):
        self.batches.append(len(lines[:7]))
        return list(map(self.speak, lines[:7], voices))

    def hear(self, samples):
        self.heard += 1
        return super().hear(samples)


@pytest.fixture
def plain(requests):  # noqa: F811
    return [replace(request, control=None) for request in requests]


def reasons(result):
    return [take.reason for take in result.takes]


def test_swaps_share_the_engines_batches_and_get_what_they_get_alone(plain, tmp_path):
    def garbles(line):
        return line.seed % 3 > 0

    models = OffPitch(garbles=garbles)
    together = swaps(synthesizer(models, tmp_path / "all", **BATCHES), plain, 24)
    alone = synthesizer(OffPitch(garbles=garbles), tmp_path / "each", **BATCHES)
    assert together == [swap(alone, request, 24) for request in plain]
    assert max(models.batches) == 7
    assert all(result.winner for result in together)


def test_whisper_hears_survivors_only_and_the_most_similar_first(plain, tmp_path):
    models = OffPitch(
        off=lambda line, _: [40, 80, 5, 20][line.attempt], garbles=lambda line: line.attempt == 2
    )
    result = swap(synthesizer(models, tmp_path, batches=True, takes_per_pass=4), plain[0], 24)
    assert reasons(result) == ["not_needed", "low_similarity", "word_errors", None]
    assert (models.heard, result.winner.attempt) == (2, 3)


@pytest.mark.parametrize(("off", "takes"), [(110, 2), (66, 24)])
def test_only_a_swap_that_is_far_from_the_gate_stops_early(plain, tmp_path, off, takes):
    result = swap(synthesizer(OffPitch(off=lambda *_: off), tmp_path, **BATCHES), plain[0], 24)
    assert reasons(result) == ["low_similarity"] * takes
    assert ("short of the speaker gate" in (result.takes[-1].detail or "")) == (takes < 24)


def test_a_swap_that_never_fits_stops_early(plain, tmp_path):
    models = OffPitch()
    models.speak = lambda line, voice: tone(500, 3 * line.seconds)
    assert reasons(swap(synthesizer(models, tmp_path), plain[0], 24)) == ["too_long"] * 6


def test_a_failed_line_costs_one_take_and_is_not_stored(plain, tmp_path):
    class Refusing(OffPitch):
        def speak_batch(self, lines, voices):
            takes = super().speak_batch(lines, voices)
            return [t if n.attempt else EngineFailedError("no") for n, t in zip(lines, takes)]  # noqa: B905

    refused = swap(synthesizer(Refusing(), tmp_path, **BATCHES), plain[0], 24)
    assert reasons(refused) == ["engine_failed", None]
    again = swap(synthesizer(OffPitch(), tmp_path, **BATCHES), plain[0], 24)
    assert reasons(again) == [None, "not_needed"]


def with_two_references(request):
    first = request.references[0]
    short = replace(first, spans=first.spans[:-1])
    words = request.transcripts[0]
    return replace(
        request, references=(first, short), transcripts=(words, words[:-1]), trial=("own words", 3)
    )


@pytest.mark.parametrize(("usage", "misses"), [({}, 2), (BATCHES, 0)])
def test_each_reference_is_tried_once_and_the_best_is_kept(plain, tmp_path, usage, misses):
    request = with_two_references(plain[0])
    poor = len(request.references[0].read())
    models = OffPitch(off=lambda _, voice: 66 if voice["length"] == poor else 0)
    other = replace(request, swap_id="other", text=plain[1].text)
    results = swaps(synthesizer(models, tmp_path, **usage), [request, other], 6)
    for result in results:
        assert (result.winner.reference, result.winner.attempt) == (1, misses)
    trials = sum(line.text == "own words" for line in models.spoken)
    assert trials == reference_trials(results) == 2


def test_an_engine_gets_the_length_that_it_takes_and_exactly_those_words(plain, tmp_path):
    models, request = OffPitch(), plain[0]
    usage = {"takes_transcript": True, "max_reference_seconds": 12}
    assert swap(synthesizer(models, tmp_path, **usage), request, 1).winner
    [(seconds, transcript)] = models.prepared
    said = [word for word in request.transcripts[0] if word.end <= 12]
    assert (seconds, transcript) == (said[-1].end, " ".join(word.text for word in said))
    assert 1 < len(said) < len(request.transcripts[0])


def test_a_take_that_is_nearer_to_a_bystander_fails(plain, tmp_path):
    request = plain[0]
    target = pitch_of(request.references[0].read())
    voices = {rival.voice: pitch_of(rival.read()) for rival in request.rivals}
    assert request.references[0].voice not in voices
    assert all(span.end <= 30 for rival in request.rivals for span in rival.spans)  # in the clip
    bystander = next(hertz for voice, hertz in voices.items() if voice != request.slot.voice)

    class Confusing(OffPitch):
        def embed(self, samples):
            """The bystander sounds almost like the target, and the replaced speaker does not."""
            hertz = pitch_of(samples)
            hertz = target + 30 if abs(hertz - bystander) < 5 else hertz
            return unit_length(np.exp(-(((np.arange(0, 3000, 50) - hertz) / 80) ** 2)))

    models = Confusing(off=lambda line, _: [25, 10, 0][line.attempt])
    result = swap(synthesizer(models, tmp_path), request, 3)
    assert reasons(result) == ["low_margin", None]
    assert result.takes[0].scores.margin < 0 < result.winner.scores.margin < 0.05
    stricter = synthesizer(models, tmp_path, replace(THRESHOLDS, min_margin=0.05))
    assert reasons(swap(stricter, request, 3)) == ["low_margin", "low_margin", None]
