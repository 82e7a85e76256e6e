"""How long people speak, alone or together, by a timeline's times."""

from collections import defaultdict
from collections.abc import Iterable

from hearbuild.timeline import Span, Timeline


def covered(spans: Iterable[tuple[float, float]]) -> float:
    """Seconds under at least one span, to the millisecond, so that a margin is met exactly."""
    total, reached = 0.0, float("-inf")
    for start, end in sorted(spans):
        if end > reached:
            total += end - max(start, reached)
            reached = end
    return round(total, 3)


def cut_to(timeline: Timeline, span: Span) -> Timeline:
    """The part of the timeline that is heard in the span."""
    start, end = span
    return tuple(
        turn._replace(start=max(turn.start, start), end=min(turn.end, end))
        for turn in timeline
        if turn.start < end and turn.end > start
    )


def speaking_times(timeline: Timeline) -> dict[str, float]:
    spans = defaultdict(list)
    for speaker, start, end, _ in timeline:
        spans[speaker].append((start, end))
    return {speaker: covered(own) for speaker, own in spans.items()}


def simultaneous_seconds(timeline: Timeline) -> float:
    return covered(
        (max(one.start, other.start), min(one.end, other.end))
        for index, one in enumerate(timeline)
        for other in timeline[:index]
        if one.speaker != other.speaker and one.start < other.end and other.start < one.end
    )


def talked_over_seconds(timeline: Timeline, index: int) -> float:
    speaker, start, end, _ = timeline[index]
    return covered(
        (max(turn.start, start), min(turn.end, end))
        for turn in timeline
        if turn.start < end and turn.end > start and turn.speaker != speaker
    )
