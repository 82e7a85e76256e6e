"""A WebVTT file's cues, and their times."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from hearbuild.corpora.documents import quoted, span_at
from hearbuild.corpora.notes import kind_of_note
from hearbuild.corpora.text import unescape
from hearbuild.errors import InputError
from hearbuild.timeline import Span

_TIMING = re.compile(r"([\d:.,]+)\s*-->\s*([\d:.,]+)(?:\s.*)?")
_CLOCK = re.compile(r"(\d+:(\d+):(\d+))\.(\d{1,3})")
_ITALICS = re.compile(r"<i>([^<>]*)</i>", re.IGNORECASE)
_TAG = re.compile(r"</?(?:[bciuv]|lang|ruby|rt|font|[\d:.]++)(?:[.\s][^<>]*+)?>", re.IGNORECASE)
_PLACEMENT = re.compile(r"\{\\[^{}]{1,80}\}")  # SRT's {\an8}
_OTHER_BLOCK = re.compile(r"(WEBVTT|NOTE|STYLE|REGION)\b", re.IGNORECASE)
_MEET_NAME = re.compile(r"\([^()]*\)")


class Cue(NamedTuple):
    span: Span
    payload: str  # its lines, with their tags
    identifier: str = ""  # the line above its times
    speaker: str | None = None


class _CueBlock(NamedTuple):
    where: str
    identifier: str
    times: tuple[str, str]
    lines: list[str]


def plain(payload: str) -> str:
    """Without WebVTT's own tags. A sound in italics becomes a note in brackets."""
    noted = _ITALICS.sub(lambda m: f" [{m[1]}] " if m[1] and kind_of_note(m[1]) else m[1], payload)
    return unescape(_TAG.sub("", noted)).strip()


def read_cues(text: str, path: Path) -> list[Cue]:
    written = _written_cues(text, path)
    if _counts_milliseconds(written):
        written = [c._replace(times=(_padded(c.times[0]), _padded(c.times[1]))) for c in written]
    return [Cue(span_at(*c.times, c.where), "\n".join(c.lines), c.identifier) for c in written]


def _counts_milliseconds(cues: list[_CueBlock]) -> bool:
    """Older Teams exports pad no field of a time, so that 0:0:3.70 is 3 s and 70 ms."""
    clocks = [(m, cue) for cue in cues for time in cue.times if (m := _CLOCK.fullmatch(time))]
    fields = [field for clock, _ in clocks for field in clock.groups()[1:]]
    is_unpadded = any(len(clock[2]) == 1 or len(clock[3]) == 1 for clock, _ in clocks)
    if not is_unpadded or any(len(field) > 1 and field[0] == "0" for field in fields):
        return False
    if any(len(clock[4]) == 3 for clock, _ in clocks):
        return True
    for clock, cue in clocks:
        if int(clock[4]):
            raise InputError(
                f"{cue.where}: {clock[0]} may end in a decimal or, as in older Teams exports, in "
                f"{clock[4]} ms. Write three digits after the point."
            )
    return False


def _padded(time: str) -> str:
    clock = _CLOCK.fullmatch(time)
    return f"{clock[1]}.{clock[4]:0>3}" if clock else time


def _written_cues(text: str, path: Path) -> list[_CueBlock]:
    text = _PLACEMENT.sub("", text)
    cues: list[_CueBlock] = []
    is_in_cue = False
    for block, is_after_empty_line in _blocks(text):
        timings = [index for index, (_, line) in enumerate(block) if "-->" in line]
        number, line = block[0]
        if not timings and is_in_cue and _goes_on(line, is_after_empty_line):
            cues[-1].lines.extend(line for _, line in block)
            continue
        if not _OTHER_BLOCK.match(line) and (not timings or timings[0] > 1):
            raise InputError(
                f"{path}, line {number}: {quoted(line)} belongs to no cue. A cue starts with "
                "its times, as 00:01.000 --> 00:02.500, and holds no empty line."
            )
        is_in_cue = bool(timings)
        identifier = line if timings[:1] == [1] else ""
        for first, stop in zip(timings, [*timings[1:], len(block)], strict=False):
            number, line = block[first]
            where = f"{path}, line {number}"
            if not (timing := _TIMING.fullmatch(line)):
                raise InputError(f"{where}: write a cue's times as 00:01.000 --> 00:02.500.")
            lines = [line for _, line in block[first + 1 : stop]]
            cues.append(_CueBlock(where, identifier, (timing[1], timing[2]), lines))
            # The next cue's number, where no empty line parts them.
            is_numbered = stop < len(block) and lines and re.fullmatch(r'\d+( ".*)?', lines[-1])
            identifier = lines.pop() if is_numbered else ""
    return cues


def _goes_on(line: str, is_after_empty_line: bool) -> bool:
    """Meet and YouTube put a line of spaces inside a cue, and editors strip it."""
    if is_after_empty_line:
        return bool(_MEET_NAME.fullmatch(line))
    return not re.match(r"(NOTE|STYLE|REGION)\b|[\d:.,]+\s*-?>", line)


def _blocks(text: str) -> Iterator[tuple[list[tuple[int, str]], bool]]:
    """Runs of numbered lines, each with whether a wholly empty line comes before it."""
    block: list[tuple[int, str]] = []
    is_after_empty_line = True
    for number, raw in enumerate([*text.split("\n"), ""], start=1):
        if line := raw.strip().lstrip("\ufeff"):
            block.append((number, line))
            continue
        if block:
            yield block, is_after_empty_line
            block, is_after_empty_line = [], False
        is_after_empty_line |= not raw
