"""VoxMM: one JSON file of segments for each recording, with markup in their texts."""

import re
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from hearbuild.corpora.corpus import (
    Catalogue,
    Corpus,
    Credit,
    FileIndex,
    MissingError,
    Source,
    corpus_root,
    listed_splits,
    plain_name,
    tracks_of,
)
from hearbuild.corpora.documents import Seconds, checked, read_json, span_at
from hearbuild.corpora.draft import Draft
from hearbuild.corpora.markup import as_listed, kind_of_note
from hearbuild.corpora.segments import speaker_names
from hearbuild.corpora.tokens import Token, add_sign, utterance_of
from hearbuild.errors import InputError
from hearbuild.settings.groups import ReadingSettings
from hearbuild.storage.text import clean
from hearbuild.timeline import UNINTELLIGIBLE, Mark

_OWN_FOLDERS = re.compile("metadata|wav|split|video|face_track")
_NOT_GIVEN = ("", "n/a", "none", "unknown")
_NUMERAL = re.compile(r"\([^()]*/([^()/]*)\)")
_ABBREVIATION = re.compile(r"!([^\W_][\w.&' -]{0,30}?)(?<! )!")
_PIECE = re.compile(r"\([^()]*\)|[][{}<>]|[^][{}<>()\s]+|[()]")
_OPENERS = {"]": "[", "}": "{", ">": "<"}
_MARKS = {"[": Mark.UNCERTAIN, "<": Mark.CUT_OFF}
_DOWNLOAD_ADVICE = """\
hearbuild cannot fetch VoxMM: its authors hand it out themselves.
Follow the instructions at https://github.com/kaistmm/VoxMM, and lay it out as

    DIR/metadata/NAME.json
    DIR/wav/NAME.wav
    DIR/split/train.txt and test.txt

The videos and face tracks are not needed. Then: hearbuild inspect --corpus voxmm=DIR"""


class _VoxmmSegment(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    speaker_id: str | None
    start: Seconds
    end: Seconds
    text: str | None
    singing: bool | None = None
    overlapped_duration: float | None = None
    background_noise: object = None


class _Metadata(BaseModel):
    segments: list[_VoxmmSegment] = Field(fail_fast=True)


def _catalogue(folder: Path, settings: ReadingSettings) -> Catalogue:
    files = FileIndex(corpus_root(folder, _OWN_FOLDERS))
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
    splits = {key: split for key, (_, split) in listed.items()}
    sources = [
        Source(name, splits.get(key), partial(_read, name, metadata.get(key), files, settings))
        for key, name in names.items()
    ]
    return Catalogue(sources, warnings=list(files.passed_over.values()))


def _read(name: str, path: Path | None, files: FileIndex, settings: ReadingSettings) -> Draft:
    if path is None:
        raise MissingError("missing_transcript", f"{files.folder}: has no metadata/{name}.json.")
    draft = Draft(
        audio=tracks_of(files.track(name, inside="wav") or files.track(name)),
        audio_hint=f"{files.folder}: has no wav/{name}.wav",
    )
    segments = checked(_Metadata, read_json(path), path).segments
    speakers = speaker_names(draft, (segment.speaker_id for segment in segments))
    for number, segment in enumerate(segments):
        span = span_at(segment.start, segment.end, f"{path}, segments[{number}]")
        speaker, text = speakers[segment.speaker_id] or "", segment.text or ""
        tokens = _parse_markup(text, draft.unknown_markup)
        utterance = utterance_of(speaker, span, tokens or [Token(UNINTELLIGIBLE)])
        if segment.singing:
            draft.set_aside([utterance], "singing")
        elif "*" in text:
            # The authors' own tools leave these out; an asterisk most likely hides a word.
            draft.set_aside([utterance], "censored")
        elif not speaker:
            draft.set_aside([utterance], "unknown_speaker")
        else:
            marks = _marks(segment)
            # By default noise rules out a swap: a take lacks it, which can give the splice away.
            if settings.voxmm_allow_noise:
                marks.discard(Mark.NOISE)
            draft.utterances.append(replace(utterance, marks=utterance.marks | marks))
    return draft


def _marks(segment: _VoxmmSegment) -> set[Mark]:
    noise = segment.background_noise
    is_noisy = noise.strip().lower() not in _NOT_GIVEN if isinstance(noise, str) else bool(noise)
    found = {Mark.NOISE: is_noisy, Mark.OVERLAP: (segment.overlapped_duration or 0) > 0}
    return {mark for mark, is_there in found.items() if is_there}


def _parse_markup(text: str, unknown: Counter[str]) -> list[Token]:
    """The words as they were said. Markup that does not close marks them as uncertain."""
    text = _NUMERAL.sub(r"\1", clean(text))
    text = _ABBREVIATION.sub(lambda match: f"!{''.join(match[1].split())}!", text)
    tokens: list[Token] = []
    opened: list[str] = []
    is_balanced = True
    for piece in _PIECE.findall(text):
        if piece in ("[", "{", "<"):
            opened.append(piece)
        elif piece in _OPENERS:
            is_balanced &= bool(opened) and opened.pop() == _OPENERS[piece]
        elif piece in ("(", ")"):
            is_balanced = False
        elif piece.startswith("("):
            # (inaudible), or a note that we do not know: either way the words are not given.
            tokens.append(Token(UNINTELLIGIBLE))
            if not kind_of_note(piece[1:-1]):
                unknown[as_listed(piece)] += 1
        elif any(map(str.isalnum, piece)):
            tokens.append(_word(piece, tuple(_MARKS[o] for o in opened[-3:] if o in _MARKS)))
        elif tokens:
            add_sign(tokens[-1], piece)
    if tokens and (opened or not is_balanced):
        tokens[0].marks += (Mark.UNCERTAIN,)
    _hyphenate_fragments(tokens)
    return tokens


def _word(piece: str, marks: tuple[Mark, ...]) -> Token:
    written = _ABBREVIATION.sub(lambda match: match[1].upper(), piece)
    spoken = _ABBREVIATION.sub(lambda m: " ".join(filter(str.isalnum, m[1].upper())), piece)
    return Token(written, spoken=spoken if spoken != written else None, marks=marks)


def _hyphenate_fragments(tokens: list[Token]) -> None:
    """Ends each word fragment with a hyphen.

    VoxMM's disfluencies hold whole words too, so a fragment is told by being the start of the word
    that follows.
    """
    fluent = ""
    for token in reversed(tokens):
        word = token.text.lower()
        if Mark.CUT_OFF not in token.marks:
            fluent = word
        elif word.isalpha() and fluent.startswith(word) and fluent[len(word) :][:1].isalpha():
            token.text += "-"


VOXMM = Corpus(
    name="voxmm",
    credit=Credit(
        title="VoxMM",
        citation="Kwak et al. (2024), VoxMM: Rich Transcription of Conversations in the Wild",
        licence="CC BY 4.0, for research; the videos' owners keep their copyright",
    ),
    catalogue=_catalogue,
    download_advice=_DOWNLOAD_ADVICE,
)
