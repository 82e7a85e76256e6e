"""WebVTT, with speakers in voice tags or, as meeting software writes them, before a colon.

webvtt-py passes over a cue that it cannot parse and gives one voice a cue; both lose words.
"""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from hearbuild.corpora.documents import quoted, span_at
from hearbuild.corpora.draft import Segment, count_words
from hearbuild.corpora.formats.transcript import Transcript
from hearbuild.corpora.segments import kind_of_note, parse_text
from hearbuild.corpora.text import unescape
from hearbuild.errors import InputError
from hearbuild.timeline import Span

_TIMING = re.compile(r"([\d:.,]+)\s*-->\s*([\d:.,]+)(?:\s.*)?")
_VOICE = re.compile(r"<v(?:\.[^\s<>]*)?\s([^<>]*)>", re.IGNORECASE)
_ITALICS = re.compile(r"<i>([^<>]*)</i>", re.IGNORECASE)
_TAG = re.compile(r"</?(?:[bciuv]|lang|ruby|rt|font|[\d:.]++)(?:[.\s][^<>]*+)?>", re.IGNORECASE)
_NAME = re.compile(r"\[([^][]{1,60})\]:\s*|([^:\n]{1,60}):\s+")
_TURN_SIGN = re.compile(r"\A(?:[-\u2013\u2014]|>>)\s*")
# Captions mark a new speaker with >>, or with a dash or a name at the start of a line.
_NEXT_TURN = re.compile(r">>|\n(?:[-\u2013\u2014]|\[[^][\n]{1,60}\]:|(?:[A-Z][\w'.]*+ ?){1,3}:\s)")
_VOICE_END = re.compile(r"</v>", re.IGNORECASE)
_OTHER_BLOCK = re.compile(r"(WEBVTT|NOTE|STYLE|REGION)\b", re.IGNORECASE)


def parse_webvtt(text: str, path: Path) -> Transcript:
    cues = list(_cues(text, path))
    named = Counter(name for _, payload in cues if (name := _split_name(_plain(payload))[0]))
    has_voices = any(_VOICE.search(payload) for _, payload in cues)
    transcript = Transcript(path)
    segments = transcript.session().segments
    for span, payload in cues:
        if has_voices:
            segments += _voices(span, payload)
            continue
        name, said = _split_name(_plain(payload))
        if not name or 2 * named.total() <= len(cues) or (named[name] == 1 and _is_prose(name)):
            name, said = None, _plain(payload)
        elif _changes_turn(said) or any(_split_name(n)[0] in named for n in said.split("\n")[1:]):
            name = None
        segments.append(Segment(name, span, said))
    return transcript


def _split_name(text: str) -> tuple[str | None, str]:
    name = _NAME.match(_TURN_SIGN.sub("", text))
    return (name[1] or name[2], name.string[name.end() :]) if name else (None, text)


def _is_prose(name: str) -> bool:
    """Zoom leaves some cues unnamed, and one may start with a clause and a colon."""
    return any(word.isalpha() and word.islower() for word in name.split()[2:])


def _changes_turn(said: str) -> bool:
    return bool(_NEXT_TURN.search(_TURN_SIGN.sub("", said)))


def _cues(text: str, path: Path) -> Iterator[tuple[Span, str]]:
    for block in _blocks(text):
        timings = [index for index, (_, line) in enumerate(block) if "-->" in line]
        number, line = block[0]
        if not _OTHER_BLOCK.match(line) and (not timings or timings[0] > 1):
            raise InputError(
                f"{path}, line {number}: {quoted(line)} belongs to no cue. A cue starts with "
                "its times, as 00:01.000 --> 00:02.500, and holds no empty line."
            )
        for first, stop in zip(timings, [*timings[1:], len(block)], strict=False):
            number, line = block[first]
            where = f"{path}, line {number}"
            if not (timing := _TIMING.fullmatch(line)):
                raise InputError(f"{where}: write a cue's times as 00:01.000 --> 00:02.500.")
            lines = [line for _, line in block[first + 1 : stop]]
            if stop < len(block) and lines and lines[-1].isdigit():
                lines.pop()  # the next cue's number, where no empty line parts them
            yield span_at(timing[1], timing[2], where), "\n".join(lines)


def _blocks(text: str) -> Iterator[list[tuple[int, str]]]:
    block: list[tuple[int, str]] = []
    for number, line in enumerate([*text.split("\n"), ""], start=1):
        if line := line.strip().lstrip("\ufeff"):
            block.append((number, line))
        elif block:
            yield block
            block = []


def _voices(span: Span, payload: str) -> list[Segment]:
    untagged, *rest = _VOICE.split(payload)
    parts = [(_plain(n), _plain(t)) for n, t in zip(rest[::2], rest[1::2], strict=True)]
    speakers = {name for name, _ in parts}
    trailing = [after for text in rest[1::2] for after in _VOICE_END.split(text)[1:]]
    has_others = count_words(_plain(untagged)) or parse_text(_plain(" ".join(trailing))).tokens
    if has_others or len(speakers) != 1 or any(_changes_turn(text) for _, text in parts):
        # The cue's times do not say when each of several voices speaks.
        return [Segment(None, span, " ".join([_plain(untagged), *(text for _, text in parts)]))]
    return [Segment(speakers.pop(), span, " ".join(text for _, text in parts))]


def _plain(payload: str) -> str:
    noted = _ITALICS.sub(lambda m: f" [{m[1]}] " if m[1] and kind_of_note(m[1]) else m[1], payload)
    return unescape(_TAG.sub("", noted)).strip()
