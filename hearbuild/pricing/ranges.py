"""A figure that is known only within limits, and how it is printed."""

from collections.abc import Iterable
from typing import NamedTuple, Self


class Range(NamedTuple):
    low: float
    high: float

    @classmethod
    def of(cls, values: Iterable[float]) -> Self:
        ordered = sorted(values)
        return cls(ordered[0], ordered[-1])

    @classmethod
    def total(cls, ranges: "Iterable[Range]") -> Self:
        parts = list(ranges)
        return cls(sum(part.low for part in parts), sum(part.high for part in parts))

    def times(self, factor: float) -> "Range":
        return Range(self.low * factor, self.high * factor)

    def as_text(self, form: str = ",.0f") -> str:
        """One number, where both ends print alike."""
        return " to ".join(dict.fromkeys(format(end, form) for end in self))

    def as_amount(self) -> str:
        """With decimals only where the figure is small."""
        return self.as_text(",.0f" if self.low >= 10 else ".1f" if self.low >= 1 else ".2f")

    def as_bytes(self) -> str:
        unit, size = ("GB", 1e9) if self.high >= 1e9 else ("MB", 1e6)
        return f"{self.times(1 / size).as_amount()} {unit}"
