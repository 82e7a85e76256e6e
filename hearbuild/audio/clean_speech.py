"""Where in a recording each speaker is heard alone, and the references made from that speech."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate
from operator import attrgetter, itemgetter

from hearbuild.timeline import UNINTELLIGIBLE, Excerpt, Mark, Recording, Sound, Span, Utterance

CROSS_FADE_SECONDS = 0.02  # at each edge of a splice
MIN_STRETCH, MAX_STRETCH = 0.8, 1.25  # of a take's length, to fit its slot
# A voice is cloned from at least the first length of clean speech, and ideally the second.
MIN_REFERENCE_SECONDS = 10.0
REFERENCE_SECONDS = 30.0

# Transcript times are not exact, so another voice must be this far away.
_COLLAR_SECONDS = 0.05
_MIN_SPAN_SECONDS = 0.6
# A longer word has swallowed a pause, in which anything may be heard.
_MAX_WORD_SECONDS = 1.5
_UNCLEAN = frozenset({Mark.LAUGHTER, Mark.NOISE})


class CleanSpeech:
    """Answers "is anyone else heard here?" for one recording."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        # A sound or a barrier belongs to nobody: it spoils everyone's speech.
        events: list[tuple[float, float, str | None]] = []
        events += [(u.start, u.end, u.speaker) for u in recording.utterances]
        events += [(s.start, s.end, None) for s in recording.sounds if s.end > s.start]
        events += [(b.start, b.end, None) for b in recording.barriers]
        self._events = sorted(events, key=itemgetter(0, 1))
        self._starts = [start for start, _, _ in self._events]
        self._latest_ends = list(accumulate([end for _, end, _ in self._events], max))
        self._utterances: dict[str, list[Utterance]] = defaultdict(list)
        for utterance in recording.utterances:
            self._utterances[utterance.speaker].append(utterance)
        self._stretches: dict[str, tuple[Span, ...]] = {}

    def utterances_of(self, speaker: str) -> list[Utterance]:
        """The speaker's utterances, in order."""
        return self._utterances.get(speaker, [])

    def said_in(self, span: Span) -> list[Utterance]:
        """Everyone's utterances that start in the span, in order."""
        said = (
            u for own in self._utterances.values() for u in own if span.start <= u.start < span.end
        )
        return sorted(said, key=attrgetter("start"))

    def is_alone(self, speaker: str, span: Span) -> bool:
        """Whether nothing but this speaker's speech is heard in the span, or right beside it."""
        return not self._others(speaker, *span)

    def _others(self, speaker: str, start: float, end: float) -> list[tuple[float, float]]:
        """Everything else that comes too near, each with its end moved out by the collar."""
        found = []
        index = bisect_left(self._starts, end + _COLLAR_SECONDS) - 1
        while index >= 0 and self._latest_ends[index] > start - _COLLAR_SECONDS:
            first, last, owner = self._events[index]
            if owner != speaker and start < last + _COLLAR_SECONDS:
                found.append((first, last + _COLLAR_SECONDS))
            index -= 1
        return found

    def can_rebuild(self, speaker: str, span: Span) -> bool:
        """Whether all else that is heard in the span can be had from other people's headsets."""
        recording, own = self._recording, self._recording.headsets.get(speaker)
        # Both twins must come from one mix, so the clip has to be the sum of the headsets.
        if own is None or not recording.is_sum_of_headsets:
            return False
        barriers = (Span(barrier.start, barrier.end) for barrier in recording.barriers)
        others = self.who_talks(span, _COLLAR_SECONDS).keys() - {speaker}
        return not any(barrier.meets(span) for barrier in barriers) and all(
            recording.headsets.get(other, own) != own for other in others
        )

    def who_talks(self, span: Span, margin: float) -> dict[str, tuple[Span, ...]]:
        """Each speaker's utterances and sounds that come within the margin of the span."""
        events: Iterable[Utterance | Sound] = (*self._recording.utterances, *self._recording.sounds)
        talking: dict[str, list[Span]] = defaultdict(list)
        for event in events:
            if span.meets(active := Span(event.start, event.end), margin):
                talking[event.speaker].append(active)
        return {speaker: tuple(spans) for speaker, spans in sorted(talking.items())}

    def spans(self, speaker: str) -> tuple[Span, ...]:
        """The speaker's clean speech in order: whole utterances, or runs of clean words."""
        if speaker in self._recording.excluded:
            return ()
        if speaker not in self._stretches:
            self._stretches[speaker] = tuple(
                span for each in self.utterances_of(speaker) for span in self.parts_of(each)
            )
        return self._stretches[speaker]

    def parts_of(self, utterance: Utterance) -> list[Span]:
        """The clean speech in one utterance: all of it, or runs of clean words."""
        return [span for span in self._clean_parts(utterance) if span.seconds >= _MIN_SPAN_SECONDS]

    def _clean_parts(self, utterance: Utterance) -> Iterator[Span]:
        if utterance.marks & _UNCLEAN or Mark.OVERLAP in utterance.marks:
            return
        if utterance.end - utterance.start < _MIN_SPAN_SECONDS:
            return
        speaker = utterance.speaker
        others = self._others(speaker, utterance.start, utterance.end)
        if not utterance.words:
            if not others and UNINTELLIGIBLE not in utterance.text:
                yield utterance.span
            return
        opened, reached = None, 0.0
        for text, start, end in utterance.words:
            is_clean = text != UNINTELLIGIBLE and end - start <= _MAX_WORD_SECONDS
            for first, last in others:
                if start < last and first < end + _COLLAR_SECONDS:
                    # Asked again, so that a tie with the collar is rounded in one way only.
                    is_clean = is_clean and not self._others(speaker, start, end)
                    break
            if is_clean:
                opened, reached = start if opened is None else opened, end
            elif opened is not None:
                yield Span(opened, reached)
                opened = None
        if opened is not None:
            yield Span(opened, reached)

    def has_reference(self, speaker: str, slot: Span | None) -> bool:
        """Whether the speaker may be cloned, and has enough clean speech outside `slot`.

        `slot` is the utterance to be replaced, or None if that is in another recording.
        """
        if speaker in self._recording.unclonable:
            return False
        total = 0.0
        for span in self.spans(speaker):
            total += 0 if slot and span.meets(slot) else span.seconds
            if total >= MIN_REFERENCE_SECONDS:
                return True
        return False

    def references(self, speaker: str, clip: Span | None, slot: Span | None) -> list[Excerpt]:
        """Excerpts of 10 s or more to clone the speaker from, best first. No two overlap.

        They lie outside `clip` if possible, and otherwise outside `slot`, the utterance to be
        replaced. They are cut the same way for every clip, so that a prepared voice serves many
        swaps.
        """
        stretches = self.spans(speaker)
        groups = [group for group in _groups(stretches) if group == _outside(group, clip)]
        groups = groups or _groups(_outside(stretches, clip))
        groups = groups or _groups(_outside(stretches, slot))
        excerpts = [Excerpt(self._recording.key, speaker, group) for group in groups]
        # Few long stretches make a more natural reference than many scraps.
        return sorted(
            excerpts, key=lambda e: (e.seconds < REFERENCE_SECONDS, len(e.spans) / e.seconds)
        )


def _outside(spans: Iterable[Span], avoided: Span | None) -> tuple[Span, ...]:
    return tuple(span for span in spans if not (avoided and span.meets(avoided)))


def _groups(spans: Iterable[Span]) -> list[tuple[Span, ...]]:
    groups: list[tuple[Span, ...]] = []
    group: list[Span] = []
    seconds = 0.0
    for span in spans:
        group.append(span)
        seconds += span.seconds
        if seconds >= REFERENCE_SECONDS:
            groups.append(tuple(group))
            group, seconds = [], 0.0
    if seconds >= MIN_REFERENCE_SECONDS:
        groups.append(tuple(group))
    return groups
