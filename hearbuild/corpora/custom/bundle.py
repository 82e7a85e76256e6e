"""Reads one of the user's recordings from the files that belong to it."""

import math
import os
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from hearbuild.corpora.assembly import add_entries, known_speaker
from hearbuild.corpora.custom.formats import rank
from hearbuild.corpora.custom.transcript import Session, Transcript
from hearbuild.corpora.draft import Draft
from hearbuild.corpora.entries import Entry, Labels
from hearbuild.corpora.folders import FileIndex
from hearbuild.corpora.source import tracks_of
from hearbuild.corpora.spans import SpanIndex
from hearbuild.errors import InputError
from hearbuild.timeline import UNINTELLIGIBLE, Span, Track


class Part(NamedTuple):
    transcript: Transcript
    session: Session

    @property
    def has_words(self) -> bool:
        return any(entry.text is not None for entry in self.session.entries)

    @property
    def has_speakers(self) -> bool:
        return any(known_speaker(name) for entry in self.session.entries for name in entry.names)

    @property
    def format_rank(self) -> float:
        # WhisperX's JSON yields to what people write, but not to its own WebVTT and TSV.
        is_whisperx = self.transcript.model_labelled
        return rank(Path("a.vtt")) - 0.5 if is_whisperx else rank(self.transcript.path)

    @property
    def rank(self) -> tuple[bool, bool, float]:
        """Lowest is best."""
        return (not self.has_speakers, self.transcript.format == "lhotse cuts", self.format_rank)


@dataclass
class Bundle:
    name: str
    audio: Path | None
    parts: list[Part] = field(default_factory=list)
    manifest: Part | None = None  # names the audio
    errors: dict[Path, InputError] = field(default_factory=dict)  # of its transcripts
    fault: InputError | None = None


def read_bundle(bundle: Bundle, files: FileIndex, global_speakers: bool) -> Draft:
    if bundle.fault:
        raise bundle.fault
    draft = Draft(global_speakers=global_speakers)
    _attach_audio(draft, bundle, files)
    speech = _best([part for part in bundle.parts if part.has_words], bundle, draft)
    for path, error in bundle.errors.items():
        # WhisperX writes a bare TSV and a TXT beside its JSON, and those need not be readable.
        if not speech or rank(path) <= speech.format_rank:
            raise error
        draft.warnings.append(f"{speech.transcript.path.name} was read, not {path.name}.")
    if speech and speech.has_speakers:
        _take_notes(draft, speech)
        add_entries(draft, _spoken(speech))
        if words := draft.drops["unknown_speaker"]:
            draft.warnings.append(f"{words} words have no single known speaker, and stay out.")
        return draft
    turns = _best([part for part in bundle.parts if not part.has_words], bundle, draft)
    for part in filter(None, (speech, turns)):
        _take_notes(draft, part)
    if speech:
        cause = f"{speech.transcript.path}: has words but names no speakers."
    elif turns:
        cause = f"{turns.transcript.path}: has speaker turns for {bundle.name}, but no words."
    else:
        listing = bundle.manifest.transcript.path if bundle.manifest else bundle.audio
        cause = f"{listing}: there are no words or speakers for {bundle.name}."
    draft.unfinished = Labels(
        cause,
        _spoken(speech) if speech else None,
        turns.session.entries if turns and turns.has_speakers else None,
    )
    return draft


def _spoken(part: Part) -> list[Entry]:
    """Among entries with words, one without is speech that was not transcribed."""
    entries = part.session.entries
    return [e._replace(text=UNINTELLIGIBLE) if e.text is None else e for e in entries]


def _best(parts: list[Part], bundle: Bundle, draft: Draft) -> Part | None:
    if not parts:
        return None
    best, *others = sorted(parts, key=lambda part: part.rank)
    for other in others:
        paths = best.transcript.path, other.transcript.path
        if other.rank == best.rank:
            raise InputError(
                f"{paths[0]} and {paths[1]}: both transcribe {bundle.name}. Keep one, or join them."
            )
        draft.warnings.append(f"{paths[0].name} was read, not {paths[1].name}.")
    return best


def _take_notes(draft: Draft, part: Part) -> None:
    draft.model_labelled |= part.transcript.model_labelled
    draft.barriers += part.session.barriers
    for speaker, sex in part.session.sexes.items():
        if known := known_speaker(speaker):
            draft.note_sex(known, sex)
    if part.session.covered:
        for gap in SpanIndex(part.session.covered).gaps_in(Span(0.0, math.inf)):
            draft.bar(gap, "untranscribed")


def _attach_audio(draft: Draft, bundle: Bundle, files: FileIndex) -> None:
    draft.audio = (Track(bundle.audio),) if bundle.audio else ()
    draft.audio_hint = f"{files.folder}: has no audio file called {bundle.name}"
    if not bundle.manifest:
        return
    manifest, names = bundle.manifest.transcript.path, bundle.manifest.session.audio
    if not names:
        draft.audio_hint = (
            f"{manifest}: the audio of {bundle.name} is a command or an address, which is never "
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
