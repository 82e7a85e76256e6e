"""Reading a file of predictions: JSON lines, a JSON list, or a table."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from hearbuild.errors import InputError
from hearbuild.files import MEBIBYTE, read_text
from hearbuild.scoring.replies import parse_reply

MAX_PREDICTIONS_BYTES = 512 * MEBIBYTE

_ID_NAMES = ("questionid", "id")
_REPLY_NAMES = {
    *("prediction", "pred", "predicted", "predictedanswer", "predidx", "reply", "response"),
    *("output", "modeloutput", "modelanswer", "choice", "letter", "index"),
}
_MAX_TITLE_ROWS = 50
_DELIMITERS = ",;\t|"

_Entry = tuple[str, dict[str, object]]  # where it stands, and its values by column


@dataclass(frozen=True)
class Predictions:
    column: str
    choices: dict[str, int | None]  # by question id; None where the reply is unreadable


def read_predictions(path: Path, column: str | None = None) -> Predictions:
    text = read_text(path, MAX_PREDICTIONS_BYTES)
    is_json = text.lstrip().startswith(("{", "["))
    entries = list(_json_entries(text, path) if is_json else _table_entries(text, path))
    if not entries:
        raise InputError(f"{path}: holds no predictions.")
    columns = list(dict.fromkeys(name for _, values in entries for name in values))
    id_column = _id_column(columns)
    if id_column is None:
        raise InputError(f"{path}: has no question_id field. Give each prediction one.")
    reply_column = _reply_column([name for name in columns if name != id_column], column, path)
    choices: dict[str, int | None] = {}
    for where, values in entries:
        question_id = _clean(str(values.get(id_column) or ""))
        if not question_id:
            raise InputError(f"{where}: has no {id_column}. Give each prediction one.")
        choice = parse_reply(values.get(reply_column))
        if choices.setdefault(question_id, choice) != choice:
            raise InputError(f"{where}: {question_id} has two different predictions. Keep one.")
    _refuse_counting_from_one([values.get(reply_column) for _, values in entries], path)
    return Predictions(reply_column, choices)


def _clean(text: str) -> str:
    return re.sub("[\u200b\ufeff]", "", text).strip()


def _name(column: str) -> str:
    return re.sub(r"[\W_]", "", column.lower())


def _id_column(columns: Collection[str]) -> str | None:
    return next((c for name in _ID_NAMES for c in columns if _name(c) == name), None)


def _reply_column(columns: list[str], wanted: str | None, path: Path) -> str:
    """Never guesses `answer` among others: that may be the gold answer, and would score 100%."""
    if wanted:
        found = [column for column in columns if _name(column) == _name(wanted)]
    else:
        found = columns if len(columns) == 1 else [c for c in columns if _name(c) in _REPLY_NAMES]
    if len(found) != 1:
        raise InputError(
            f"{path}: cannot tell which field holds the prediction. Name it with --column; "
            f"there are: {', '.join(columns[:12]) or 'none'}."
        )
    return found[0]


def _refuse_counting_from_one(replies: list[object], path: Path) -> None:
    numbers = {str(reply).strip().removesuffix(".0") for reply in replies}
    if "5" in numbers and "0" not in numbers and not numbers & set("ABCDE"):
        raise InputError(f"{path}: the indexes seem to count from 1. Use 0 to 4, or letters.")


def _json_entries(text: str, path: Path) -> Iterator[_Entry]:
    decoder, space = json.JSONDecoder(), re.compile(r"[\s\ufeff]*")
    position, line = 0, 1
    while (start := _end_of(space, text, position)) < len(text):
        line += text.count("\n", position, start)
        try:
            value, position = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            at = error.lineno if isinstance(error, json.JSONDecodeError) else line
            raise InputError(f"{path}, line {at}: is not valid JSON. Mend or remove it.") from error
        for entry in value if isinstance(value, list) else [value]:
            if not isinstance(entry, dict):
                raise InputError(f"{path}, line {line}: each prediction must be a JSON object.")
            yield f"{path}, line {line}", entry
        line += text.count("\n", start, position)


def _end_of(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position


def _table_entries(text: str, path: Path) -> Iterator[_Entry]:
    lines = io.StringIO(text)
    skipped, delimiter, header = _read_header(lines, path)
    csv.field_size_limit(MAX_PREDICTIONS_BYTES)  # a model's reasoning can be long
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
        cells = [_clean(cell) for cell in row]
        if any(cells[width:]):
            raise InputError(f"{where}: has more cells than the header. Put the reply in quotes.")
        if any(cells) and cells != header:
            yield where, {name: cell for name, cell in zip(header, cells, strict=False) if name}


def _read_header(lines: io.StringIO, path: Path) -> tuple[int, str, list[str]]:
    for number, line in enumerate(islice(lines, _MAX_TITLE_ROWS), start=1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
            header = [_clean(cell) for cell in cells]
            names = [_name(cell) for cell in header if cell]
            if len(names) > 1 and _id_column(header):
                if len(set(names)) < len(names):
                    raise InputError(f"{path}, line {number}: names a column twice. Rename one.")
                return number, delimiter, header
    raise InputError(f"{path}: has no header row. Start it with: question_id,prediction")
