"""VoxMM: one JSON file of segments for each recording."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from hearbuild.corpora.assembly import spellings
from hearbuild.corpora.documents import checked, read_json
from hearbuild.corpora.draft import Draft
from hearbuild.corpora.folders import FileIndex, corpus_root, plain_name
from hearbuild.corpora.sentences import utterance_of
from hearbuild.corpora.source import Catalogue, MissingError, Source, tracks_of
from hearbuild.corpora.splits import listed_splits
from hearbuild.corpora.times import Seconds, span_at
from hearbuild.corpora.tokens import Token
from hearbuild.corpora.voxmm_markup import parse_markup
from hearbuild.errors import InputError
from hearbuild.settings.reading import ReadingSettings
from hearbuild.timeline import UNINTELLIGIBLE, Mark

_OWN_FOLDERS = ("metadata", "wav", "split", "video", "face_track")
_NOT_GIVEN = ("", "n/a", "none", "unknown")


class _Segment(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    speaker_id: str | None
    start: Seconds
    end: Seconds
    text: str | None
    singing: bool | None = None
    overlapped_duration: float | None = None
    background_noise: object = None


class _Metadata(BaseModel):
    segments: list[_Segment] = Field(fail_fast=True)


_METADATA = TypeAdapter(_Metadata)


def catalogue(folder: Path, settings: ReadingSettings) -> Catalogue:
    files = FileIndex(corpus_root(folder, lambda name: name in _OWN_FOLDERS))
    metadata: dict[str, Path] = {}
    for path in files.paths:
        if path.suffix.lower() == ".json" and path.parent.name.lower() == "metadata":
            first = metadata.setdefault(plain_name(path.stem), path)
            if first != path:
                raise InputError(f"{first} and {path}: are two copies. Name the folder of one.")
    if not metadata:
        raise InputError(
            f"{folder}: holds no VoxMM transcripts (metadata/NAME.json). Name the corpus's folder; "
            "`hearbuild download voxmm` says how to get it."
        )
    listed = listed_splits(files)
    names = {key: name for key, (name, _) in listed.items()}
    names |= {key: path.stem for key, path in metadata.items()}
    sources = [
        Source(
            name,
            listed[key][1] if key in listed else None,
            partial(_read, name, metadata.get(key), files),
        )
        for key, name in names.items()
    ]
    return Catalogue(sources, has_splits=bool(listed))


def _read(name: str, path: Path | None, files: FileIndex) -> Draft:
    if path is None:
        raise MissingError("missing_transcript", f"{files.folder}: has no metadata/{name}.json.")
    draft = Draft(
        audio=tracks_of(files.track(name, inside="wav") or files.track(name)),
        audio_hint=f"{files.folder}: has no wav/{name}.wav",
    )
    segments = checked(_METADATA, read_json(path), path).segments
    speakers = spellings(draft, (segment.speaker_id for segment in segments))
    for number, segment in enumerate(segments):
        span = span_at(segment.start, segment.end, f"{path}, segments[{number}]")
        speaker, text = speakers[segment.speaker_id] or "", segment.text or ""
        utterance = utterance_of(speaker, span, parse_markup(text) or [Token(UNINTELLIGIBLE)])
        if segment.singing:
            draft.set_aside([utterance], "singing")
        elif "*" in text:
            # The authors' own tools leave these out; an asterisk most likely hides a word.
            draft.set_aside([utterance], "censored")
        elif not speaker:
            draft.set_aside([utterance], "unknown_speaker")
        else:
            draft.utterances.append(replace(utterance, marks=utterance.marks | _marks(segment)))
    return draft


def _marks(segment: _Segment) -> set[Mark]:
    noise = segment.background_noise
    is_noisy = noise.strip().lower() not in _NOT_GIVEN if isinstance(noise, str) else bool(noise)
    found = {Mark.NOISE: is_noisy, Mark.OVERLAP: (segment.overlapped_duration or 0) > 0}
    return {mark for mark, is_there in found.items() if is_there}
