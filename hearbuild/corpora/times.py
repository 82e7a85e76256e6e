"""Times as transcripts and people write them."""

import re
import unicodedata
from typing import Annotated

from pydantic import BeforeValidator

from hearbuild.corpora.documents import quoted
from hearbuild.errors import InputError
from hearbuild.timeline import Span

MAX_SECONDS = 48 * 3600

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?", re.IGNORECASE)
_CLOCK = re.compile(r"(?:(\d{1,3}):(?=[0-5]?\d:))?(\d{1,4}):([0-5]?\d(?:\.\d*)?)")
# Thousands, where there is no mistaking them for decimals: 1,234.5 and 1 234.
_GROUPED = re.compile(r"\d{1,3}([.,])\d{3}(?!\1)[.,]\d+|\d{1,3}([ '])\d{3}(?:[.,]\d+)?")
_UNIT = re.compile(r"\s*(s|sec|secs|seconds)$", re.IGNORECASE)


def to_seconds(value: object) -> float:
    """Reads 62.5, "62,5", "1:02.5" and "00:01:02,500". Raises ValueError, saying why."""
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
    try:
        return to_seconds(value)
    except ValueError as error:
        raise InputError(f"{where}: {error}.") from error


def span_at(start: object, end: object, where: object) -> Span:
    span = Span(seconds_at(start, where), seconds_at(end, where))
    if span.end < span.start:
        raise InputError(
            f"{where}: ends at {span.end:g} s, before it starts at {span.start:g} s. "
            "Correct the times."
        )
    return span
