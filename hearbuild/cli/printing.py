"""Plain output. Nothing here reads markup, so users' text stays as it is."""

import sys
from collections.abc import Iterable, Sequence


def print_notes(notes: Iterable[str]) -> None:
    for note in dict.fromkeys(notes):
        print(f"Note: {note}", file=sys.stderr)


def print_table(rows: Sequence[Sequence[object]]) -> None:
    """The first column is set left, and the others right."""
    cells = [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for label, *values in cells:
        aligned = (value.rjust(width) for value, width in zip(values, widths[1:], strict=True))
        print("  ".join([label.ljust(widths[0]), *aligned]).rstrip())
