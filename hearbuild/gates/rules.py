"""The rules that a take's scores must meet. They run no model, so `verify` applies them too."""

from dataclasses import dataclass
from typing import Literal

from hearbuild.settings import Settings

GATE_OF_REASON = {
    "empty_slot": "source audio",
    "engine_failed": "engine",
    "silent": "engine",
    "too_short": "fit",
    "too_long": "fit",
    "low_similarity": "speaker gate",
    "nearer_to_source": "speaker gate",
    "no_held_out_speech": "speaker gate",
    "screened_out": "word gate",
    "no_words_expected": "word gate",
    "word_errors": "word gate",
    "sound_after_words": "word gate",
}


@dataclass(frozen=True)
class Thresholds:
    similarity: float
    similarity_to: Literal["reference", "held_out"]
    max_wer: float
    max_tail_seconds: float

    @classmethod
    def of(cls, settings: Settings) -> "Thresholds":
        gates = settings.gates
        return cls(
            settings.similarity_threshold,
            gates.similarity_to,
            gates.max_wer,
            gates.max_tail_seconds,
        )


@dataclass(frozen=True)
class Scores:
    """None where a gate did not run, or had nothing to compare with."""

    similarity: float | None = None
    source_similarity: float | None = None
    held_out_similarity: float | None = None
    wer: float | None = None
    heard_text: str | None = None
    tail_seconds: float | None = None


# Each rule says what passes, so that a missing score or a NaN fails.


def speaker_rejection(
    scores: Scores, thresholds: Thresholds, is_control: bool = False
) -> str | None:
    """A control replaces a speaker with themselves, so it cannot be nearer to either."""
    gated = scores.similarity
    if thresholds.similarity_to == "held_out":
        gated = scores.held_out_similarity
        if gated is None:
            return "no_held_out_speech"
    if gated is None or not gated > thresholds.similarity:
        return "low_similarity"
    if not is_control and (
        scores.source_similarity is None or not gated > scores.source_similarity
    ):
        return "nearer_to_source"
    return None


def word_rejection(scores: Scores, thresholds: Thresholds) -> str | None:
    if scores.wer is None:
        return "no_words_expected"
    if not scores.wer <= thresholds.max_wer:
        return "word_errors"
    if scores.tail_seconds is None or not scores.tail_seconds <= thresholds.max_tail_seconds:
        return "sound_after_words"
    return None
