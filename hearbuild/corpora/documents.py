"""Reading XML, JSON and the times in them, within limits and with errors that say where.

The last functions read the NITE XML that AMI and ICSI share: a file of words, and segments that
point into it.
"""

import json
import math
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import count, repeat
from operator import itemgetter
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers.expat import ErrorString

import defusedxml.ElementTree
from defusedxml import DefusedXmlException
from pydantic import BeforeValidator, TypeAdapter, ValidationError

from hearbuild.corpora.tokens import NO_TIME
from hearbuild.errors import InputError
from hearbuild.storage.files import MEBIBYTE, read_bytes, read_text
from hearbuild.timeline import Span

_Shape = TypeVar("_Shape")

MAX_TRANSCRIPT_BYTES = 256 * MEBIBYTE
_MAX_XML_BYTES = 32 * MEBIBYTE
_MAX_DEPTH = 50  # of nesting, in XML or JSON
MAX_SECONDS = 48 * 3600  # A later time is most likely in milliseconds.

_LONE_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?", re.IGNORECASE)
_CLOCK = re.compile(r"(?:(\d{1,3}):(?=[0-5]?\d:))?(\d{1,4}):([0-5]?\d(?:\.\d*)?)")
# Thousands, where there is no mistaking them for decimals: 1,234.5 and 1 234.
_GROUPED = re.compile(r"\d{1,3}([.,])\d{3}(?!\1)[.,]\d+|\d{1,3}([ '])\d{3}(?:[.,]\d+)?")
_UNIT = re.compile(r"\s*(s|sec|secs|seconds)$", re.IGNORECASE)
_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


# NITE XML.
ID = "{http://nite.sourceforge.net/}id"
_CHILD = "{http://nite.sourceforge.net/}child"
_POINTER = re.compile(r"id\(([^()]*)\)")


def read_xml(path: Path) -> Element:
    """The root element of an XML file. Raises `InputError` as `parse_xml` does."""
    return parse_xml(read_bytes(path, _MAX_XML_BYTES), path)


def parse_xml(data: bytes | str, path: Path) -> Element:
    """Parses XML that was read from `path`.

    Raises `InputError` if it is invalid, too large or too deep, or declares entities.
    """
    if len(data) > _MAX_XML_BYTES:
        limit = _MAX_XML_BYTES // MEBIBYTE
        raise InputError(f"{path}: is larger than the limit of {limit} MiB for XML. Split it.")
    # Entities need a DOCTYPE. Without one the C parser is as safe, and several times as fast.
    is_plain = isinstance(data, bytes) and b"<!DOCTYPE" not in data and b"\0" not in data
    try:
        root: Element = (ElementTree if is_plain else defusedxml.ElementTree).fromstring(data)
    except DefusedXmlException as error:
        raise InputError(
            f"{path}: declares XML entities, which are never loaded. Use the corpus's own file."
        ) from error
    except ElementTree.ParseError as error:
        raise InputError(
            f"{path}, line {error.position[0]}: is not valid XML ({ErrorString(error.code)}). "
            "Unpack or download it again."
        ) from error
    except (ValueError, LookupError) as error:
        raise InputError(f"{path}: names an unknown encoding. Save it as UTF-8.") from error
    level = [root]
    for _ in range(_MAX_DEPTH):
        level = [child for parent in level for child in parent if len(child)]
        if not level:
            return root
    raise _too_deep(path)


def _too_deep(path: Path) -> InputError:
    return InputError(f"{path}: is nested deeper than the limit of {_MAX_DEPTH} levels.")


def read_json(path: Path) -> Any:
    """The content of a JSON file. Raises `InputError` as `parse_json` does."""
    return parse_json(read_text(path, MAX_TRANSCRIPT_BYTES), path)


def parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    """Parses JSON that starts at line `first_line` of the file at `path`.

    Raises `InputError` if it is invalid or too deep, or gives one key two values.
    """
    try:
        tree = json.loads(text, strict=False, object_pairs_hook=_without_repeats)
        if _LONE_SURROGATE.search(text):
            json.dumps(tree, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {first_line + error.lineno - 1}: is not valid JSON "
            f"({error.msg.removesuffix(' at')}). Mend or export it again."
        ) from error
    except RecursionError as error:
        raise _too_deep(path) from error
    except ValueError as error:
        raise InputError(f"{path}: is not valid JSON ({error}). Export it again.") from error
    level = [tree]
    for _ in range(_MAX_DEPTH):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
        if not level:
            return tree
    raise _too_deep(path)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        for key, value in pairs:
            if mapping[key] is not value and mapping[key] != value:
                raise ValueError(f"{quoted(key)} is given twice in one object")
    return mapping


def checked(shape: type[_Shape], value: object, where: object) -> _Shape:
    """The value in its expected shape, or an error that names the first field at fault."""
    try:
        return cast(_Shape, _adapter(shape).validate_python(value))
    except ValidationError as error:
        fault = error.errors()[0]
        field = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in fault["loc"])
        problem = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "missing":
            problem = "is missing. Add it"
        elif fault["type"] == "model_type":
            problem = "should be an object"
        elif fault["type"] != "value_error":
            problem = f"{problem.removeprefix('Input ')}, not {quoted(fault['input'])}"
        place = f"{where}, {field.lstrip('.')}" if field else where
        raise InputError(f"{place}: {problem.rstrip('.')}.") from error


def quoted(value: object) -> str:
    """A user's value, short and on one line, for a message."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def to_seconds(value: object) -> float:
    """Reads a time such as 62.5, "62,5", "1:02.5" or "00:01:02,500", to the millisecond.

    Raises a ValueError that says what is wrong with it.
    """
    if isinstance(value, str) and len(value) < 64:
        text = _UNIT.sub("", unicodedata.normalize("NFKC", value).strip())
        if grouped := _GROUPED.fullmatch(text):
            text = text.replace(grouped[1] or grouped[2], "")
        text = text.replace(",", ".")
        if clock := _CLOCK.fullmatch(text):
            value = int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3])
        elif _NUMBER.fullmatch(text):
            value = float(text)
    if isinstance(value, bool) or not isinstance(value, int | float) or value != value:
        raise ValueError(f"{quoted(value)} is not a time. Write seconds, as 62.5 or 1:02.5")
    if value < -0.0005:
        raise ValueError(f"the time {quoted(value)} is negative. Count from the start of the audio")
    if value > MAX_SECONDS:
        raise ValueError(
            f"the time {quoted(value)} is past the limit of {MAX_SECONDS // 3600} hours. "
            "Write times in seconds"
        )
    return abs(round(float(value), 3))


Seconds = Annotated[float, BeforeValidator(to_seconds)]


def seconds_at(value: object, where: object) -> float:
    """As `to_seconds`, with an InputError that starts with `where`."""
    try:
        return to_seconds(value)
    except ValueError as error:
        raise InputError(f"{where}: {error}.") from error


def span_at(start: object, end: object, where: object) -> Span:
    """The span between two times as they were written. An `InputError` starts with `where`."""
    span = Span(seconds_at(start, where), seconds_at(end, where))
    if span.end < span.start:
        raise InputError(
            f"{where}: ends at {span.end:g} s, before it starts at {span.start:g} s. "
            "Correct the times."
        )
    return span


def time_of(element: Element, attribute: str, path: Path) -> float:
    """A time attribute of a NITE element in seconds, or `NO_TIME` if it is not given."""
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
    """The span of a NITE element, from the attributes `start` and `end`.

    Without an element, both times are `NO_TIME`.
    """
    if element is None:
        return Span(NO_TIME, NO_TIME)
    return Span(time_of(element, start, path), time_of(element, end, path))


def runs(
    elements: Sequence[Element], segments: Sequence[Element], path: Path
) -> Iterator[tuple[Element | None, Sequence[Element]]]:
    """Cuts a NITE file's `elements` into runs, and yields each with the segment that points at it.

    Every element comes once, in document order. A run that no segment points at comes with None.
    """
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
    """A segment's span: the `stated` one if it is sound, or else that of its elements."""
    if stated.end > stated.start:
        return stated
    times = [time for element in elements for time in span_of(element, path)]
    times = [time for time in (*times, *stated) if not math.isnan(time)]
    return Span(min(times), max(times)) if times else None
