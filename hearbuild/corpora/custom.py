"""The user's own recordings: audio, with transcripts in any of the usual formats or with none."""

import math
import os
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from hearbuild.corpora.corpus import Catalogue, Corpus, Credit, Source
from hearbuild.corpora.draft import Draft, PartialLabels, Segment
from hearbuild.corpora.folders import (
    AUDIO_SUFFIXES,
    FileIndex,
    corpus_root,
    listed_splits,
    plain_name,
    tracks_of,
)
from hearbuild.corpora.formats import is_transcript, rank, read_transcript, stem_of
from hearbuild.corpora.formats.transcript import NotATranscriptError, Session, Transcript
from hearbuild.corpora.segments import add_segments, known_speaker
from hearbuild.corpora.spans import SpanIndex
from hearbuild.errors import InputError
from hearbuild.settings.reading import ReadingSettings
from hearbuild.timeline import UNINTELLIGIBLE, Span, Track

_UNREAD_AUDIO = (".m4a", ".mp4", ".aac", ".wma", ".webm", ".mkv", ".mov")
_UNREAD_TRANSCRIPTS = (".srt", ".eaf", ".trs", ".cha", ".ctm", ".xlsx", ".xls", ".ods", ".docx")


class _FileSession(NamedTuple):
    """What one file says about one recording, with that file."""

    transcript: Transcript
    session: Session

    @property
    def has_words(self) -> bool:
        return any(segment.text is not None for segment in self.session.segments)

    @property
    def has_speakers(self) -> bool:
        return any(
            known_speaker(name) for segment in self.session.segments for name in segment.names
        )

    @property
    def format_rank(self) -> float:
        # WhisperX's JSON yields to what people write, but not to its own WebVTT and TSV.
        is_whisperx = self.transcript.model_labelled
        return rank(Path("a.vtt")) - 0.5 if is_whisperx else rank(self.transcript.path)

    @property
    def rank(self) -> tuple[bool, bool, float]:
        """Lowest is best."""
        return (not self.has_speakers, self.transcript.has_cuts, self.format_rank)


@dataclass
class _FileGroup:
    """The files of one recording."""

    name: str
    audio: Path | None
    parts: list[_FileSession] = field(default_factory=list)
    manifest: _FileSession | None = None  # names the audio
    errors: dict[Path, InputError] = field(default_factory=dict)  # of its transcripts
    fault: InputError | None = None


def _read(group: _FileGroup, files: FileIndex, global_speakers: bool) -> Draft:
    if group.fault:
        raise group.fault
    draft = Draft(global_speakers=global_speakers)
    _attach_audio(draft, group, files)
    speech = _best([part for part in group.parts if part.has_words], group, draft)
    for path, error in group.errors.items():
        # WhisperX writes a bare TSV and a TXT beside its JSON, and those need not be readable.
        if not speech or rank(path) <= speech.format_rank:
            raise error
        draft.warnings.append(f"{speech.transcript.path.name} was read, not {path.name}.")
    if speech and speech.has_speakers:
        _take_notes(draft, speech)
        add_segments(draft, _spoken(speech))
        if words := draft.drops["unknown_speaker"]:
            draft.warnings.append(f"{words} words have no single known speaker, and stay out.")
        return draft
    turns = _best([part for part in group.parts if not part.has_words], group, draft)
    for part in filter(None, (speech, turns)):
        _take_notes(draft, part)
    if speech:
        cause = f"{speech.transcript.path}: has words but names no speakers."
    elif turns:
        cause = f"{turns.transcript.path}: has speaker turns for {group.name}, but no words."
    else:
        listing = group.manifest.transcript.path if group.manifest else group.audio
        cause = f"{listing}: there are no words or speakers for {group.name}."
    draft.partial_labels = PartialLabels(
        cause,
        _spoken(speech) if speech else None,
        turns.session.segments if turns and turns.has_speakers else None,
    )
    return draft


def _spoken(part: _FileSession) -> list[Segment]:
    """Among segments with words, one without is speech that was not transcribed."""
    segments = part.session.segments
    return [e._replace(text=UNINTELLIGIBLE) if e.text is None else e for e in segments]


def _best(parts: list[_FileSession], group: _FileGroup, draft: Draft) -> _FileSession | None:
    if not parts:
        return None
    best, *others = sorted(parts, key=lambda part: part.rank)
    for other in others:
        paths = best.transcript.path, other.transcript.path
        if other.rank == best.rank:
            raise InputError(
                f"{paths[0]} and {paths[1]}: both transcribe {group.name}. Keep one, or join them."
            )
        draft.warnings.append(f"{paths[0].name} was read, not {paths[1].name}.")
    return best


def _take_notes(draft: Draft, part: _FileSession) -> None:
    draft.model_labelled |= part.transcript.model_labelled
    draft.barriers += part.session.barriers
    for speaker, sex in part.session.sexes.items():
        if known := known_speaker(speaker):
            draft.note_sex(known, sex)
    if part.session.covered:
        for gap in SpanIndex(part.session.covered).gaps_in(Span(0.0, math.inf)):
            draft.bar(gap, "untranscribed")


def _attach_audio(draft: Draft, group: _FileGroup, files: FileIndex) -> None:
    draft.audio = (Track(group.audio),) if group.audio else ()
    draft.audio_hint = f"{files.folder}: has no audio file called {group.name}"
    if not group.manifest:
        return
    manifest, names = group.manifest.transcript.path, group.manifest.session.audio
    if not names:
        draft.audio_hint = (
            f"{manifest}: the audio of {group.name} is a command or an address, which is never "
            "run or fetched. Put a file of that name in the folder"
        )
        return
    found = {name: _locate(name, manifest, files) for name in names}
    draft.audio = tracks_of(*found.values()) or (draft.audio if len(names) == 1 else ())
    absent = ", ".join(name for name, track in found.items() if not track)
    draft.audio_hint = f"{manifest}: names audio that is not there ({absent})"


def _locate(name: str, manifest: Path, files: FileIndex) -> Track | None:
    """A relative path is from wherever Lhotse was run, which is usually above the manifest."""
    for folder in manifest.parents:
        if os.path.isfile(folder / name):  # noqa: PTH113  Never raises, whatever the name.
            return Track(folder / name)
    moved = files.all_named(PureWindowsPath(name).name)
    return Track(moved[0]) if len(moved) == 1 else None


def _catalogue(folder: Path, settings: ReadingSettings) -> Catalogue:
    files = FileIndex(corpus_root(folder))
    pairing = _Pairing(files)
    for path in files.paths:
        if is_transcript(path) and path.parent.name.lower() != "split":
            pairing.add_file(path)
    pairing.add_bare_audio()
    if not pairing.groups:
        raise InputError(
            pairing.warnings[0]
            if pairing.warnings
            else f"{folder}: holds no audio (WAV, FLAC, MP3, OGG, SPHERE) and no transcripts "
            "(STM, SegLST, WebVTT, TextGrid, WhisperX, CSV, TSV, RTTM, Lhotse). Check the path."
        )
    splits = {key: split for key, (_, split) in listed_splits(files).items()}
    sources = [
        Source(group.name, splits.get(key), partial(_read, group, files, settings.global_speakers))
        for key, group in pairing.groups.items()
    ]
    return Catalogue(sources, bool(splits), pairing.warnings)


def _without_audio_suffix(name: str) -> str:
    """A transcript may call its recording `talk`, `talk.wav` or `C:\\audio\\talk.wav`."""
    path = PureWindowsPath(name)
    return path.stem if path.suffix.lower() in (*AUDIO_SUFFIXES, *_UNREAD_AUDIO) else name


def _nearest(folders: Collection[Path], home: Path) -> list[Path]:
    if home in folders:
        return [home]
    depths = {folder: len(Path(os.path.commonpath([folder, home])).parts) for folder in folders}
    deepest = max(depths.values())
    return [folder for folder in folders if depths[folder] == deepest]


class _Pairing:
    """Sorts a folder's audio and transcripts into one group for each recording."""

    def __init__(self, files: FileIndex) -> None:
        self.files = files
        self.groups: dict[str, _FileGroup] = {}
        self.warnings: list[str] = []
        self._audio: dict[str, dict[Path, Path]] = defaultdict(dict)  # by name, then by folder
        self._unread: dict[str, Path] = {}
        self._loose_error: InputError | None = None
        for suffix in AUDIO_SUFFIXES:
            for path in self.files.paths:
                if path.suffix.lower() == suffix:
                    self._audio[plain_name(path.stem)].setdefault(path.parent, path)
        for path in self.files.paths:
            if path.suffix.lower() in _UNREAD_TRANSCRIPTS:
                self._unread[plain_name(path.stem)] = path
            elif path.suffix.lower() in _UNREAD_AUDIO and not self._has_audio(path.stem):
                self.warnings.append(f"{path}: this format is not read. Convert it to WAV or FLAC.")

    def _has_audio(self, name: str) -> bool:
        return plain_name(name) in self._audio

    def _stem(self, path: Path) -> str:
        stem = _without_audio_suffix(stem_of(path))
        # Subtitles and exports carry a tag: talk.en.vtt, talk.transcript.vtt.
        untagged = stem.rpartition(".")[0]
        return untagged if self._has_audio(untagged) and not self._has_audio(stem) else stem

    def add_file(self, path: Path) -> None:
        stem = self._stem(path)
        try:
            transcript = read_transcript(path)
        except InputError as error:
            is_other = isinstance(error, NotATranscriptError) or path.suffix.lower() == ".txt"
            if is_other and not self._has_audio(stem):
                is_prose = isinstance(error, NotATranscriptError) and path.suffix.lower() == ".txt"
                self.warnings += [] if is_prose else [f"{error} It was not read."]
                return
            self._group(stem, path).errors[path] = error
            if not self._has_audio(stem):
                self._loose_error = self._loose_error or error
            return
        self.warnings += transcript.warnings
        for stated, session in transcript.sessions.items():
            name = _without_audio_suffix(stated or stem)
            is_renamed = len(transcript.sessions) == 1 and self._has_audio(stem)
            group = self._group(stem if is_renamed else name, transcript.path)
            if session.audio is not None:
                group.manifest = _FileSession(transcript, session)
            if session.segments:
                group.parts.append(_FileSession(transcript, session))

    def _group(self, name: str, near: Path) -> _FileGroup:
        candidates = self._audio.get(plain_name(name), {})
        audio = next(iter(candidates.values()), None)
        error = None
        if len(candidates) > 1:
            # Files of one name in several folders are told apart by their place.
            nearest = _nearest(candidates.keys(), near.parent)
            audio = candidates[nearest[0]]
            name = audio.relative_to(self.files.folder).with_suffix("").as_posix()
            if len(nearest) > 1:
                error = InputError(
                    f"{near}: fits both {audio} and {candidates[nearest[1]]}. Rename or move one."
                )
        name = unicodedata.normalize("NFC", name.encode(errors="replace").decode())
        group = self.groups.setdefault(plain_name(name), _FileGroup(name, audio))
        group.fault = group.fault or error
        return group

    def add_bare_audio(self) -> None:
        listed = {
            plain_name(PureWindowsPath(name).stem)
            for group in self.groups.values()
            for name in (group.manifest.session.audio or () if group.manifest else ())
        }
        for key, candidates in self._audio.items():
            for path in candidates.values() if key not in listed else ():
                group = self._group(path.stem, path)
                if group.parts or group.errors:
                    continue
                # Its labels may be in the file that could not be read. A model must not stand in.
                group.fault = self._loose_error
                if unread := self._unread.get(key):
                    group.fault = InputError(
                        f"{unread}: this format is not read. Save it as CSV or WebVTT, or take "
                        "it out of the folder to have a model label the audio."
                    )


CUSTOM = Corpus(
    "custom",
    Credit(
        "Recordings supplied by this dataset's builder",
        "To be given by the builder",
        "To be stated by the builder",
    ),
    _catalogue,
    may_lack_labels=True,
)
