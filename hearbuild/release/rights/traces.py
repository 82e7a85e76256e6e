"""Following a takedown by a recording's sound, whatever it and its speakers are called now.

A recording is known by its loudness over time, and a speaker by when she speaks in it. Neither
describes a voice.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from hearbuild.audio.silence import ENVELOPE_RATE, scan_of
from hearbuild.corpora import Reading
from hearbuild.corpora.restrictions import (
    RightsFile,
    Trace,
    Withdrawals,
    read_stored,
    rights_folder,
    speakers_in,
)
from hearbuild.corpora.spans import SpanIndex, union
from hearbuild.corpora.table import Skipped
from hearbuild.errors import InputError
from hearbuild.release.fingerprints import SourceFingerprint, sources_of
from hearbuild.storage.hashing import digest
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.timeline import Barrier, Recording, Sound, Span, Utterance

TAKEN_DOWN_COPY = "taken_down"

_MEETINGS = ("ami", "icsi")  # two of their names are never one recording
_WINDOW = 20 * ENVELOPE_RATE
_PIECES = 4  # that an edited copy may be in
_SAME_ENVELOPE_CORRELATION = 0.8
_ENOUGH_SECONDS = 120  # or half of the shorter recording; a shared jingle is less
_MARGIN_SECONDS, _SHORTEST_SECONDS = 0.2, 0.5


class SourceReading(RightsFile):
    """A recording as one build read it."""

    key: str
    source: SourceFingerprint
    envelope: str
    stretches: dict[str, list[Span]]  # by voice id

    @classmethod
    def of(cls, recording: Recording, source: SourceFingerprint) -> Self:
        spans = defaultdict(list)
        events: Iterable[Utterance | Sound] = (*recording.utterances, *recording.sounds)
        for each in events:
            spans[recording.voice_id(each.speaker)].append(Span(each.start, each.end))
        return cls(
            key=recording.key,
            source=source,
            envelope=scan_of(recording.audio, recording.seconds).envelope,
            stretches={voice: union(own) for voice, own in sorted(spans.items())},
        )

    def trace(self, voices: Sequence[str] | None) -> Trace:
        """Of those voices in it, or with None of all of it."""
        stretches = union(span for voice in voices or () for span in self.stretches[voice])
        found = trace_of(self.key, self.source, is_whole=voices is None)
        return found.model_copy(update={"envelope": self.envelope, "stretches": tuple(stretches)})


class Reach(NamedTuple):
    """What some takedowns cover in one recording, beyond the voices that they name."""

    is_whole: bool
    voices: dict[str, list[Span]]  # other labels of a withdrawn speaker, with their speech
    spans: list[Span]  # her speech under someone else's label, or under none
    others: set[str]  # the labels beside hers


def trace_of(key: str, source: SourceFingerprint, *, is_whole: bool) -> Trace:
    """From no more than a manifest has."""
    prints = source.model_dump(include={"fingerprint", "seconds", "contour"})
    return Trace(recording=key, is_whole=is_whole, **prints)


def heard_today(recordings: Sequence[Recording], work: WorkFolder) -> Iterator[SourceReading]:
    audible = [each for each in recordings if each.audio]
    return map(SourceReading.of, audible, sources_of(audible, work.root))


def remember(recordings: Sequence[Recording], work: WorkFolder) -> None:
    """Each version of each, since a takedown may come when the corpus has changed or gone."""
    for each in heard_today(recordings, work):
        name = digest(each.key, each.source.fingerprint, each.stretches)
        if not (path := _folder(work) / f"{name}.json").exists():
            each.write(path)


def remembered(work: WorkFolder) -> Iterator[SourceReading]:
    for path in sorted(_folder(work).glob("*.json")):
        with suppress(InputError):
            yield from filter(None, [read_stored(SourceReading, path)])


def _folder(work: WorkFolder) -> Path:
    return rights_folder(work.root) / "recordings"


def without_withdrawn(reading: Reading, work: WorkFolder) -> Reading:
    """Less what the folder's takedowns cover under other names."""
    withdrawals = Withdrawals.of(work.root)
    if not (traces := withdrawals.traces):
        return reading
    named = {r.voice_id(speaker) for r in reading.recordings for speaker in r.excluded}
    found = {
        each.key: reach(traces, each, named.__contains__)
        for each in heard_today(reading.recordings, work)
    }
    voices = {voice for each in found.values() for voice in each.voices}
    # An id that is hers in one recording and someone else's in another loses only her stretches.
    voices.difference_update(*(each.others for each in found.values()))
    recordings, notes = [], [f"{v} was taken down under another name." for v in sorted(voices)]
    for each in reading.recordings:
        labels = {speaker for speaker in speakers_in(each) if each.voice_id(speaker) in voices}
        own = found.get(each.key, Reach(False, {}, [], set()))
        spans = [*own.spans, *(s for v in own.voices.keys() - voices for s in own.voices[v])]
        barriers = (
            Barrier(a - _MARGIN_SECONDS, b + _MARGIN_SECONDS, TAKEN_DOWN_COPY) for a, b in spans
        )
        notes += [f"{each.key}: {len(spans):,} stretches were taken down."] * bool(spans)
        recordings.append(
            replace(
                each,
                barriers=tuple(sorted((*each.barriers, *barriers))),
                excluded=each.excluded | labels,
                unclonable=each.unclonable | labels,
            )
        )
    why = "It holds a recording that was taken down."
    copies = [Skipped(key, TAKEN_DOWN_COPY, why) for key in found if found[key].is_whole]
    notes += [f"{each.recording} is left out. {why}" for each in copies]
    return replace(reading, recordings=tuple(recordings)).without(copies, notes)


def reach(traces: Iterable[Trace], heard: SourceReading, is_named: Callable[[str], bool]) -> Reach:
    """`is_named` tells the voices that are out already."""
    named, hers = [voice for voice in heard.stretches if is_named(voice)], []
    for trace in traces:
        for part, shift in _shared(trace, heard):
            # Where it is not known when she speaks, only her name can spare the rest.
            if trace.is_whole or not (trace.stretches or named):
                return Reach(True, {}, [], set())
            moved = (Span(span.start + shift, span.end + shift) for span in trace.stretches)
            hers += SpanIndex(moved).parts_in(part)
    inside, voices = SpanIndex(hers), {}
    shared = {voice: _seconds(inside, own) for voice, own in heard.stretches.items()}
    left = _not_under(union(hers), (span for voice in named for span in heard.stretches[voice]))
    # Others talk over her, so a label is hers only while some of her speech is unexplained.
    for voice in sorted(shared.keys() - named, key=lambda voice: (-shared[voice], voice)):
        own = heard.stretches[voice]
        if _seconds(SpanIndex(left), own) > sum(span.seconds for span in own) / 2:
            voices[voice] = own
            left = _not_under(left, own)
    return Reach(False, voices, left, heard.stretches.keys() - voices if hers else set())


def _seconds(index: SpanIndex, spans: Iterable[Span]) -> float:
    return sum(part.seconds for span in spans for part in index.parts_in(span))


def _not_under(spans: Iterable[Span], others: Iterable[Span]) -> list[Span]:
    index = SpanIndex(others)
    gaps = (gap for span in spans for gap in index.gaps_in(span))
    return [gap for gap in gaps if gap.seconds >= _SHORTEST_SECONDS]


def _shared(trace: Trace, heard: SourceReading) -> list[tuple[Span, float]]:
    """Each part of the recording that is of the traced one, and how much later it lies there."""
    source, corpora = heard.source, {key.partition("/")[0] for key in (trace.recording, heard.key)}
    if trace.recording != heard.key and corpora.issubset(_MEETINGS):
        return []
    whole = [(Span(0, source.seconds), 0.0)]
    if trace.fingerprint == source.fingerprint:
        return whole
    if not trace.envelope:
        traced = source.model_copy(update={"seconds": trace.seconds, "contour": trace.contour})
        return whole if source.sounds_like(traced) else []
    pieces = list(_pieces(_changes(trace.envelope), _changes(heard.envelope)))
    seconds = sum(part.seconds for part in union(part for part, _ in pieces))
    if seconds < min(_ENOUGH_SECONDS, trace.seconds / 2, source.seconds / 2):
        return []
    margin = _WINDOW / ENVELOPE_RATE
    return [(Span(part.start - margin, part.end + margin), shift) for part, shift in pieces]


def _changes(envelope: str) -> NDArray[np.float64]:
    """Its rise and fall within a few seconds, which no change of format or volume alters."""
    from scipy.ndimage import uniform_filter1d

    steps = np.array([int(digit, 16) for digit in envelope], np.float64)
    return np.asarray(uniform_filter1d(steps, 3) - uniform_filter1d(steps, 2 * ENVELOPE_RATE))


def _pieces(
    traced: NDArray[np.float64], heard: NDArray[np.float64]
) -> Iterator[tuple[Span, float]]:
    """The windows that agree at one of the likeliest shifts."""
    from scipy.signal import correlate, find_peaks

    if (window := min(_WINDOW, len(traced), len(heard))) < _WINDOW // 2:
        return
    likeness = np.pad(correlate(heard, traced, method="fft"), 1)
    peaks, _ = find_peaks(likeness, distance=ENVELOPE_RATE)
    for peak in peaks[np.argsort(-likeness[peaks])[:_PIECES]].tolist():
        shift = peak - len(traced)
        first, stop = max(shift, 0), min(len(heard), len(traced) + shift)
        for start in (
            {*range(first, stop - window, window), stop - window} if stop - first >= window else ()
        ):
            one, other = (
                heard[start : start + window],
                traced[start - shift : start - shift + window],
            )
            if one @ other > _SAME_ENVELOPE_CORRELATION * np.sqrt((one @ one) * (other @ other)):
                part = Span(start / ENVELOPE_RATE, (start + window) / ENVELOPE_RATE)
                yield part, shift / ENVELOPE_RATE
