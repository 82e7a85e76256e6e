"""Each gate's scores over all takes, binned so that its threshold is the edge of a bin."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hearbuild.gates.gate import Thresholds
from hearbuild.synthesis.log import LogLine

_MARGIN_BINS = 3


class Bin(NamedTuple):
    low: float  # exclusive
    high: float
    takes: int
    passes: bool


@dataclass(frozen=True)
class Histogram:
    title: str
    rule: str
    threshold: float
    bins: list[Bin]

    @property
    def scored(self) -> int:
        return sum(each.takes for each in self.bins)

    @property
    def passed(self) -> int:
        return sum(each.takes for each in self.bins if each.passes)

    @property
    def bins_below(self) -> int:
        return sum(each.high <= self.threshold for each in self.bins)


class _Gate(NamedTuple):
    title: str
    threshold: float
    passes_above: bool
    width: float
    ceiling: float  # a higher score is counted in the last bin


def histograms(takes: Sequence[LogLine], thresholds: Thresholds) -> list[Histogram]:
    on_held_out = thresholds.similarity_to == "held_out"
    gated = [t.scores.held_out_similarity if on_held_out else t.scores.similarity for t in takes]
    leads = [
        score - take.scores.source_similarity
        for take, score in zip(takes, gated, strict=True)
        if score is not None
        and take.scores.source_similarity is not None
        and take.from_voice != take.to_voice
    ]
    compared = "target's held-out speech" if on_held_out else "target voice"
    gates: list[tuple[_Gate, Iterable[float | None]]] = [
        (_Gate(f"Similarity to the {compared}", thresholds.similarity, True, 0.01, 1), gated),
        (_Gate("Lead over the replaced speaker", 0, True, 0.02, 2), leads),
        (
            _Gate("Word error rate", thresholds.max_wer, False, 0.05, 1),
            (take.scores.wer for take in takes),
        ),
        (
            _Gate(
                "Seconds of sound after the last word", thresholds.max_tail_seconds, False, 0.05, 1
            ),
            (take.scores.tail_seconds for take in takes),
        ),
    ]
    return [_histogram(gate, scores) for gate, scores in gates]


def _histogram(gate: _Gate, scores: Iterable[float | None]) -> Histogram:
    def index(score: float) -> int:
        # Rounding keeps a score on an edge in its own bin, but must not cross the threshold.
        number = math.ceil(round((score - gate.threshold) / gate.width, 9))
        return max(number, 1) if score > gate.threshold else number

    def edge(number: int) -> float:
        return round(gate.threshold + number * gate.width, 9) if number else gate.threshold

    last = max(index(gate.ceiling), 0) + 1
    counts = Counter(min(index(s), last) for s in scores if s is not None and math.isfinite(s))
    first = min([-_MARGIN_BINS, *counts]) if gate.passes_above else index(0)
    bins = [
        Bin(
            edge(n - 1), math.inf if n == last else edge(n), counts[n], (n > 0) == gate.passes_above
        )
        for n in range(min(first, 0), max([min(3 * _MARGIN_BINS, last), *counts]) + 1)
    ]
    rule = f"{'above' if gate.passes_above else 'at most'} {gate.threshold:g}"
    return Histogram(gate.title, rule, gate.threshold, bins)
