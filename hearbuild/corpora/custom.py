"""The user's own recordings: audio, with transcripts in any of the usual formats or with none.

`_Pairing` decides which files make up each recording, and `_read` makes a draft of each group.
"""

import math
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial
from mimetypes import MimeTypes
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from hearbuild.audio.io import holds_audio
from hearbuild.corpora.corpus import (
    AUDIO_SUFFIXES,
    Catalogue,
    Corpus,
    Credit,
    FileIndex,
    Source,
    corpus_root,
    listed_splits,
    plain_name,
    tracks_of,
)
from hearbuild.corpora.draft import (
    Draft,
    NotATranscriptError,
    PartialLabels,
    Segment,
    Session,
    Transcript,
)
from hearbuild.corpora.formats import is_transcript, rank, read_transcript, stem_of, yields
from hearbuild.corpora.segments import add_segments, known_speaker, speaker_names
from hearbuild.errors import InputError
from hearbuild.settings.groups import ReadingSettings, SpeakerFiles
from hearbuild.timeline import UNINTELLIGIBLE, Span, SpanIndex, Track

# Formats that may hold a transcript but have no parser. The user is told to convert them.
_UNREAD_TRANSCRIPTS = (
    ".sbv",
    ".ass",
    ".ttml",
    ".trs",
    ".trn",
    ".ctm",
    ".exb",
    ".xlsx",
    ".xls",
    ".ods",
    ".docx",
    ".doc",
    ".odt",
    ".rtf",
)
_MEDIA_TYPES = MimeTypes()  # Python's own, which are the same on every machine
# Text files that are skipped with no warning.
_PAPERWORK = re.compile(
    r"(read.?me|licen[cs]e|copying|notice|change(s|log))\b.*\.txt", re.IGNORECASE
)


_MOST_NAMED = 5  # unread files in one message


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
        # WhisperX's JSON ranks below what people write, but above its own WebVTT and TSV.
        is_whisperx = self.transcript.model_labelled
        return rank(Path("a.vtt")) - 0.5 if is_whisperx else rank(self.transcript.path)

    @property
    def rank(self) -> tuple[bool, bool, float]:
        """Which of a recording's transcripts to read: the lowest. Having speakers counts most."""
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
    speakers: dict[str, "_FileGroup"] = field(
        default_factory=dict
    )  # where each has their own files


def _catalogue(folder: Path, settings: ReadingSettings) -> Catalogue:
    files = FileIndex(corpus_root(folder))
    pairing = _Pairing(files, settings.speaker_files)
    if not pairing.groups:
        raise InputError(_why_empty(folder, pairing.warnings))
    splits = {key: split for key, (_, split) in listed_splits(files).items()}
    sources = [
        Source(group.name, splits.get(key), partial(_read, group, files, settings.global_speakers))
        for key, group in pairing.groups.items()
    ]
    return Catalogue(sources, has_splits=bool(splits), warnings=pairing.warnings)


def _why_empty(folder: Path, warnings: list[str]) -> str:
    if not warnings:
        return (
            f"{folder}: holds no audio and no transcripts "
            "(CSV, TSV, JSON, WebVTT, SRT, TextGrid, ELAN, CHAT, STM, RTTM). Check the path."
        )
    message = " ".join(warnings[:_MOST_NAMED])
    if len(warnings) > _MOST_NAMED:
        message += f" {len(warnings) - _MOST_NAMED} more were not read."
    return message


CUSTOM = Corpus(
    name="custom",
    credit=Credit(
        title="Recordings supplied by this dataset's builder",
        citation="To be given by the builder",
        licence="To be stated by the builder",
    ),
    catalogue=_catalogue,
    may_lack_labels=True,
)


class _Pairing:
    """Sorts a folder's audio and transcripts into one group for each recording."""

    def __init__(self, files: FileIndex, speaker_files: SpeakerFiles | None) -> None:
        self.files = files
        self.groups: dict[str, _FileGroup] = {}
        self.warnings: list[str] = []
        self._speaker_files = speaker_files
        self._audio: dict[str, dict[Path, Path]] = defaultdict(dict)  # by name, then by folder
        self._passed_over = dict(files.passed_over)
        self._unread: dict[str, Path] = {}  # by name, those that may hold a recording's labels
        self._loose_error: InputError | None = None
        self._find_audio()
        self._unread |= {plain_name(stem_of(p)): p for p in files.passed_over if is_transcript(p)}
        for path in files.paths:
            self._add_file(path)
        for group in self.groups.values():
            self._set_aside_yielding(group)
        self._add_bare_audio()
        self._check_speakers()
        self.warnings += self._passed_over.values()

    def _find_audio(self) -> None:
        """Lists the audio files. One with an unusual suffix counts if it decodes."""
        paths = self.files.paths
        found = [path for kind in AUDIO_SUFFIXES for path in paths if path.suffix.lower() == kind]
        for path in paths:
            if path.suffix.lower() in AUDIO_SUFFIXES or is_transcript(path):
                continue
            if holds_audio(path):
                found.append(path)
            elif _is_named_as_media(path.name):
                self._passed_over[path] = f"{path}: holds no audio that can be decoded."
        for path in found:
            self._audio[plain_name(path.stem)].setdefault(path.parent, path)

    def _add_file(self, path: Path) -> None:
        if path.suffix.lower() in _UNREAD_TRANSCRIPTS:
            self._unread[plain_name(self._stem(path))] = path
            self._passed_over[path] = f"{path}: this format is not read. Save it as CSV or WebVTT."
        elif is_transcript(path) and path.parent.name.lower() != "split":
            self._add_transcript(path)

    def _has_audio(self, name: str) -> bool:
        return plain_name(name) in self._audio

    def _stem(self, path: Path) -> str:
        stem = _without_audio_suffix(stem_of(path))
        # Subtitles and exports carry a tag: talk.en.vtt, talk.transcript.vtt.
        untagged = stem.rpartition(".")[0]
        return untagged if self._has_audio(untagged) and not self._has_audio(stem) else stem

    def _owner(self, path: Path) -> tuple[str, str] | None:
        """The recording and the speaker that a file's name gives, under `reading.speaker_files`."""
        if self._speaker_files is None:
            return None
        stem = self._stem(path)
        if self._speaker_files == "folder":
            return path.parent.name, stem
        recording, _, speaker = stem.rpartition("_" if "_" in stem else "-")
        return (recording, speaker) if recording and speaker else None

    def _speaker_group(self, owner: tuple[str, str], near: Path) -> _FileGroup:
        speakers = self._group(owner[0], near).speakers
        return speakers.setdefault(plain_name(owner[1]), _FileGroup(owner[1], None))

    def _joined(self, path: Path) -> _FileGroup | None:
        """The speaker that a file belongs to, if its recording has a file for each speaker."""
        owner = self._owner(path)
        group = owner and self.groups.get(plain_name(self._place(owner[0], path)[0]))
        return self._speaker_group(owner, path) if owner and group and group.speakers else None

    def _add_transcript(self, path: Path) -> None:
        stem, owner = self._stem(path), self._owner(path)
        try:
            transcript = read_transcript(path, is_one_speakers=bool(owner))
        except InputError as error:
            is_other = isinstance(error, NotATranscriptError) or path.suffix.lower() == ".txt"
            if (is_other or yields(path)) and (owner or not self._has_audio(stem)):
                if not _PAPERWORK.fullmatch(path.name):
                    self._passed_over[path] = f"{error} It was not read."
                    self._unread.setdefault(plain_name(stem), path)
                return
            group = self._speaker_group(owner, path) if owner else self._group(stem, path)
            group.errors[path] = error
            if not self._has_audio(stem):
                self._loose_error = self._loose_error or error
            return
        self.warnings += transcript.warnings
        first, *others = (_FileSession(transcript, own) for own in transcript.sessions.values())
        if owner and first.has_words and not others:
            self._speaker_group(owner, path).parts.append(first)
            return
        for stated, session in transcript.sessions.items():
            name = _without_audio_suffix(stated or stem)
            is_renamed = len(transcript.sessions) == 1 and self._has_audio(stem)
            group = self._group(stem if is_renamed else name, transcript.path)
            if session.audio is not None:
                group.manifest = _FileSession(transcript, session)
            if session.segments:
                group.parts.append(_FileSession(transcript, session))

    def _set_aside_yielding(self, group: _FileGroup) -> None:
        """Drops the transcripts in fallback formats where another has the recording's words.

        A tool often writes one transcript in many formats at once.
        """
        for speaker in group.speakers.values():
            self._set_aside_yielding(speaker)
        parts = [part for own in (group, *group.speakers.values()) for part in own.parts]
        if read := [p.transcript.path for p in parts if p.has_words and not p.transcript.yields]:
            unread = [part.transcript.path for part in group.parts if part.transcript.yields]
            unread += filter(yields, group.errors)
            group.parts = [part for part in group.parts if not part.transcript.yields]
            group.errors = {path: e for path, e in group.errors.items() if not yields(path)}
            self.warnings += [
                f"{path}: was not read, since {read[0].name} is there." for path in unread
            ]

    def _place(self, name: str, near: Path) -> tuple[str, Path | None, InputError | None]:
        """A recording's name in full, its audio, and the error if that is in doubt."""
        candidates = self._audio.get(plain_name(name), {})
        if len(candidates) < 2:
            return name, next(iter(candidates.values()), None), None
        # Files of one name in several folders are told apart by their place.
        audio, *others = (candidates[folder] for folder in _nearest(candidates.keys(), near.parent))
        doubt = others and InputError(
            f"{near}: fits both {audio} and {others[0]}. Rename or move one."
        )
        return audio.relative_to(self.files.folder).with_suffix("").as_posix(), audio, doubt or None

    def _group(self, name: str, near: Path) -> _FileGroup:
        name, audio, error = self._place(name, near)
        name = unicodedata.normalize("NFC", name)
        group = self.groups.setdefault(plain_name(name), _FileGroup(name, audio))
        group.fault = group.fault or error
        return group

    def _add_bare_audio(self) -> None:
        """Gives a group to each audio file that no transcript has claimed."""
        listed = {
            plain_name(PureWindowsPath(name).stem)
            for group in self.groups.values()
            for name in (group.manifest.session.audio or () if group.manifest else ())
        }
        for key, candidates in self._audio.items():
            for path in candidates.values() if key not in listed else ():
                whole = self.groups.get(plain_name(self._place(path.stem, path)[0]))
                if whole and (whole.parts or whole.errors or whole.speakers):
                    continue
                if speaker := self._joined(path):
                    if speaker.audio:
                        speaker.fault = InputError(
                            f"{speaker.audio} and {path}: are both {speaker.name}'s. Keep one, or "
                            "give their recordings names of their own."
                        )
                    speaker.audio = path
                    continue
                # Its labels may be in the file that could not be read. A model must not stand in.
                group = self._group(path.stem, path)
                group.fault = self._loose_error
                if unread := self._unread.get(key):
                    group.fault = InputError(
                        f"{self._passed_over[unread]} Or take it out of the folder, to have a "
                        "model label the audio."
                    )

    def _check_speakers(self) -> None:
        """Refuses each conversation that lacks a speaker's words: its answers would be wrong."""
        for path, message in self._passed_over.items():
            if (speaker := self._joined(path)) and not speaker.parts:
                speaker.fault = InputError(message)
        for key, group in self.groups.items():
            if len(group.speakers) != 1:
                continue
            (only,) = group.speakers.values()
            if paths := [part.transcript.path for part in only.parts]:
                group.fault = InputError(
                    f"{paths[0]}: is the only speaker's file of {group.name}. Add the others, or "
                    "rename it: with reading.speaker_files=name, the speaker follows the last _."
                )
                # call_ann_lee may well be the missing voice of call_bob and call_cy.
                if (wider := self.groups.get(key.rpartition("_")[0])) and wider.speakers:
                    wider.fault = wider.fault or group.fault


def _is_named_as_media(name: str) -> bool:
    return (_MEDIA_TYPES.guess_type(name)[0] or "").startswith(("audio/", "video/"))


def _without_audio_suffix(name: str) -> str:
    """A recording's bare name, whether a transcript calls it `talk`, `talk.wav` or a whole path."""
    path = PureWindowsPath(name)
    return path.stem if path.suffix.lower() in AUDIO_SUFFIXES or _is_named_as_media(name) else name


def _nearest(folders: Collection[Path], home: Path) -> list[Path]:
    """The folders that share the longest path with `home`."""
    if home in folders:
        return [home]
    depths = {folder: len(Path(os.path.commonpath([folder, home])).parts) for folder in folders}
    deepest = max(depths.values())
    return [folder for folder in folders if depths[folder] == deepest]


def _read(group: _FileGroup, files: FileIndex, global_speakers: bool) -> Draft:
    """Makes a draft of one recording. What its files lack is left for a model to add."""
    if group.fault:
        raise group.fault
    draft = Draft(global_speakers=global_speakers)
    _attach_audio(draft, group, files)
    if group.speakers:
        _join_speakers(draft, group)
        return draft
    speech = _speech_of(group, draft)
    if speech and speech.has_speakers:
        _take_notes(draft, speech)
        _add_speech(draft, _spoken(speech))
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
        cause=cause,
        speech=_spoken(speech) if speech else None,
        turns=turns.session.segments if turns and turns.has_speakers else None,
    )
    return draft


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
    """Finds the audio that a manifest names.

    A relative path is from wherever Lhotse was run, which is usually above the manifest.
    """
    for folder in manifest.parents:
        if os.path.isfile(folder / name):  # noqa: PTH113  Never raises, whatever the name.
            return Track(folder / name)
    moved = files.all_named(PureWindowsPath(name).name)
    return Track(moved[0]) if len(moved) == 1 else None


def _join_speakers(draft: Draft, group: _FileGroup) -> None:
    """Joins a file for each speaker into one draft. Their audio is summed if no file has it all."""
    if whole := _speech_of(group, draft):
        raise InputError(
            f"{whole.transcript.path}: transcribes {group.name}, as its speakers' own files do. "
            "Keep the one or the others."
        )
    _add_speech(draft, [each for own in group.speakers.values() for each in _said_by(own, draft)])
    if draft.audio:
        return
    tracks = {own.name: Track(own.audio) if own.audio else None for own in group.speakers.values()}
    draft.audio = tracks_of(*tracks.values())
    draft.headsets = {name: track for name, track in tracks.items() if track and draft.audio}
    draft.audio_hint += f", nor one of {', '.join(name for name in tracks if not tracks[name])}"


def _speech_of(group: _FileGroup, draft: Draft) -> _FileSession | None:
    """The best transcript that has words. Raises the error of any better one that is broken."""
    speech = _best([part for part in group.parts if part.has_words], group, draft)
    for path, error in group.errors.items():
        # WhisperX writes a bare TSV and a TXT beside its JSON, and those need not be readable.
        if not speech or rank(path) <= speech.format_rank:
            raise error
        draft.warnings.append(f"{speech.transcript.path.name} was read, not {path.name}.")
    return speech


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


def _add_speech(draft: Draft, segments: list[Segment]) -> None:
    add_segments(draft, segments)
    if words := draft.drops["unknown_speaker"]:
        draft.warnings.append(f"{words} words have no single known speaker, and are left out.")


def _said_by(speaker: _FileGroup, draft: Draft) -> list[Segment]:
    """The segments of one speaker's file, under the name that the file's own name gives.

    The names inside are not trusted, since a tool may call everyone "Speaker 1".
    """
    if speaker.fault:
        raise speaker.fault
    if not (part := _speech_of(speaker, draft)):
        raise InputError(
            f"{speaker.audio}: has no transcript, though the other speakers have. Add it. If this "
            "is the whole conversation's audio, name it after the recording."
        )
    segments = _spoken(part)
    names = speaker_names(draft, (name for segment in segments for name in segment.names))
    known = set(filter(None, names.values()))
    if len(known) > 1:
        raise InputError(
            f"{part.transcript.path}: names {len(known)} speakers, but reading.speaker_files makes "
            "it one speaker's file. Split it, or leave that setting out."
        )
    # Beside a name, a blank or "unknown" is somebody else.
    own = {name: speaker.name if who or not known else "unknown" for name, who in names.items()}
    sexes = {own[name]: sex for name, sex in part.session.sexes.items() if name in own}
    _take_notes(draft, part._replace(session=replace(part.session, sexes=sexes)))
    return [
        segment._replace(
            speaker=own[segment.speaker],
            words=tuple(w._replace(speaker=w.speaker and own[w.speaker]) for w in segment.words),
        )
        for segment in segments
    ]


def _spoken(part: _FileSession) -> list[Segment]:
    """The segments of a transcript with words. One that has no text is untranscribed speech."""
    segments = part.session.segments
    return [e._replace(text=UNINTELLIGIBLE) if e.text is None else e for e in segments]


def _take_notes(draft: Draft, part: _FileSession) -> None:
    """Copies all but the speech from a transcript to the draft."""
    draft.model_labelled |= part.transcript.model_labelled
    draft.language = draft.language or part.transcript.language
    draft.barriers += part.session.barriers
    for speaker, sex in part.session.sexes.items():
        if known := known_speaker(speaker):
            draft.note_sex(known, sex)
    if part.session.covered:
        for gap in SpanIndex(part.session.covered).gaps_in(Span(0.0, math.inf)):
            draft.bar(gap, "untranscribed")
