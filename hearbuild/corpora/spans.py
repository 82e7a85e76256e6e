"""Arithmetic on stretches of time."""

from bisect import bisect_left
from collections.abc import Iterable

from hearbuild.timeline import Span


def union(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for span in sorted(spans):
        if merged and span.start <= merged[-1].end:
            merged[-1] = Span(merged[-1].start, max(merged[-1].end, span.end))
        else:
            merged.append(span)
    return merged


def shared(spans: Iterable[Span]) -> list[Span]:
    """Where two or more of the spans lie at once."""
    doubled = []
    reach = 0.0
    for span in sorted(spans):
        if span.start < reach:
            doubled.append(Span(span.start, min(span.end, reach)))
        reach = max(reach, span.end)
    return union(doubled)


class SpanIndex:
    """Tells quickly how a stretch lies to a set of spans."""

    def __init__(self, spans: Iterable[Span]) -> None:
        self._spans = union(spans)
        self._starts = [span.start for span in self._spans]

    def meets(self, start: float, end: float) -> bool:
        index = bisect_left(self._starts, end) - 1
        return index >= 0 and self._spans[index].end > start

    def parts_in(self, span: Span) -> list[Span]:
        first = max(0, bisect_left(self._starts, span.start) - 1)
        near = self._spans[first : bisect_left(self._starts, span.end)]
        return [Span(max(s.start, span.start), min(s.end, span.end)) for s in near if s.meets(span)]

    def gaps_in(self, span: Span) -> list[Span]:
        edges = [span.start, *(edge for part in self.parts_in(span) for edge in part), span.end]
        return [Span(a, b) for a, b in zip(edges[::2], edges[1::2], strict=True) if b > a]
