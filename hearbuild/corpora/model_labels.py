"""The words, speakers and overlap that models have found, and how they join a transcript."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from hearbuild.corpora.corpus import MissingError, walk
from hearbuild.corpora.documents import Seconds, checked, read_json
from hearbuild.corpora.draft import Draft, PartialLabels, Segment, TimedWord, count_words
from hearbuild.corpora.markup import parse_text
from hearbuild.corpora.segments import add_segments, speaker_names, timed_tokens
from hearbuild.errors import InputError
from hearbuild.languages import ENGLISH
from hearbuild.settings import Settings
from hearbuild.storage.files import expand_home, file_state, write_json
from hearbuild.storage.hashing import digest, file_sha256
from hearbuild.timeline import UNINTELLIGIBLE, Mark, Span, SpanIndex, Track, union

Kind = Literal["words", "speakers", "overlap"]
Stretch = tuple[float, float, str]
"""Start, end, and a word or a speaker. An overlap has no label."""

_VERSION = 1  # part of each result's key, so raising it makes the models run again
_WEIGHT_SUFFIXES = (".bin", ".json", ".npz", ".safetensors", ".yaml")
# Whisper's word times and a diarizer's edges are each off by a few tenths of a second.
_TOLERANCE_SECONDS = 0.5
# A second speaker who is active for this share of the first one's time may have said the word.
_RIVAL_SHARE = 0.6
_MIN_RIVAL_SECONDS = 0.5
_MIN_MISSED_SECONDS = 1.0  # of a turn without words, to count as speech that Whisper missed
_MIN_OVERLAP_SECONDS = 0.1


class _Stored(BaseModel):
    stretches: list[tuple[Seconds, Seconds, str]]
    language: str = ENGLISH.name  # Whisper's code for that of the words


@dataclass(frozen=True)
class AnalysisJob:
    """One model's pass over one recording."""

    kind: Kind
    recording: str  # a `Recording.key`
    tracks: tuple[Track, ...]


class MissingAnalysisError(MissingError):
    """A recording cannot be read until these jobs have run."""

    def __init__(self, cause: str, jobs: list[AnalysisJob]) -> None:
        super().__init__(
            "missing_analysis",
            f"{cause} Run `hearbuild analyse` with the same --corpus, settings and --out.",
        )
        self.jobs = jobs


class ModelLabels:
    """The results of `analyse` in a work folder, each under a hash of its audio and model."""

    def __init__(self, settings: Settings, work: Path | None) -> None:
        reading = settings.reading
        self.screens_overlap = reading.screen_overlap
        self.models: dict[Kind, str] = {
            "words": reading.transcriber or settings.models.whisper,
            "speakers": reading.diarizer,
            "overlap": reading.overlap_model,
        }
        self.language = settings.language and settings.spoken.code_for("whisper")
        self._folder = work and expand_home(work) / "analysis"

    def load(self, jobs: list[AnalysisJob], cause: str) -> dict[Kind, list[Stretch]]:
        """The stored results of the jobs, by kind.

        Raises `MissingAnalysisError` if any has not run.

        `cause` says why they are needed, and starts that error's message.
        """
        if missing := [job for job in jobs if not (self._folder and self._path(job).is_file())]:
            raise MissingAnalysisError(cause, missing)
        stored = {job: self._read(self._path(job)) for job in jobs}
        for job, each in stored.items():
            if job.kind == "words" and self.language not in (None, each.language):
                raise MissingAnalysisError(f"{cause} It was heard in another language.", [job])
        return {job.kind: each.stretches for job, each in stored.items()}

    def save(
        self, job: AnalysisJob, stretches: list[Stretch], language: str = ENGLISH.name
    ) -> None:
        """Stores what a model found. `language` is the one that Whisper heard the words in."""
        rounded = [(round(start, 3), round(end, 3), label) for start, end, label in stretches]
        content = {"recording": job.recording, "model": self.models[job.kind], "stretches": rounded}
        if language != ENGLISH.name:
            content["language"] = language
        write_json(self._path(job), content)

    def _path(self, job: AnalysisJob) -> Path:
        assert self._folder
        audio = [(_content_hash(track.path), track.channel) for track in job.tracks]
        key = digest(_VERSION, _model_identity(self.models[job.kind]), audio)
        return self._folder / job.kind / f"{key}.json"

    @staticmethod
    def _read(path: Path) -> _Stored:
        try:
            return checked(_Stored, read_json(path), path)
        except InputError as error:
            raise InputError(f"{path}: is damaged. Delete it, and analyse again.") from error


def apply_labels(draft: Draft, key: str, labels: ModelLabels) -> None:
    """Add what the draft lacks: words, speakers or overlap. `key` is its `Recording.key`."""
    if draft.partial_labels:
        _finish_labels(draft, draft.partial_labels, key, labels)
    elif labels.screens_overlap and draft.audio:
        _screen_overlap(draft, key, labels)


def _content_hash(path: Path) -> str:
    return _hash_once(path, file_state(path))


@lru_cache(maxsize=65536)
def _hash_once(path: Path, _state: object) -> str:
    return file_sha256(path)


def _model_identity(source: str) -> object:
    """What stands for a model in a key: its hub name, or the content of local weights."""
    path = expand_home(source)
    if path.is_dir():
        return [_content_hash(file) for file in walk(path) if file.suffix in _WEIGHT_SUFFIXES]
    return _content_hash(path) if path.is_file() else source


def _finish_labels(draft: Draft, given: PartialLabels, key: str, labels: ModelLabels) -> None:
    halves: dict[Kind, list[Segment] | None] = {"words": given.speech, "speakers": given.turns}
    jobs = [AnalysisJob(kind, key, draft.audio) for kind, half in halves.items() if half is None]
    if jobs and not draft.audio:
        raise MissingError("missing_audio", f"{given.cause} A model needs its audio to add them.")
    found = labels.load(jobs, given.cause)
    speech = given.speech or [
        Segment(None, Span(start, end), word, (TimedWord(word, start, end),))
        for start, end, word in found.get("words", ())
    ]
    turns = given.turns or [
        Segment(speaker, Span(start, end), None)
        for start, end, speaker in found.get("speakers", ())
    ]
    draft.model_labelled |= bool(jobs)
    # A diarizer's names mean nothing outside their recording.
    draft.global_speakers &= given.turns is not None
    attribute(draft, speech, turns)


def _screen_overlap(draft: Draft, key: str, labels: ModelLabels) -> None:
    """Marks the utterances in which the overlap model heard a second voice."""
    # A few untimed segments in a word-timed transcript are not worth a pass over the audio.
    if 2 * sum(bool(utterance.words) for utterance in draft.utterances) >= len(draft.utterances):
        return
    cause = f"{key}: reading.screen_overlap is on, and no model has looked for overlap in it yet."
    found = labels.load([AnalysisJob("overlap", key, draft.audio)], cause)["overlap"]
    spans = (Span(start, end) for start, end, _ in found if end - start >= _MIN_OVERLAP_SECONDS)
    draft.mark(spans, Mark.OVERLAP)


def attribute(draft: Draft, speech: Sequence[Segment], turns: Sequence[Segment]) -> None:
    """Adds the words of `speech` to the draft, each under the one speaker whose turn it lies in.

    Nothing is guessed: a word said while two speakers are active counts as unintelligible.
    """
    names = speaker_names(draft, (turn.speaker for turn in turns))
    spans: dict[str, list[Span]] = defaultdict(list)
    for turn in turns:
        if not turn.span.seconds:
            continue
        if speaker := names[turn.speaker]:
            spans[speaker].append(turn.span)
        else:
            draft.bar(turn.span, "unknown_speaker")
    activity = {speaker: SpanIndex(spans[speaker]) for speaker in sorted(spans)}
    attributed = []
    for unit, is_timed in (unit for segment in speech for unit in _units(draft, segment)):
        active = _active(activity, unit, is_timed)
        if len(active) > 1 and unit.words:
            draft.drops["two_speakers"] += count_words(unit.text or "")
            gap = (TimedWord(UNINTELLIGIBLE, *unit.span),)
            attributed += [Segment(speaker, unit.span, UNINTELLIGIBLE, gap) for speaker in active]
        elif len(active) > 1:
            draft.bar(unit.span, "two_speakers", count_words(unit.text or ""))
        else:
            attributed.append(unit._replace(speaker=active[0] if active else None))
    heard: dict[str | None, list[Span]] = defaultdict(list)
    for unit in attributed:
        heard[unit.speaker].append(unit.span)
    for speaker in activity:
        attributed += _missed(speaker, union(spans[speaker]), SpanIndex(heard[speaker]))
    add_segments(draft, attributed)


def _units(draft: Draft, segment: Segment) -> Iterator[tuple[Segment, bool]]:
    """Cuts a segment into one for each word, if its words are timed.

    Each comes with whether the transcript gave its time.
    """
    listed, parsed = timed_tokens(segment), parse_text(segment.text or "")
    if not listed or parsed.barred_for:
        yield segment._replace(words=()), True
        return
    draft.unknown_markup.update(parsed.unknown)
    for word, token in listed:
        text, span = token.before + token.text + token.after, Span(token.start, token.end)
        text = f"(({text}))" if Mark.UNCERTAIN in token.marks else text
        yield Segment(None, span, text, (TimedWord(text, *span),)), not math.isnan(word.start)


def _active(activity: dict[str, SpanIndex], unit: Segment, is_timed: bool) -> list[str]:
    """The speakers who may have said any part of the unit."""
    for margin in (0.0, _TOLERANCE_SECONDS):
        near = Span(unit.span.start - margin, unit.span.end + margin)
        parts = {speaker: own for speaker in activity if (own := activity[speaker].parts_in(near))}
        seconds = {speaker: sum(part.seconds for part in own) for speaker, own in parts.items()}
        if not (most := max(seconds.values(), default=0.0)):
            continue
        if unit.words:
            # A word with no time of its own may lie anywhere in the gap that it was given.
            return [who for who in parts if not is_timed or seconds[who] >= _RIVAL_SHARE * most]
        least = min(_RIVAL_SHARE * most, _MIN_RIVAL_SECONDS)
        # The edge of a neighbour's turn may stray into a cue, but a whole turn has words in it.
        return [
            who
            for who, own in parts.items()
            if seconds[who] >= least or any(near.start < p.start and p.end < near.end for p in own)
        ]
    return []


def _missed(speaker: str, turns: Sequence[Span], heard: SpanIndex) -> Iterator[Segment]:
    """Where a speaker is active and has no words, as in speech that Whisper passed over."""
    for turn in turns:
        for gap in heard.gaps_in(turn):
            if gap == turn or gap.seconds >= _MIN_MISSED_SECONDS:
                yield Segment(speaker, gap, UNINTELLIGIBLE)
