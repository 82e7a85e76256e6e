"""Reading a file of predictions, and finding the option that each reply names."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, Field, ValidationError, field_validator

from hearbuild.errors import InputError
from hearbuild.questions.question import LETTERS
from hearbuild.replies import stated_letter
from hearbuild.storage.files import MEBIBYTE, read_text
from hearbuild.storage.text import clean_cell, column_name, table_entries

_MAX_FILE_BYTES = 512 * MEBIBYTE
_MOST_PREDICTIONS = 200_000  # or two for each row, in a larger release
_OBJECTS_A_PREDICTION = 5  # This limit on JSON objects bounds the memory that a file takes.

TRACKS = "tracks"  # the field that holds decision tracks, and the prompt that asks for them
_OBJECTS_A_RECORDING = 200

_ID_NAMES = ("questionid", "id", "sampleid")
_REPLY_NAMES = {
    "prediction",
    "pred",
    "predicted",
    "predictedanswer",
    "predidx",
    "reply",
    "response",
    "output",
    "modeloutput",
    "modelanswer",
    "choice",
    "letter",
    "index",
}
_WRAPPER_NAMES = ("predictions", "results", "data", "responses", "outputs", "answers")
# Also after a fence or a comment, so that the error names that line, and not a missing header.
_JSON_OPENING = re.compile(r"\s*(?:(?:```|//).*\n\s*)?[{\[]")
_NUMBER = re.compile(r"([0-9]{1,6})(?:[.,]0+)?")

_Entry = tuple[str, Mapping[str, object]]  # where it stands, and its values by column


class Subset(BaseModel, frozen=True):
    """The part of a release that an evaluation asks; by default, every row.

    The file of replies names it, so that `score` does not count the other rows as missing.
    """

    tasks: tuple[str, ...] = ()  # also sub-dimensions and axes
    sample: int | None = Field(None, ge=1)  # questions, each with its twins
    seed: int = 0

    @field_validator("tasks")
    @classmethod
    def _in_one_spelling(cls, tasks: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(sorted({name.strip().lower() for each in tasks for name in each.split(",")}))


class _Prediction(NamedTuple):
    where: str
    question_id: str
    value: object
    options: Sequence[str]


@dataclass(frozen=True)
class Predictions:
    """The option that a model chose for each row, and the column that gave it."""

    column: str
    choices: dict[str, int | None]  # by question id; None where the reply is unreadable
    failed: frozenset[str] = frozenset()  # requests that got no reply
    texts: dict[str, str] = field(default_factory=dict)  # the replies themselves, by question id
    subsets: frozenset[Subset] = frozenset([Subset()])  # that `evaluate` asked


@dataclass(frozen=True)
class TrackReplies:
    """A model's decision tracks, by sample id: a list, an object with one, or a reply's text."""

    path: Path
    answers: dict[str, object]
    failed: frozenset[str]
    subsets: frozenset[Subset]


def read_predictions(
    path: Path, column: str | None = None, options: Mapping[str, Sequence[str]] | None = None
) -> Predictions:
    """Reads a file of predictions, in JSON, JSON lines or a table with a header.

    Args:
        column: The field that holds the reply, where that cannot be guessed.
        options: Each row's options by question id, so that a reply can name one by its text.
    """
    text, options = read_text(path, _MAX_FILE_BYTES), options or {}
    most = max(_MOST_PREDICTIONS, 2 * len(options))
    found: Iterator[_Entry] = (
        _json_entries(text, path, options, most)
        if _JSON_OPENING.match(text)
        else table_entries(text, path, is_header=_id_column, example="question_id,prediction")
    )
    if len(entries := list(islice(found, most + 1))) > most:
        raise _too_many(path, most)
    if not entries:
        raise InputError(f"{path}: holds no predictions.")
    columns = list(dict.fromkeys(name for _, values in entries for name in values))
    id_column = _id_column(columns)
    if id_column is None:
        raise InputError(f"{path}: has no question_id field. Give each prediction one.")
    reply_column = _reply_column([name for name in columns if name != id_column], column, path)
    replies, failed = [], set()
    for where, values in entries:
        question_id = _id_in(values, id_column, where)
        if (reply := values.get(reply_column)) in (None, "") and values.get("error"):
            failed.add(question_id)
        else:
            replies.append(_Prediction(where, question_id, reply, options.get(question_id, ())))
    if are_indexes := _are_indexes(replies):
        _refuse_counting_from_one(replies, path)
    choices: dict[str, int | None] = {}
    for where, question_id, reply, own in replies:
        choice = parse_reply(reply, own, are_indexes)
        if choices.setdefault(question_id, choice) != choice:
            raise InputError(f"{where}: {question_id} has two different predictions. Keep one.")
    return Predictions(
        column=_printable(reply_column),
        choices=choices,
        failed=frozenset(failed - choices.keys()),
        texts={each.question_id: each.value for each in replies if isinstance(each.value, str)},
        subsets=frozenset(_subset_in(values, where) for where, values in entries),
    )


def _too_many(path: Path, most: int) -> InputError:
    return InputError(f"{path}: holds over {most:,} predictions. Keep one for each row.")


def _id_in(values: Mapping[str, object], id_column: str, where: str) -> str:
    if not (name := _printable(clean_cell(str(values.get(id_column) or "")))):
        raise InputError(f"{where}: has no {id_column}. Give each prediction one.")
    return name


def _printable(text: str) -> str:
    """Escapes a lone surrogate, which JSON can spell but no terminal or file takes."""
    return text.encode(errors="backslashreplace").decode()


def _are_indexes(replies: Sequence[_Prediction]) -> bool:
    """Whether the file's bare numbers are indexes. Rows whose options are no counts show it."""
    if telling := [reply for reply in replies if not _are_counts(reply.options)]:
        return sum(_number(reply.value) is not None for reply in telling) * 2 > len(telling)
    numbers = [(n, reply.options) for reply in replies if (n := _number(reply.value)) is not None]
    are_options = all(str(number) in options for number, options in numbers)
    could_be_indexes = all(number < len(options) for number, options in numbers)
    return len(numbers) * 2 > len(replies) and (could_be_indexes or not are_options)


def _are_counts(options: Sequence[str]) -> bool:
    return any(option.isdigit() for option in options)


def _number(reply: object) -> int | None:
    is_plain = isinstance(reply, str | int | float)
    return int(found[1]) if is_plain and (found := _NUMBER.fullmatch(str(reply).strip())) else None


def _refuse_counting_from_one(replies: Sequence[_Prediction], path: Path) -> None:
    numbers = {_number(reply.value) for reply in replies}
    most = max(len(reply.options or LETTERS) for reply in replies)
    if most in numbers and 0 not in numbers:
        raise InputError(
            f"{path}: the indexes seem to count from 1. Use 0 to {most - 1}, or letters."
        )


def _subset_in(values: Mapping[str, object], where: str) -> Subset:
    run = values.get("run")
    try:
        return Subset.model_validate(run.get("subset", {}) if isinstance(run, dict) else {})
    except ValidationError as error:
        raise InputError(f"{where}: its run.subset is not as `evaluate` wrote it.") from error


def read_track_replies(path: Path, column: str | None, ids: Collection[str]) -> TrackReplies | None:
    """Reads a file of decision tracks for the samples `ids`. None if it holds chosen options.

    `column` names the field that holds the reply, where that cannot be guessed.
    """
    text = read_text(path, _MAX_FILE_BYTES)
    most = max(_MOST_PREDICTIONS, _OBJECTS_A_RECORDING * len(ids))
    entries = list(_json_entries(text, path, ids, most)) if _JSON_OPENING.match(text) else []
    if not any(_holds_tracks(values) for _, values in entries):
        return None
    columns = list(dict.fromkeys(name for _, values in entries for name in values))
    id_column = "sample_id" if "sample_id" in columns else _id_column(columns) or "sample_id"
    wanted = column or (TRACKS if TRACKS in columns else None)
    reply_column = _reply_column([name for name in columns if name != id_column], wanted, path)
    answers, failed = dict[str, object](), set()
    for where, values in entries:
        name, reply = _id_in(values, id_column, where), values.get(reply_column)
        if reply in (None, "") and values.get("error"):
            failed.add(name)
        elif answers.setdefault(name, reply) != reply:
            raise InputError(f"{where}: {name} has two different predictions. Keep one.")
    subsets = frozenset(_subset_in(values, where) for where, values in entries)
    return TrackReplies(
        path=path, answers=answers, failed=frozenset(failed - answers.keys()), subsets=subsets
    )


def _holds_tracks(values: Mapping[str, object]) -> bool:
    if isinstance(run := values.get("run"), dict):
        return run.get("prompt") == TRACKS
    return TRACKS in values or any(
        TRACKS in value if isinstance(value, dict) else f'"{TRACKS}"' in str(value)
        for value in values.values()
    )


def parse_reply(reply: object, options: Sequence[str] = (), are_indexes: bool = True) -> int | None:
    """The index of the one option that a reply names.

    Where the options are counts, a bare number is a count unless the file's replies `are_indexes`.
    """
    if (number := _number(reply)) is not None and (are_indexes or not _are_counts(options)):
        return number if number < len(options or LETTERS) else None
    letter = stated_letter(reply, options)
    return ord(letter) - ord("A") if letter else None


def _id_column(columns: Collection[str]) -> str | None:
    return next((c for name in _ID_NAMES for c in columns if column_name(c) == name), None)


def _reply_column(columns: list[str], wanted: str | None, path: Path) -> str:
    """The column that holds the replies.

    It never guesses `answer` among others: that may be the gold answer, and would score 100%.
    """
    names = {column_name(wanted)} if wanted else _REPLY_NAMES
    is_obvious = len(columns) == 1 and not wanted
    found = [column for column in columns if is_obvious or column_name(column) in names]
    if len(found) > 1 and "index" in found:  # pandas' row numbers
        found.remove("index")
    if len(found) != 1:
        raise InputError(
            f"{path}: cannot tell which field holds the prediction. Name it with --column; "
            f"there are: {', '.join(columns[:12]) or 'none'}."
        )
    return found[0]


def _json_entries(text: str, path: Path, ids: Collection[str], most: int) -> Iterator[_Entry]:
    objects = count()

    def counted(value: dict[str, Any]) -> dict[str, Any]:
        """Counts objects as they are parsed, since one array can hold them all."""
        if next(objects) > _OBJECTS_A_PREDICTION * most or len(value) > most:
            raise _too_many(path, most)
        return value

    decoder, not_space = json.JSONDecoder(object_hook=counted), re.compile(r"[^\s\ufeff]")
    position, line = 0, 1
    while found := not_space.search(text, position):
        start = found.start()
        line += text.count("\n", position, start)
        try:
            value, position = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            at = error.lineno if isinstance(error, json.JSONDecodeError) else line
            raise InputError(f"{path}, line {at}: is not valid JSON. Mend or remove it.") from error
        for entry in _records(value, ids):
            if not isinstance(entry, dict):
                raise InputError(f"{path}, line {line}: each prediction must be a JSON object.")
            yield f"{path}, line {line}", entry
        line += text.count("\n", start, position)


def _records(value: Any, ids: Collection[str]) -> list[Any]:
    """One object for each prediction, from any layout of `json.dump` or `DataFrame.to_json`."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    if id_column := _id_column(value):
        return _from_columns(value) if isinstance(value[id_column], dict | list) else [value]
    if any(key in ids for key in value):
        return [{"id": key, **_fields(reply)} for key, reply in value.items()]
    match value:
        case {"columns": list(names), "data": list(rows)} if all(isinstance(r, list) for r in rows):
            return [dict(zip(map(str, names), row, strict=False)) for row in rows]
    inner = [part for part in value.values() if isinstance(part, dict)]
    if len(inner) == len(value) and all(map(_id_column, inner)):
        return [record for part in inner for record in _records(part, ids)]
    if any(key in ids for part in inner for key in part):
        return _from_columns({"id": {key: key for p in inner for key in p}, **value})
    wrapped = [part for name, part in value.items() if column_name(name) in _WRAPPER_NAMES]
    return _records(wrapped[0], ids) if len(wrapped) == 1 else [value]


def _from_columns(columns: dict[str, Any]) -> list[dict[str, Any]]:
    rows: dict[object, dict[str, Any]] = {}
    for name, cells in columns.items():
        if isinstance(cells, dict | list):
            for key, cell in cells.items() if isinstance(cells, dict) else enumerate(cells):
                rows.setdefault(key, {})[name] = cell
    return list(rows.values())


def _fields(reply: object) -> dict[str, Any]:
    return reply if isinstance(reply, dict) else {"prediction": reply}
