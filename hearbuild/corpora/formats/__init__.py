"""Parsers for users' own transcripts. Start at `read_transcript`, which picks one by suffix.

`spreadsheet` reads CSV and TSV, `json_formats` all JSON, `webvtt` WebVTT and SRT, `tiers` TextGrid
and ELAN, and `lines` STM, RTTM and CHAT. Each gives a `Transcript`.
"""

import gzip
import io
import re
import zlib
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median

from hearbuild.corpora.documents import MAX_TRANSCRIPT_BYTES
from hearbuild.corpora.draft import Segment, TimedWord, Transcript, count_words
from hearbuild.corpora.formats.json_formats import parse_json_transcript
from hearbuild.corpora.formats.lines import parse_chat, parse_rttm, parse_stm
from hearbuild.corpora.formats.spreadsheet import parse_spreadsheet
from hearbuild.corpora.formats.tiers import parse_eaf, parse_textgrid
from hearbuild.corpora.formats.webvtt import parse_webvtt
from hearbuild.corpora.tokens import MAX_PAUSE_SECONDS, ends_sentence
from hearbuild.errors import InputError
from hearbuild.languages.readings import pieces_of
from hearbuild.storage.files import MEBIBYTE, decode_text, read_bytes
from hearbuild.storage.text import without_terminal_codes
from hearbuild.timeline import UNINTELLIGIBLE

# Telling a transcript that has a word in each row from one that has an utterance.
_LEAST_SHARE_SINGLE = 0.8  # "New York" may be one row
_MOST_WORDS_A_ROW = 3
_LEAST_RUN_ONS = 4
# The median. In a script without spaces, a whole sentence looks like one word.
_LONGEST_WORD_SECONDS = 1.0
_SIGN = re.compile(r"\s*[.,?!:;…]+\s*")


# In JSON, and in the headers of CHAT and WebVTT.
_LANGUAGE_TAG = re.compile(
    r'(?:"(?:detected_)?language(?:_code)?": ?"|\n@?Languages?:[ \t]*)'
    r"([A-Za-z]{2,3}(?:[_-]\w{2,8})?)\b"
)
_SLOWEST_SECONDS_A_WORD = 30  # A slower pace means that the times are in milliseconds.

_Parser = Callable[[str, Path], Transcript]

# Best first: where a recording has several transcripts, the richest is read.
_PARSERS: dict[str, _Parser] = {
    ".jsonl": parse_json_transcript,
    ".json": parse_json_transcript,
    ".textgrid": parse_textgrid,
    ".stm": parse_stm,
    ".csv": parse_spreadsheet,
    ".eaf": parse_eaf,
    ".cha": parse_chat,
    ".vtt": parse_webvtt,
    ".srt": parse_webvtt,
    ".tsv": parse_spreadsheet,
    ".txt": parse_spreadsheet,
    ".rttm": parse_rttm,
}
# Read only for want of the others, so that a folder built from those keeps its rows.
_YIELDING = (".eaf", ".cha", ".srt")
# The formats that otherwise insist on a speaker's name.
_OF_ONE_SPEAKER: dict[_Parser, _Parser] = {
    parse_textgrid: partial(parse_textgrid, is_one_speakers=True),
    parse_eaf: partial(parse_eaf, is_one_speakers=True),
    parse_spreadsheet: partial(parse_spreadsheet, is_one_speakers=True),
}


def read_transcript(path: Path, is_one_speakers: bool = False) -> Transcript:
    """Parses a transcript in the format that its suffix names, which `.gz` may follow.

    `is_one_speakers` says that the file holds a single speaker, who need not be named in it.
    """
    data = read_bytes(path, MAX_TRANSCRIPT_BYTES)
    if path.suffix.lower() == ".gz":
        data = _unzip(data, path)
    # DOS programs end a file with Ctrl-Z.
    text = without_terminal_codes(decode_text(data, path)).rstrip("\x1a")
    parser = _PARSERS[_suffix_of(path)]
    if is_one_speakers:
        parser = _OF_ONE_SPEAKER.get(parser, parser)
    transcript = parser(text, path)
    transcript.yields |= yields(path)
    transcript.language = next((tag[1] for tag in _LANGUAGE_TAG.finditer(text)), None)
    sessions = transcript.sessions.values()
    for session in sessions:
        session.segments = _with_word_times(session.segments)
    texts = {segment.text for session in sessions for segment in session.segments}
    if texts <= {"", UNINTELLIGIBLE} and all(session.audio is None for session in sessions):
        raise InputError(f"{path}: holds no words. Fill it in, or take it out of the folder.")
    paces = [
        segment.span.seconds / words
        for session in sessions
        for segment in session.segments
        if segment.text and (words := len(pieces_of(segment.text)))
    ]
    if paces and median(paces) > _SLOWEST_SECONDS_A_WORD:
        raise InputError(
            f"{path}: a word takes {median(paces):.0f} s, so its times cannot be seconds. "
            "Convert them, or in a table head the columns start_ms and end_ms."
        )
    return transcript


def _unzip(data: bytes, path: Path) -> bytes:
    try:
        with gzip.open(io.BytesIO(data)) as file:
            data = file.read(MAX_TRANSCRIPT_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: is not a whole gzip file. Copy it again.") from error
    if len(data) > MAX_TRANSCRIPT_BYTES:
        limit = MAX_TRANSCRIPT_BYTES // MEBIBYTE
        raise InputError(f"{path}: unpacks to more than the limit of {limit} MiB. Split it.")
    return data


def is_transcript(path: Path) -> bool:
    """Whether some parser reads files with this suffix."""
    return _suffix_of(path) in _PARSERS


def yields(path: Path) -> bool:
    """Whether the file's format is a fallback, which is read only if no other has the words."""
    return _suffix_of(path) in _YIELDING


def rank(path: Path) -> int:
    """The place of the file's format in the order of preference. The lowest is best."""
    return list(_PARSERS).index(_suffix_of(path))


def stem_of(path: Path) -> str:
    """The file's name without its suffixes: `talk` for `talk.seglst.json.gz` or `talk.vtt`."""
    name = path.name
    for ending in (".gz", _suffix_of(path), ".seglst"):
        name = name[: -len(ending)] if name.lower().endswith(ending) else name
    return name


def _suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _with_word_times(segments: list[Segment]) -> list[Segment]:
    """Where each row holds one word, makes it a timed word, to be joined into sentences later."""
    if not _are_words(segments):
        return segments
    rows: list[Segment] = []
    for row in segments:
        is_sign = _SIGN.fullmatch(row.text or "") and not row.words
        if is_sign and rows and row.speaker in (rows[-1].speaker, None, "") and not rows[-1].words:
            rows[-1] = rows[-1]._replace(text=f"{rows[-1].text}{(row.text or '').strip()}")
        else:
            rows.append(row)
    return [
        row._replace(words=(TimedWord(row.text, *row.span),))
        if row.text and not row.words and count_words(row.text) <= _MOST_WORDS_A_ROW
        else row
        for row in rows
    ]


def _are_words(segments: list[Segment]) -> bool:
    """Whether the rows are single words of running speech.

    One-word answers are single words too, but do not run on into the speaker's next row.
    """
    spoken = [each for each in segments if count_words(each.text or "")]
    single = [each for each in spoken if count_words(each.text or "") == 1]
    if not single or len(single) < _LEAST_SHARE_SINGLE * len(spoken):
        return False
    by_speaker = defaultdict(list)
    for each in sorted(single, key=lambda each: each.span):
        by_speaker[each.speaker].append(each)
    run_ons = sum(
        not ends_sentence((row.text or "").rstrip()[-1:])
        and following.span.start - row.span.end < MAX_PAUSE_SECONDS
        for own in by_speaker.values()
        for row, following in pairwise(own)
    )
    is_brisk = median(each.span.seconds for each in single) <= _LONGEST_WORD_SECONDS
    return is_brisk and run_ons >= max(_LEAST_RUN_ONS, len(single) / 2)
