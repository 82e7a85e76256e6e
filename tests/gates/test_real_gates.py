"""The real `lite` models at their own thresholds, on real voices."""

from dataclasses import replace

import numpy as np
import pytest

from hearbuild import load_settings
from hearbuild.audio.io import RATE, read_span
from hearbuild.audio.measures import speech_level, trim_silence
from hearbuild.corpora import read_corpora
from hearbuild.gates.chain import GateChain
from hearbuild.gates.gate import FittedTake, Thresholds
from hearbuild.gates.words import may_pass
from hearbuild.languages import ENGLISH
from hearbuild.models import Line
from hearbuild.models.registry import find_models
from hearbuild.models.tts.onnx_speakers import PiperSpeaker, piper_files
from hearbuild.planning.rows import Swap
from hearbuild.synthesis.requests import SwapRequests
from hearbuild.synthesis.revoicing import embed_voices, make_swaps
from hearbuild.synthesis.scheduler import SynthesisSetup
from hearbuild.synthesis.splice import FITTED_STAGE, within_slot
from hearbuild.synthesis.takes import Reference
from hearbuild.timeline import Clip

pytestmark = pytest.mark.models

TEXT = "the king seemed only pleased with every one present"
SPOKEN = "the king seemed only pleased with everyone present"
TARGET, BYSTANDER = "id08455", "id05683"


class Case:
    """One swap that passes, and the means to judge other audio in its place."""

    def __init__(self, readers, cache):
        settings = load_settings(
            assignments=["models=lite", "split=all", f"corpora.voxmm={readers}"]
        )
        recordings = {r.key: r for r in read_corpora(settings, need_audio=True).recordings}
        self.recording = recordings["voxmm/room-e"]
        index = [utterance.text for utterance in self.recording.utterances].index(TEXT)
        clip = Clip("voxmm", "room-e", 0, 75, self.recording.utterances[: index + 1])
        swap = Swap("swap", "any_participant", index, "S2", "S3", self.recording.key, TARGET)
        self.request = replace(SwapRequests(recordings).request_for(clip, swap), text=SPOKEN)
        models = find_models(settings.models)
        self.synthesizer = SynthesisSetup(models, Thresholds.of(settings), cache, 0, 6).open()
        self.winner = make_swaps(self.synthesizer, [self.request])[0].winner
        assert self.winner, "no take passed, so the rejections below would prove nothing"
        self.take = within_slot(
            self.synthesizer.cache.read_audio(FITTED_STAGE, self.winner.fitted_key)
        )
        self.reference = self.request.references[self.winner.reference]
        self.voices = embed_voices(
            self.synthesizer.gates, self.reference, self.request.replaced, None
        )

    def reason(self, audio, text=SPOKEN):
        return self.synthesizer.gates.run([FittedTake(audio, text, self.voices)])[0].reason


@pytest.fixture(scope="module")
def case(real_data, tmp_path_factory):
    return Case(real_data / "readers", tmp_path_factory.mktemp("cache"))


def test_a_real_take_passes(case):
    assert case.reason(case.take) is None
    assert case.winner.scores.similarity > 0.75
    assert case.winner.scores.wer == 0


def test_the_untouched_source_is_rejected(case):
    assert case.reason(case.request.slot.read()) == "low_similarity"


def test_another_speakers_voice_is_rejected(case):
    for utterance in [u for u in case.recording.utterances if u.speaker == BYSTANDER][:8]:
        audio = read_span(case.recording.audio, utterance.span)
        assert case.reason(audio, utterance.text) == "low_similarity"


def test_a_changed_word_is_rejected(case):
    line = Line(SPOKEN.replace("king", "queen"), len(case.take) / RATE, 0, case.winner.attempt)
    changed = case.synthesizer.speak(line, Reference(case.reference.read()))
    changed *= np.float32(0.3)
    assert case.reason(changed) == "word_errors"
    skimmed = case.synthesizer.gates.context.models.transcriber().skim(
        changed, ENGLISH.tokens_for(SPOKEN)
    )
    assert not may_pass(SPOKEN, skimmed, 0, ENGLISH)


def test_silence_is_rejected(case):
    hiss = 1e-4 * np.random.default_rng(0).standard_normal(len(case.take), np.float32)
    assert case.reason(np.zeros_like(case.take)) == "low_similarity"
    assert case.reason(hiss) == "low_similarity"


@pytest.mark.parametrize("babble", ["backwards", "hum"])
def test_a_babbled_tail_is_rejected(case, babble):
    speech = trim_silence(case.take)
    if babble == "backwards":
        tail = speech[::-1][: int(0.8 * RATE)]
    else:
        tail = np.pad(PiperSpeaker(piper_files("en_US-john-medium")).say("uh, um"), (RATE // 5, 0))
        tail *= speech_level(speech) / speech_level(tail)
    # Whisper hears words in some babble and ignores the rest. Either way the word gate takes it.
    [verdict] = case.synthesizer.gates.run([FittedTake(np.concatenate([speech, tail]), SPOKEN)])
    assert verdict.reason in ("sound_after_words", "word_errors")


def test_text_that_normalises_to_nothing_is_rejected(case):
    assert case.reason(case.take, "Mm-hmm.") == "no_words_expected"


def test_a_real_score_exactly_at_the_threshold_fails(case):
    context = case.synthesizer.gates.context
    strict = replace(context.thresholds, similarity=case.winner.scores.similarity)
    gates = GateChain(context._replace(thresholds=strict))
    [verdict] = gates.run([FittedTake(case.take, SPOKEN, case.voices)])
    assert verdict.reason == "low_similarity"


def test_the_engine_gives_the_same_audio_whatever_it_said_before(case):
    engine = case.synthesizer.engine()
    voice = engine.prepare(case.reference.read()[: 10 * RATE])
    line = Line("so this is the same sentence", 2.0, seed=5, attempt=2)
    first = engine.speak(line, voice)
    assert not np.array_equal(engine.speak(line._replace(seed=6), voice), first)
    assert np.array_equal(engine.speak(line, voice), first)
