"""Scoring a finished take with the gates' models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import jiwer
import numpy as np

from hearbuild.audio.io import Samples
from hearbuild.gates.rules import Scores, Thresholds, speaker_rejection, word_rejection
from hearbuild.gates.tail import tail_seconds
from hearbuild.gates.words import may_pass, tokens_for
from hearbuild.models.asr.normaliser import normalise
from hearbuild.models.protocols import BatchTranscriber, Embedding, Skimmer, Transcription, Verifier
from hearbuild.models.registry import GateModels, Model
from hearbuild.storage.cache import Arrays, Cache, audio_digest
from hearbuild.storage.hashing import digest
from hearbuild.synthesis.requests import Speech

_EMBEDDING_VERSION = 1
_HEARING_VERSION = 1
_SCREEN_VERSION = 1


class Comparison(NamedTuple):
    """The voices that a take is compared with."""

    reference: Embedding
    replaced: Embedding | None  # None for a control
    held_out: Embedding | None = None


class Trial(NamedTuple):
    """A finished take, and what it should be."""

    take: Samples
    text: str
    voices: Comparison
    sources: Sequence[str] = ()


class GateResult(NamedTuple):
    reason: str | None  # None if the take passed
    scores: Scores


@dataclass(frozen=True)
class Judge:
    models: GateModels
    thresholds: Thresholds
    cache: Cache

    def judge(
        self, take: Samples, text: str, voices: Comparison, sources: Sequence[str] = ()
    ) -> GateResult:
        return self.judge_all([Trial(take, text, voices, sources)])[0]

    def judge_all(self, trials: Sequence[Trial]) -> list[GateResult]:
        """The cheapest checks go first. Takes that survive them are heard together."""
        verdicts = [self._before_hearing(trial) for trial in trials]
        left = [n for n, verdict in enumerate(verdicts) if verdict.reason is None]
        heard = self._hear([(trials[n].take, trials[n].sources) for n in left])
        for n, words in zip(left, heard, strict=True):
            verdicts[n] = self._on_words(trials[n].take, trials[n].text, words, verdicts[n].scores)
        return verdicts

    def judge_voice(
        self, take: Samples, voices: Comparison, sources: Sequence[str] = ()
    ) -> GateResult:
        embedding = self.embed(take, sources)
        scores = Scores(
            similarity=_cosine(embedding, voices.reference),
            source_similarity=_cosine(embedding, voices.replaced),
            held_out_similarity=_cosine(embedding, voices.held_out),
        )
        return GateResult(
            speaker_rejection(scores, self.thresholds, voices.replaced is None), scores
        )

    def judge_words(
        self, take: Samples, text: str, scores: Scores, sources: Sequence[str] = ()
    ) -> GateResult:
        """The full word gate, with no screen."""
        if not normalise(text):
            return GateResult(word_rejection(scores, self.thresholds), scores)
        return self._on_words(take, text, self._hear([(take, sources)])[0], scores)

    def comparison(
        self, reference: Speech, replaced: Speech, held_out: Speech | None
    ) -> Comparison:
        is_control = replaced.voice == reference.voice
        return Comparison(
            self.embed(reference.read(), reference.sources),
            None if is_control else self.embed(replaced.read(), replaced.sources),
            self.embed(held_out.read(), held_out.sources) if held_out else None,
        )

    def embed(self, samples: Samples, sources: Sequence[str] = ()) -> Embedding:
        return embedding_of(samples, self.models.verifier, self.cache, sources)

    def _before_hearing(self, trial: Trial) -> GateResult:
        reason, scores = self.judge_voice(trial.take, trial.voices, trial.sources)
        if reason is None and not normalise(trial.text):
            reason = word_rejection(scores, self.thresholds)
        if reason is None and self.models.transcriber.usage.screen:
            skimmed = self._skim(trial)
            if not may_pass(trial.text, skimmed, self.thresholds.max_wer):
                return GateResult("screened_out", replace(scores, heard_text=skimmed))
        return GateResult(reason, scores)

    def _on_words(
        self, take: Samples, text: str, heard: Transcription, scores: Scores
    ) -> GateResult:
        scores = replace(
            scores,
            wer=float(jiwer.wer(normalise(text), normalise(heard.text))),
            heard_text=heard.text,
            tail_seconds=tail_seconds(take, text, heard),
        )
        return GateResult(word_rejection(scores, self.thresholds), scores)

    def _skim(self, trial: Trial) -> str:
        model, limit = self.models.transcriber, tokens_for(trial.text)

        def skim() -> Arrays:
            return {"text": np.array(cast(Skimmer, model()).skim(trial.take, limit))}

        key = digest(_SCREEN_VERSION, model.fingerprint, audio_digest(trial.take), limit)
        return str(self.cache.fetch("screens", key, trial.sources, skim)["text"])

    def _hear(self, takes: Sequence[tuple[Samples, Sequence[str]]]) -> list[Transcription]:
        model = self.models.transcriber
        keys = [digest(_HEARING_VERSION, model.fingerprint, audio_digest(t)) for t, _ in takes]
        by_key = dict(zip(keys, takes, strict=True))

        def hear(missing: list[str]) -> list[Arrays]:
            transcriber, waiting = model(), [by_key[key][0] for key in missing]
            if isinstance(transcriber, BatchTranscriber):
                return list(map(_as_arrays, transcriber.hear_batch(waiting)))
            return [_as_arrays(transcriber.hear(waiting[0]))]

        sources = {key: of_take for key, (_, of_take) in by_key.items()}
        stored = self.cache.fetch_many("transcripts", sources, hear)
        return [_as_heard(stored[key]) for key in keys]


def _as_arrays(heard: Transcription) -> Arrays:
    return {name: np.array(value) for name, value in heard._asdict().items()}


def _as_heard(stored: Arrays) -> Transcription:
    words, ends = stored["words"].tolist(), stored["word_ends"].tolist()
    return Transcription(str(stored["text"]), tuple(words), tuple(ends))


def embedding_of(
    samples: Samples, verifier: Model[Verifier], cache: Cache, sources: Sequence[str]
) -> Embedding:
    key = digest(_EMBEDDING_VERSION, verifier.fingerprint, audio_digest(samples))
    stored = cache.fetch("embeddings", key, sources, lambda: {"vector": verifier().embed(samples)})
    return stored["vector"]


def _cosine(take: Embedding, voice: Embedding | None) -> float | None:
    return None if voice is None else float(take.astype(np.float64) @ voice.astype(np.float64))
