"""A user's own corpus, made from plain functions whose results are checked."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from pydantic import TypeAdapter

from hearbuild.corpora.corpus import SPLITS, Catalogue, Corpus, Credit, Source
from hearbuild.corpora.documents import checked, quoted, seconds_at, span_at
from hearbuild.corpora.draft import Draft, Segment
from hearbuild.corpora.folders import corpus_root
from hearbuild.corpora.segments import add_segments
from hearbuild.errors import InputError
from hearbuild.settings.reading import ReadingSettings
from hearbuild.timeline import UNINTELLIGIBLE, Track

_SEGMENT = TypeAdapter(Segment)


def define_corpus(
    name: str,
    credit: Credit,
    find_audio: Callable[[Path], Mapping[str, Path]],
    read_segments: Callable[[Path], Iterable[Segment]],
    split_of: Callable[[Path], str | None] | None = None,
) -> Corpus:
    """A corpus for `--corpus NAME=DIR`. Assign it to a name at a plug-in's top level.

    `find_audio` is given DIR, and returns each recording's audio file by the recording's id. The
    other two are given one such file, which need not exist. `split_of` returns `train`, `dev`,
    `test` or None; without it, a preset takes every recording.
    """
    if not isinstance(name, str) or name != name.lower():
        raise InputError(f"The corpus name {name!r}: write it in lower case, as --corpus reads it.")
    credit = checked(TypeAdapter(Credit), credit, f"The credit of the corpus {name}")

    def catalogue(folder: Path, settings: ReadingSettings) -> Catalogue:
        folder = corpus_root(folder)
        with _reporting(where := f"{folder}: the {name} reader's find_audio"):
            found = checked(TypeAdapter(dict[str, Path]), find_audio(folder), where)
        if not found or not all(map(str.strip, found)):
            raise InputError(f"{where} gave {'an empty id' if found else 'no recordings'}.")
        sources = []
        for recording, audio in found.items():
            with _reporting(where := f"{audio}: the {name} reader's split_of"):
                split = split_of(audio) if split_of else None
                if split not in (*SPLITS, None):
                    raise InputError(f"{where} gave {quoted(split)}, not train, dev, test or None.")
            sources.append(Source(recording, split, partial(read, audio, settings)))
        return Catalogue(sources, has_splits=split_of is not None)

    def read(audio: Path, settings: ReadingSettings) -> Draft:
        draft = Draft(global_speakers=settings.global_speakers, audio_hint=f"{audio}: is not there")
        draft.audio = (Track(audio),) if audio.is_file() else ()
        with _reporting(where := f"{audio}: the {name} reader's read_segments"):
            numbered = enumerate(read_segments(audio), start=1)
            segments = [_checked(segment, f"{where}, segment {n}") for n, segment in numbered]
        if not segments:
            raise InputError(f"{where} gave no segments.")
        add_segments(draft, segments)
        return draft

    return Corpus(name, credit, catalogue)


@contextmanager
def _reporting(where: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Someone else's code can fail in any way.
        raise InputError(f"{where} failed ({type(error).__name__}: {error}).") from error


def _checked(segment: object, where: str) -> Segment:
    if not isinstance(segment, Segment):
        raise InputError(f"{where}: {quoted(segment)} is not a Segment.")
    start, end = segment.span
    segment = checked(_SEGMENT, segment._replace(span=span_at(start, end, where))._asdict(), where)
    if not (segment.speaker or "").strip():
        raise InputError(f'{where}: has no speaker. If nobody knows who it is, give "unknown".')
    words = tuple(
        word._replace(start=_word_time(word.start, where), end=_word_time(word.end, where))
        for word in segment.words
    )
    return segment._replace(text=segment.text or UNINTELLIGIBLE, words=words)


def _word_time(time: float, where: str) -> float:
    return time if math.isnan(time) else seconds_at(time, where)
