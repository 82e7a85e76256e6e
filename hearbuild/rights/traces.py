"""Knowing a recording again by its sound, whatever it and its speakers are called now.

`fingerprints_of` gives the prints that a manifest publishes, by which two releases are compared.
`reach` follows a takedown into a renamed, converted or trimmed copy. A recording is known by its
loudness over time, and a speaker by when she speaks in it. Neither describes a voice.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from hearbuild.audio.io import read_span, sample_at
from hearbuild.audio.measures import ENVELOPE_RATE, scan_of
from hearbuild.errors import InputError
from hearbuild.rights.lists import (
    RightsFile,
    Trace,
    read_stored,
    rights_folder,
)
from hearbuild.storage.files import file_state
from hearbuild.storage.hashing import digest, file_sha256
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.timeline import Recording, Sound, Span, SpanIndex, Utterance, union

# A contour is the loudness of this many frames, each as one hexadecimal digit.
_FRAMES = 128
_FRAME_SECONDS = 0.5
_DECIBELS_A_STEP = 3
_TOP_STEP = 15
# An MP3 encoder pads its input.
_SAME_LENGTH_SECONDS = 0.3
_SAME_CORRELATION = 0.9

# The reason for which a recording is skipped if it is a copy of a withdrawn one.
TAKEN_DOWN_COPY = "taken_down"

_MEETINGS = ("ami", "icsi")  # two of their names are never one recording
_WINDOW = 20 * ENVELOPE_RATE  # envelopes are compared in windows of 20 s
_PIECES = 4  # that an edited copy may be in
_SAME_ENVELOPE_CORRELATION = 0.8
_ENOUGH_SECONDS = 120  # or half of the shorter recording; a shared jingle is less
_SHORTEST_SECONDS = 0.5  # of a withdrawn speaker's speech that no label explains


class SourceFingerprint(BaseModel):
    """A source recording as a manifest lists it, with the prints by which to know it again."""

    corpus: str
    recording_id: str
    fingerprint: str  # of the audio files' bytes
    seconds: float
    contour: str = Field(pattern="^[0-9a-f]*$")  # loudness, a digit a frame

    @property
    def key(self) -> str:
        return f"{self.corpus}/{self.recording_id}"

    def sounds_like(self, other: "SourceFingerprint") -> bool:
        """True of a copy in another format, rate or volume, and not of one that was trimmed."""
        if abs(self.seconds - other.seconds) > _SAME_LENGTH_SECONDS:
            return False
        frames = min(len(self.contour), len(other.contour))
        mine, theirs = _steps(self.contour[:frames]), _steps(other.contour[:frames])
        # Two recordings can share a slow trend, but not its changes from frame to frame.
        return _correlate(mine, theirs) and _correlate(np.diff(mine), np.diff(theirs))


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
        """What a takedown stores of these voices in it, or with None of the whole recording."""
        stretches = union(span for voice in voices or () for span in self.stretches[voice])
        found = trace_of(self.key, self.source, is_whole=voices is None)
        return found.model_copy(update={"envelope": self.envelope, "stretches": tuple(stretches)})


class Reach(NamedTuple):
    """What some takedowns cover in one recording, beyond the voices that they name."""

    is_whole: bool
    voices: dict[str, list[Span]]  # other labels of a withdrawn speaker, with their speech
    spans: list[Span]  # her speech under someone else's label, or under none
    others: set[str]  # the labels beside hers


class _StoredPrints(RightsFile):
    prints: dict[str, tuple[str, str]] = Field(default_factory=dict)


def fingerprints_of(recordings: Sequence[Recording], work: Path) -> list[SourceFingerprint]:
    """The prints of each recording.

    A file is read once: the work folder remembers its prints by its size and times of change.
    """
    path = rights_folder(work) / "fingerprints.json"
    try:
        stored = read_stored(_StoredPrints, path) or _StoredPrints()
    except InputError:
        stored = _StoredPrints()
    known = len(stored.prints)
    sources = []
    try:
        for recording in recordings:
            if (key := _state_of(recording)) not in stored.prints:
                stored.prints[key] = (_file_fingerprint(recording), _contour(recording))
            fingerprint, contour = stored.prints[key]
            sources.append(
                SourceFingerprint(
                    corpus=recording.corpus,
                    recording_id=recording.public_id,
                    fingerprint=fingerprint,
                    seconds=recording.seconds,
                    contour=contour,
                )
            )
    finally:
        if len(stored.prints) > known:
            stored.write(path)
    return sources


def heard_today(recordings: Sequence[Recording], work: WorkFolder) -> Iterator[SourceReading]:
    """The reading of each of these recordings that has audio."""
    audible = [each for each in recordings if each.audio]
    return map(SourceReading.of, audible, fingerprints_of(audible, work.root))


def remember(recordings: Sequence[Recording], work: WorkFolder) -> None:
    """Stores each version of each recording's reading in the folder.

    A takedown may come when the corpus has changed or gone.
    """
    for each in heard_today(recordings, work):
        name = digest(each.key, each.source.fingerprint, each.stretches)
        if not (path := _folder(work) / f"{name}.json").exists():
            each.write(path)


def remembered(work: WorkFolder) -> Iterator[SourceReading]:
    """The readings that `remember` has stored, less any that are damaged."""
    for path in sorted(_folder(work).glob("*.json")):
        with suppress(InputError):
            yield from filter(None, [read_stored(SourceReading, path)])


def trace_of(key: str, source: SourceFingerprint, *, is_whole: bool) -> Trace:
    """A takedown's trace of a recording of which only a manifest's prints are left."""
    prints = source.model_dump(include={"fingerprint", "seconds", "contour"})
    return Trace(recording=key, is_whole=is_whole, **prints)


def reach(traces: Iterable[Trace], heard: SourceReading, is_named: Callable[[str], bool]) -> Reach:
    """Finds what the traces of some takedowns cover in a recording.

    `is_named` tells the voices that are out already, by their names.
    """
    named, hers = [voice for voice in heard.stretches if is_named(voice)], []
    for trace in traces:
        for part, shift in _shared(trace, heard):
            # Where it is not known when she speaks, only her name can spare the rest.
            if trace.is_whole or not (trace.stretches or named):
                return Reach(is_whole=True, voices={}, spans=[], others=set())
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
    others = heard.stretches.keys() - voices if hers else set()
    return Reach(is_whole=False, voices=voices, spans=left, others=others)


def _steps(contour: str) -> NDArray[np.int64]:
    return np.array([int(digit, 16) for digit in contour])


def _correlate(one: NDArray[np.int64], other: NDArray[np.int64]) -> bool:
    if len(one) < _FRAMES // 4 or min(one.std(), other.std()) < 0.5:
        return False
    return bool(np.corrcoef(one, other)[0, 1] > _SAME_CORRELATION)


def _state_of(recording: Recording) -> str:
    files = [(track, file_state(track.path)) for track in recording.audio]
    return digest([(str(track.path.resolve()), track.channel, state) for track, state in files])


def _file_fingerprint(recording: Recording) -> str:
    hashes = sorted(set(map(file_sha256, {track.path for track in recording.audio})))
    return hashes[0] if len(hashes) == 1 else digest(hashes, length=64)


def _contour(recording: Recording) -> str:
    """The recording's loudness over time, from its middle, since many open with one jingle."""
    frames = min(_FRAMES, int(recording.seconds / _FRAME_SECONDS))
    if not frames:
        return ""
    start = round((recording.seconds - frames * _FRAME_SECONDS) / 2, 3)
    samples = read_span(recording.audio, Span(start, start + frames * _FRAME_SECONDS))
    power = np.square(np.resize(samples, (frames, sample_at(_FRAME_SECONDS)))).mean(axis=1)
    decibels = 10 * np.log10(power.astype(np.float64) + 1e-12)
    steps = np.clip(_TOP_STEP + np.rint((decibels - decibels.max()) / _DECIBELS_A_STEP), 0, None)
    return "".join(f"{int(step):x}" for step in steps)


def _folder(work: WorkFolder) -> Path:
    return rights_folder(work.root) / "recordings"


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
        if stop - first < window:
            continue
        for start in {*range(first, stop - window, window), stop - window}:
            one = heard[start : start + window]
            other = traced[start - shift : start - shift + window]
            if one @ other > _SAME_ENVELOPE_CORRELATION * np.sqrt((one @ one) * (other @ other)):
                part = Span(start / ENVELOPE_RATE, (start + window) / ENVELOPE_RATE)
                yield part, shift / ENVELOPE_RATE
