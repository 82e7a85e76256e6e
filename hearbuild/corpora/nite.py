"""The NITE XML that AMI and ICSI share: a file of words, and segments that point into it."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import count, repeat
from operator import itemgetter
from pathlib import Path
from xml.etree.ElementTree import Element

from hearbuild.corpora.documents import MAX_SECONDS, quoted, seconds_at
from hearbuild.corpora.tokens import NO_TIME
from hearbuild.errors import InputError
from hearbuild.timeline import Span

ID = "{http://nite.sourceforge.net/}id"
_CHILD = "{http://nite.sourceforge.net/}child"
_POINTER = re.compile(r"id\(([^()]*)\)")


def time_of(element: Element, attribute: str, path: Path) -> float:
    """In seconds, or `NO_TIME` if it is not given. `path` is for messages."""
    text = element.get(attribute)
    if not text:
        return NO_TIME
    try:
        if 0 <= (seconds := float(text)) <= MAX_SECONDS:
            # Rounding is slow, and there are two million of these.
            return seconds if text.find(".") + 4 >= len(text) else round(seconds, 3)
    except ValueError:
        pass
    return seconds_at(text, f"{path}, {element.get(ID, element.tag)}")


def span_of(
    element: Element | None, path: Path, start: str = "starttime", end: str = "endtime"
) -> Span:
    """`start` and `end` name the attributes. Without an element, both times are unknown."""
    if element is None:
        return Span(NO_TIME, NO_TIME)
    return Span(time_of(element, start, path), time_of(element, end, path))


def runs(
    elements: Sequence[Element], segments: Sequence[Element], path: Path
) -> Iterator[tuple[Element | None, Sequence[Element]]]:
    """Each of the elements once, in document order, with the segment that points at it, if any."""
    positions = dict(zip(map(Element.get, elements, repeat(ID)), count(), strict=False))
    ranges = []
    for segment in segments:
        for child in segment.findall(_CHILD):
            ids = _POINTER.findall(child.get("href", ""))
            if not ids or not all(map(positions.__contains__, ids)):
                raise InputError(
                    f"{path}, {segment.get(ID)}: points at {quoted(ids)}, which the words file "
                    "lacks. Take both files from the same release."
                )
            ranges.append((positions[ids[0]], positions[ids[-1]] + 1, segment))
    done = 0
    for first, stop, segment in sorted(ranges, key=itemgetter(0, 1)):
        if first > done:
            yield None, elements[done:first]
            done = first
        if stop > done:
            yield segment, elements[done:stop]
            done = stop
    if done < len(elements):
        yield None, elements[done:]


def bounds(stated: Span, elements: Sequence[Element], path: Path) -> Span | None:
    """A segment's own times if they are sound, else those of what it holds."""
    if stated.end > stated.start:
        return stated
    times = [time for element in elements for time in span_of(element, path)]
    times = [time for time in (*times, *stated) if not math.isnan(time)]
    return Span(min(times), max(times)) if times else None
