"""The speaker gate: the take must sound like its target, and more than like any other voice."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hearbuild.audio.io import Samples
from hearbuild.cache import Cache, audio_digest
from hearbuild.gates.gate import (
    FittedTake,
    GateContext,
    GateResult,
    Scores,
    ScoringGate,
    Thresholds,
)
from hearbuild.models import Embedding, Verifier
from hearbuild.models.registry import Model
from hearbuild.storage.hashing import digest

_EMBEDDING_VERSION = 1  # in cache keys


class SpeakerGate(ScoringGate):
    """Compares a take's embedding with its target's, and with those of the clip's other voices."""

    name, label = "speaker", "speaker gate"
    reasons = ("low_similarity", "nearer_to_source", "low_margin", "no_held_out_speech")

    def judge(self, take: FittedTake, context: GateContext) -> GateResult:
        """Scores one take. Takes are not batched, since padding moves the embeddings."""
        if (voices := take.voices) is None:
            return GateResult(None, take.scores)
        own = embedding_of(take.samples, context.models.verifier, context.cache, take.sources)
        scores = replace(
            take.scores,
            similarity=_cosine(own, voices.reference),
            source_similarity=_cosine(own, voices.replaced),
            held_out_similarity=_cosine(own, voices.held_out),
        )
        others = [_cosine(own, rival) for rival in (voices.replaced, *voices.rivals)]
        nearest = max((each for each in others if each is not None), default=None)
        if nearest is not None and (gated := context.thresholds.gated(scores)) is not None:
            scores = replace(scores, margin=gated - nearest)
        is_control = voices.replaced is None
        return GateResult(self.rejection(scores, context.thresholds, is_control), scores)

    def rejection(self, scores: Scores, thresholds: Thresholds, is_control: bool) -> str | None:
        gated = thresholds.gated(scores)
        if gated is None and thresholds.similarity_to == "held_out":
            return "no_held_out_speech"
        if gated is None or not gated > thresholds.similarity:
            return "low_similarity"
        # A control replaces a speaker with themselves, so it cannot be nearer to either.
        source = scores.source_similarity
        if not is_control and (source is None or not gated > source):
            return "nearer_to_source"
        if scores.margin is None:
            # Rows of the first release have none, and stay until a margin is asked for.
            return "low_margin" if thresholds.min_margin and not is_control else None
        return None if scores.margin > thresholds.min_margin else "low_margin"


SPEAKER_GATE = SpeakerGate()


def embedding_of(
    samples: Samples, verifier: Model[Verifier], cache: Cache, sources: Sequence[str]
) -> Embedding:
    """The audio's speaker embedding, from the cache if it is there.

    `sources` names the recordings and voices in the audio, so that a takedown finds the entry.
    """
    key = digest(_EMBEDDING_VERSION, verifier.fingerprint, audio_digest(samples))
    stored = cache.fetch("embeddings", key, sources, lambda: {"vector": verifier().embed(samples)})
    return stored["vector"]


def _cosine(take: Embedding, voice: Embedding | None) -> float | None:
    return None if voice is None else float(take.astype(np.float64) @ voice.astype(np.float64))
