"""Which audio file and which transcripts make up each of the user's recordings."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PureWindowsPath

from hearbuild.corpora.custom.bundle import Bundle, Part, read_bundle
from hearbuild.corpora.custom.formats import is_transcript, read_transcript, stem_of
from hearbuild.corpora.custom.transcript import NotATranscriptError, Transcript
from hearbuild.corpora.folders import AUDIO_SUFFIXES, FileIndex, corpus_root, plain_name
from hearbuild.corpora.source import Catalogue, Source
from hearbuild.corpora.splits import listed_splits
from hearbuild.errors import InputError
from hearbuild.settings.reading import ReadingSettings

_UNREAD_AUDIO = (".m4a", ".mp4", ".aac", ".wma", ".webm", ".mkv", ".mov")
_UNREAD_TRANSCRIPTS = (".srt", ".eaf", ".trs", ".cha", ".ctm", ".xlsx", ".xls", ".ods", ".docx")


def catalogue(folder: Path, settings: ReadingSettings) -> Catalogue:
    root = corpus_root(folder, lambda name: False)
    files = FileIndex(root)
    pairing = _Pairing(files)
    for path in files.paths:
        if is_transcript(path) and path.parent.name.lower() != "split":
            pairing.add_file(path)
    pairing.add_bare_audio()
    if not pairing.bundles:
        raise InputError(
            pairing.warnings[0]
            if pairing.warnings
            else f"{folder}: holds no audio (WAV, FLAC, MP3, OGG, SPHERE) and no transcripts "
            "(STM, SegLST, WebVTT, TextGrid, WhisperX, CSV, TSV, RTTM, Lhotse). Check the path."
        )
    listed = listed_splits(files)
    sources = [
        Source(
            bundle.name,
            listed[key][1] if key in listed else None,
            partial(read_bundle, bundle, files, settings.global_speakers),
        )
        for key, bundle in pairing.bundles.items()
    ]
    return Catalogue(sources, bool(listed), pairing.warnings)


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


@dataclass
class _Pairing:
    files: FileIndex
    bundles: dict[str, Bundle] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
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
            self._bundle(stem, path).errors[path] = error
            if not self._has_audio(stem):
                self._loose_error = self._loose_error or error
            return
        self.warnings += transcript.warnings
        self._add_sessions(transcript, stem)

    def _add_sessions(self, transcript: Transcript, stem: str) -> None:
        for stated, session in transcript.sessions.items():
            name = _without_audio_suffix(stated or stem)
            is_renamed = len(transcript.sessions) == 1 and self._has_audio(stem)
            bundle = self._bundle(stem if is_renamed else name, transcript.path)
            if session.audio is not None:
                bundle.manifest = Part(transcript, session)
            if session.entries:
                bundle.parts.append(Part(transcript, session))

    def _bundle(self, name: str, near: Path) -> Bundle:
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
        bundle = self.bundles.setdefault(plain_name(name), Bundle(name, audio))
        bundle.fault = bundle.fault or error
        return bundle

    def add_bare_audio(self) -> None:
        listed = {
            plain_name(PureWindowsPath(name).stem)
            for bundle in self.bundles.values()
            for name in (bundle.manifest.session.audio or () if bundle.manifest else ())
        }
        for key, candidates in self._audio.items():
            for path in candidates.values() if key not in listed else ():
                bundle = self._bundle(path.stem, path)
                if bundle.parts or bundle.errors:
                    continue
                # Its labels may be in the file that could not be read. A model must not stand in.
                bundle.fault = self._loose_error
                if unread := self._unread.get(key):
                    bundle.fault = InputError(
                        f"{unread}: this format is not read. Save it as CSV or WebVTT, or take "
                        "it out of the folder to have a model label the audio."
                    )
