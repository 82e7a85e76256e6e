"""WebVTT and SRT, as captioners and meeting software write them. SRT's cues are WebVTT's.

There are three steps: read the cues, find who speaks in each, and join those that show the same
words again.

No library is used. webvtt-py skips a cue that it cannot parse and gives a cue one voice; both lose
words. pysubs2 adds a cue with faulty times to the one before, and so to its speaker.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from hearbuild.corpora.documents import quoted, span_at
from hearbuild.corpora.draft import Segment, TimedWord, Transcript, count_words
from hearbuild.corpora.markup import kind_of_note, parse_text
from hearbuild.corpora.tokens import split_punctuation
from hearbuild.errors import InputError
from hearbuild.storage.text import clean, unescape
from hearbuild.timeline import Span

# Cues and their times.
_TIMING = re.compile(r"([\d:.,]+)\s*-->\s*([\d:.,]+)(?:\s.*)?")
_CLOCK = re.compile(r"(\d+:(\d+):(\d+))\.(\d{1,3})")
_ITALICS = re.compile(r"<i>([^<>]*)</i>", re.IGNORECASE)
_TAG = re.compile(r"</?(?:[bciuv]|lang|ruby|rt|font|[\d:.]++)(?:[.\s][^<>]*+)?>", re.IGNORECASE)
_PLACEMENT = re.compile(r"\{\\[^{}]{1,80}\}")  # SRT's {\an8}
_OTHER_BLOCK = re.compile(r"(WEBVTT|NOTE|STYLE|REGION)\b", re.IGNORECASE)
_MEET_NAME = re.compile(r"\([^()]*\)")


# The places where a file's maker may put the speaker's name.
_VOICE = re.compile(r"<v(?:\.[^\s<>]*)?\s([^<>]*)>", re.IGNORECASE)
_VOICE_END = re.compile(r"</v>", re.IGNORECASE)
_IN_IDENTIFIER = re.compile(r'\d+\s+"(.*)"(?:\s+\(\d+\))?')  # Webex
_TURN_SIGN = re.compile(r"\A(?:[-\u2013\u2014]|>>|&gt;&gt;)\s*")
_BEFORE_COLON = re.compile(r"(?:\[([^][\n]{1,60})\]:\s*|([^:\n]{1,60}):\s+)")  # Zoom, WhisperX
_IN_BRACKETS = re.compile(r"\(((?:[^()\n]|\([^()\n]*\)){0,60})\)\s*|\[([^][\n]{1,60})\]\s*")  # Meet
_OWN_LINE = re.compile(r"((?:[^\W\d_a-z][\w'-]*+,? ){0,3}[^\W_a-z][\w'-]*+)\n")
# Captions mark a new speaker with >>, or with a dash or a name at the start of a line.
_NEXT_TURN = re.compile(r">>|\n(?:[-\u2013\u2014]|\[[^][\n]{1,60}\]:|(?:[A-Z][\w'.]*+ ?){1,3}:\s)")


# Cues that show the same words again: to highlight each in turn, to grow, or to scroll.
_HIGHLIGHT_END = re.compile(r"</(?:u|b|font|c)>", re.IGNORECASE)
_WORD_TIME = re.compile(r"<[\d:.]{5,12}>")
_TOUCHING_SECONDS = 0.1
_LEAST_REPEATS = 2


class _Cue(NamedTuple):
    """One caption: when it is shown, and what it says."""

    span: Span
    payload: str  # its lines, with their tags
    identifier: str = ""  # the line above its times
    speaker: str | None = None


class _CueBlock(NamedTuple):
    where: str
    identifier: str
    times: tuple[str, str]
    lines: list[str]


def parse_webvtt(text: str, path: Path) -> Transcript:
    """Parses a WebVTT or SRT file, which is of one recording."""
    transcript = Transcript(path)
    transcript.session().segments += _said_once(_with_speakers(_read_cues(text, path)))
    return transcript


def _read_cues(text: str, path: Path) -> list[_Cue]:
    written = _written_cues(text, path)
    if _counts_milliseconds(written):
        written = [c._replace(times=(_padded(c.times[0]), _padded(c.times[1]))) for c in written]
    return [_Cue(span_at(*c.times, c.where), "\n".join(c.lines), c.identifier) for c in written]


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


def _goes_on(line: str, is_after_empty_line: bool) -> bool:
    """Whether a block without times is the rest of the cue before it.

    Meet and YouTube put a line of spaces inside a cue, and editors strip it.
    """
    if is_after_empty_line:
        return bool(_MEET_NAME.fullmatch(line))
    return not re.match(r"(NOTE|STYLE|REGION)\b|[\d:.,]+\s*-?>", line)


def _counts_milliseconds(cues: list[_CueBlock]) -> bool:
    """Whether the file is an older Teams export, in which 0:0:3.70 is 3 s and 70 ms."""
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


def _with_speakers(cues: list[_Cue]) -> list[_Cue]:
    """Moves each cue's name from its text to `speaker`, if it is certainly one person's."""
    cues = [cue for cue in cues if _plain(cue.payload)] or cues
    if any(_VOICE.search(cue.payload) for cue in cues):
        return list(map(_by_voice_tag, cues))
    if 2 * sum(bool(_IN_IDENTIFIER.fullmatch(cue.identifier)) for cue in cues) > len(cues):
        return list(map(_by_identifier, cues))
    counts = {form: _names(form, cues) for form in (_BEFORE_COLON, _IN_BRACKETS, _OWN_LINE)}
    form = max(counts, key=lambda form: counts[form].total())
    names = counts[form]
    if 2 * names.total() > len(cues):
        return [_by_opening(cue, form, names) for cue in cues]
    # Named only where the speaker changes, which is too little to go by. A name is still no word.
    recurring = Counter({n: c for n, c in counts[_BEFORE_COLON].items() if c > 1 or n.isupper()})
    return [_unnamed(_by_opening(cue, _BEFORE_COLON, recurring)) for cue in cues]


def _by_voice_tag(cue: _Cue) -> _Cue:
    untagged, *rest = _VOICE.split(cue.payload)
    speakers, texts = set(map(_plain, rest[::2])), rest[1::2]
    trailing = [after for text in texts for after in _VOICE_END.split(text)[1:]]
    has_others = count_words(_plain(untagged)) or parse_text(_plain(" ".join(trailing))).tokens
    if has_others or len(speakers) != 1 or any(map(_changes_turn, texts)):
        # The cue's times do not say when each of several voices speaks.
        return cue._replace(payload=" ".join([untagged, *texts]))
    return cue._replace(payload=" ".join(texts), speaker=speakers.pop())


def _changes_turn(said: str) -> bool:
    return bool(_NEXT_TURN.search(_TURN_SIGN.sub("", _plain(said))))


def _by_identifier(cue: _Cue) -> _Cue:
    if not (found := _IN_IDENTIFIER.fullmatch(cue.identifier)) or _changes_turn(cue.payload):
        return cue
    return cue._replace(speaker=found[1], payload=cue.payload.removeprefix(f"{found[1]}: "))


def _names(form: re.Pattern[str], cues: list[_Cue]) -> Counter[str]:
    found = Counter(name for cue in cues if (name := _split(form, cue.payload)[0]) is not None)
    if form is _OWN_LINE:
        # A caption's first line may look like a name, but not in every cue.
        are_full_names = all(" " in name and not name.isupper() for name in found)
        are_names = are_full_names or 2 * len(found) <= len(cues)
        return found if are_names and found.total() == len(cues) > 1 else Counter()
    if form is _IN_BRACKETS:
        found = Counter({n: c for n, c in found.items() if not (n and kind_of_note(n))})
        return Counter({n: c for n, c in found.items() if c > 1 or n[:1].isupper() or not n})
    # Zoom leaves some cues unnamed, and one may start with a clause and a colon.
    return Counter({name: c for name, c in found.items() if c > 1 or not _is_prose(name)})


def _split(form: re.Pattern[str], payload: str) -> tuple[str | None, str]:
    """The name that opens it, if any, and the rest."""
    # The rest keeps its tags, unless the name has some too.
    for text in (payload, _plain(payload)):
        found = form.match(_TURN_SIGN.sub("", text))
        if found and "<" not in found[0]:
            return found[found.lastindex or 1].strip(), found.string[found.end() :]
    return None, payload


def _is_prose(name: str) -> bool:
    return any(word.isalpha() and word.islower() for word in name.split()[2:])


def _by_opening(cue: _Cue, form: re.Pattern[str], names: Counter[str]) -> _Cue:
    name, said = _split(form, cue.payload)
    if name not in names:
        name, said = None, cue.payload
    lines = said.split("\n")
    later = [_split(form, f"{line}\n") for line in lines[1:]]
    others = {other for other, rest in later if other in names or _is_meet_name(form, other, rest)}
    if others or _changes_turn(said):
        kept = (
            rest if other in others else line
            for line, (other, rest) in zip(lines[1:], later, strict=True)
        )
        return cue._replace(payload=" ".join([lines[0], *kept]))
    return cue._replace(payload=said, speaker=name or None)


def _is_meet_name(form: re.Pattern[str], name: str | None, rest: str) -> bool:
    """Someone who is named only in the middle of cues."""
    is_alone_in_brackets = form is _IN_BRACKETS and name is not None and not rest
    return is_alone_in_brackets and not (name and kind_of_note(name))


def _unnamed(cue: _Cue) -> _Cue:
    return cue._replace(speaker=None)


def _said_once(cues: list[_Cue]) -> Iterator[Segment]:
    """The cues as segments, with words that are shown several times given once."""
    for run in _highlighted_runs(_grown(_scrolled(cues))):
        text, span = _plain(run[0].payload), Span(run[0].span.start, run[-1].span.end)
        times = {_highlight(cue): cue.span for cue in run} if len(run) > 1 else {}
        words = [TimedWord(word, *times.get(n, ())) for n, word in enumerate(text.split(), start=1)]
        yield Segment(run[0].speaker, span, text, tuple(words) if times else ())


def _highlighted_runs(cues: list[_Cue]) -> Iterator[list[_Cue]]:
    """Cues of one text in which a highlight moves on, and each other cue alone."""
    run: list[_Cue] = []
    reached = 0
    for cue in cues:
        is_same = run and _follows(cue, run[-1]) and _are_alike(cue.payload, run[-1].payload)
        word = _highlight(cue)
        if not is_same or 0 < word <= reached or not (word or reached):
            if run:
                yield run
            run, reached = [], 0
        run.append(cue)
        reached = word or reached
    if run:
        yield run


def _follows(cue: _Cue, previous: _Cue) -> bool:
    is_next = previous.span.start <= cue.span.start <= previous.span.end + _TOUCHING_SECONDS
    return is_next and cue.speaker == previous.speaker


def _are_alike(payload: str, other: str) -> bool:
    return clean(_plain(payload)) == clean(_plain(other))


def _highlight(cue: _Cue) -> int:
    """The number of the highlighted word, or 0."""
    *marked, _ = _HIGHLIGHT_END.split(cue.payload)
    return len(_plain("".join(marked)).split())


def _grown(cues: list[_Cue]) -> list[_Cue]:
    """Joins live captions, which show a sentence anew with each word. The last cue has it all."""

    def grows(cue: _Cue, previous: _Cue) -> bool:
        if not _follows(cue, previous):
            return False
        before, after = _spellings(previous), _spellings(cue)
        return 0 < len(before) < len(after) and after[: len(before)] == before

    if not _is_habit(cues, grows):
        return cues
    whole = cues[:1]
    for previous, cue in pairwise(cues):
        start = whole.pop().span.start if grows(cue, previous) else cue.span.start
        whole.append(cue._replace(span=Span(start, cue.span.end)))
    return whole


def _spellings(cue: _Cue) -> list[str]:
    return [split_punctuation(word)[1].casefold() for word in _plain(cue.payload).split()]


def _is_habit(cues: list[_Cue], repeats: Callable[[_Cue, _Cue], bool]) -> bool:
    """Whether the file repeats cues by design.

    People repeat themselves, but not a third of the time.
    """
    count = sum(repeats(cue, previous) for previous, cue in pairwise(cues))
    return count >= _LEAST_REPEATS and 3 * count >= len(cues)


def _scrolled(cues: list[_Cue]) -> list[_Cue]:
    """The cues without the line that each keeps on the screen from the one before."""

    def keeps_line(cue: _Cue, previous: _Cue) -> bool:
        kept, last = cue.payload.partition("\n")[0], previous.payload.rpartition("\n")[2]
        return _follows(cue, previous) and _are_alike(kept, last)

    def scrolls(cue: _Cue, previous: _Cue) -> bool:
        has_moved = "\n" in cue.payload or _WORD_TIME.search(previous.payload)
        return bool(has_moved) and keeps_line(cue, previous)

    if not _is_habit(cues, scrolls):
        return cues
    later = (
        cue._replace(payload=cue.payload.partition("\n")[2]) if keeps_line(cue, previous) else cue
        for previous, cue in pairwise(cues)
    )
    return [cue for cue in (cues[0], *later) if cue.payload]


def _plain(payload: str) -> str:
    """A cue's text without WebVTT's own tags. A sound in italics becomes a note in brackets."""
    noted = _ITALICS.sub(lambda m: f" [{m[1]}] " if m[1] and kind_of_note(m[1]) else m[1], payload)
    return unescape(_TAG.sub("", noted)).strip()
