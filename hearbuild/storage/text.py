"""Text and tables as people save them.

Editors, terminals and web pages leave invisible characters and HTML in text. Spreadsheets save
tables with any common delimiter, and often with a title above the header.
"""

import csv
import html
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from hearbuild.errors import InputError

_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;]*m")
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\u00ad\u200b\u200e\u200f\u2060\ufeff]")
_CLOSING_TAG = re.compile(r"</(a|b|div|em|font|i|p|span|strong|u)>", re.IGNORECASE)
_LINE_BREAK = re.compile(r"<br ?/?>", re.IGNORECASE)
_ENTITY = re.compile(r"&#?\w{2,8};")

MAX_TITLE_ROWS = 50  # how far down a table its header is looked for
_MAX_HEADER_CHARACTERS = 10_000
_DELIMITERS = ",;\t|"
_LINE = re.compile(r"[^\n]*\n|[^\n]+")

IsHeader = Callable[[list[str]], object]


class PossibleHeader(NamedTuple):
    """A line that may be a table's header. Lines count from 1."""

    line: int
    delimiter: str
    cells: list[str]


def clean(text: str) -> str:
    """The text on one line, in composed Unicode, and without HTML or invisible characters."""
    text = _LINE_BREAK.sub(" ", without_terminal_codes(text))
    # Only a tag that closes is HTML: in VoxMM, <b> alone is the start of a word.
    for tag in set(_CLOSING_TAG.findall(text)):
        text = re.sub(rf"</?{tag}( [^<>]*)?>", "", text, flags=re.IGNORECASE)
    text = unicodedata.normalize("NFC", _INVISIBLE.sub("", unescape(text)))
    return " ".join(text.replace("\u2019", "'").split())


def without_terminal_codes(text: str) -> str:
    """Removes the colour codes that a text gets when it is saved from a terminal."""
    return _TERMINAL_CODE.sub("", text)


def unescape(text: str) -> str:
    """Replaces HTML entities. Unlike `html.unescape`, it needs the `;`, so "a&not" stays."""
    return _ENTITY.sub(lambda match: html.unescape(match[0]), text)


def name_key(name: str) -> str:
    """A key by which to compare names. "Ann", "ann " and "Ann:" all give the same one."""
    return unicodedata.normalize("NFKC", clean(name)).casefold().rstrip(".: ")


def table_entries(
    text: str, path: Path, is_header: IsHeader, example: str
) -> Iterator[tuple[str, dict[str, str]]]:
    """Reads a table, and yields each row's place ("file, line 3") and its cells by column.

    Args:
        text: The table's text, which was read from `path`.
        is_header: Says whether some cells are the header. The lines above it are skipped.
        example: A header to suggest to the user if none is found.
    """
    lines = (line[0] for line in _LINE.finditer(text))  # a `StringIO` takes four bytes a character
    skipped, delimiter, header = _first_header(lines, path, is_header, example)
    csv.field_size_limit(max(len(text), csv.field_size_limit()))  # a model's reasoning can be long
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    width = max(index for index, name in enumerate(header) if name) + 1
    while True:
        where = f"{path}, line {skipped + reader.line_num + 1}"
        try:
            row = next(reader, None)
        except csv.Error as error:
            raise InputError(f"{where}: a quotation mark is out of place. Mend it.") from error
        if row is None:
            return
        cells = [clean_cell(cell) for cell in row]
        if any(cells[width:]):
            raise InputError(f"{where}: has more cells than the header. Put the text in quotes.")
        if any(cells) and cells != header:
            yield where, {name: cell for name, cell in zip(header, cells, strict=False) if name}


def _first_header(
    lines: Iterator[str], path: Path, is_header: IsHeader, example: str
) -> PossibleHeader:
    for line, delimiter, cells in possible_headers(lines):
        header = [clean_cell(cell) for cell in cells]
        names = [column_name(cell) for cell in header if cell]
        if len(names) > 1 and is_header(header):
            if len(set(names)) < len(names):
                raise InputError(f"{path}, line {line}: names a column twice. Rename one.")
            return PossibleHeader(line, delimiter, header)
    raise InputError(f"{path}: has no header row. Start it with: {example}")


def possible_headers(lines: Iterable[str], most: int = MAX_TITLE_ROWS) -> Iterator[PossibleHeader]:
    """Each of a table's first `most` lines, split at each common delimiter in turn.

    The caller picks the header from these, since only it knows which columns to expect.
    """
    for number, line in enumerate(islice(lines, most), start=1):
        for delimiter in _DELIMITERS:
            start = line[:_MAX_HEADER_CHARACTERS]
            reader = csv.reader([start], delimiter=delimiter, skipinitialspace=True)
            yield PossibleHeader(number, delimiter, next(reader))


def clean_cell(text: str) -> str:
    """A table's cell without spaces around it, or the invisible ones that editors leave."""
    return re.sub("[\u200b\ufeff]", "", text).strip()


def column_name(column: str) -> str:
    """A column's title as it is compared: "Question ID" and "question_id" are the same."""
    return re.sub(r"[\W_]", "", column.lower())
