"""The speaker gate: the take must sound like its target, and more than like whom it replaces."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hearbuild.audio.io import Samples
from hearbuild.gates.gate import (
    FittedTake,
    GateContext,
    GateResult,
    Scores,
    ScoringGate,
    Thresholds,
)
from hearbuild.models.protocols import Embedding, Verifier
from hearbuild.models.registry import Model
from hearbuild.storage.cache import Cache, audio_digest
from hearbuild.storage.hashing import digest

_EMBEDDING_VERSION = 1


class SpeakerGate(ScoringGate):
    name, label = "speaker", "speaker gate"
    reasons = ("low_similarity", "nearer_to_source", "no_held_out_speech")

    def judge(self, take: FittedTake, context: GateContext) -> GateResult:
        """One at a time: padding a batch moves the embeddings."""
        if (voices := take.voices) is None:
            return GateResult(None, take.scores)
        own = embedding_of(take.samples, context.models.verifier, context.cache, take.sources)
        scores = replace(
            take.scores,
            similarity=_cosine(own, voices.reference),
            source_similarity=_cosine(own, voices.replaced),
            held_out_similarity=_cosine(own, voices.held_out),
        )
        is_control = voices.replaced is None
        return GateResult(self.rejection(scores, context.thresholds, is_control), scores)

    def rejection(self, scores: Scores, thresholds: Thresholds, is_control: bool) -> str | None:
        gated = scores.similarity
        if thresholds.similarity_to == "held_out":
            gated = scores.held_out_similarity
            if gated is None:
                return "no_held_out_speech"
        if gated is None or not gated > thresholds.similarity:
            return "low_similarity"
        # A control replaces a speaker with themselves, so it cannot be nearer to either.
        source = scores.source_similarity
        if not is_control and (source is None or not gated > source):
            return "nearer_to_source"
        return None


SPEAKER_GATE = SpeakerGate()


def embedding_of(
    samples: Samples, verifier: Model[Verifier], cache: Cache, sources: Sequence[str]
) -> Embedding:
    key = digest(_EMBEDDING_VERSION, verifier.fingerprint, audio_digest(samples))
    stored = cache.fetch("embeddings", key, sources, lambda: {"vector": verifier().embed(samples)})
    return stored["vector"]


def _cosine(take: Embedding, voice: Embedding | None) -> float | None:
    return None if voice is None else float(take.astype(np.float64) @ voice.astype(np.float64))
