"""Reading a file of predictions, and finding the option that each reply names."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hearbuild.errors import InputError
from hearbuild.questions.question import LETTERS
from hearbuild.storage.files import MEBIBYTE, read_text
from hearbuild.storage.tables import clean_cell, column_name, table_entries

_MAX_FILE_BYTES = 512 * MEBIBYTE
_MAX_REPLY_CHARACTERS = 100_000

_ID_NAMES = ("questionid", "id")
_REPLY_NAMES = {
    *("prediction", "pred", "predicted", "predictedanswer", "predidx", "reply", "response"),
    *("output", "modeloutput", "modelanswer", "choice", "letter", "index"),
}
_INDEX = re.compile(r"([0-5])(?:[.,]0+)?")
_LONE_LETTER = re.compile(r"\W*(?:(?:option|voice)\W+)?([a-f])\W*", re.IGNORECASE)
# "(D) 3", "B. The second one" or a letter on a line of its own, but not "A woman says it".
_LEADING_LETTER = re.compile(r"^[^\w\n]{0,3}([A-F])(?:[).:*]+(?:\s|$)|[ \t]*$)", re.MULTILINE)
# "A" is also a word, so before another word it counts only where an article could not stand.
_AS_ARTICLE = r"[ \t]+(?!(?:because|since|as|and|but|for|which|is|was|given|based|due)\b)[a-z]"
_STATED_LETTER = re.compile(
    r"""(?i:\\boxed\{(?:\\text\w*\{)?|\banswer\b(?:\s+is)?|\b(?:option|choice)\s+is)"""
    r"""[\s"'*:=>(\[]{0,12}(?i:(?:option|voice)\s\(?)?"""
    rf"""\b(?:([B-F])\b|(A)\b(?!{_AS_ARTICLE})|([a-f])(?=["')\]<}}]|\W*$))"""
)
_SECOND_LETTER = re.compile(r"""["')\]]?\s*(?:,|/|or\b|and\b)\s*["'(]?[A-F]\b(?!\s+[a-z])""")

_Entry = tuple[str, Mapping[str, object]]  # where it stands, and its values by column


@dataclass(frozen=True)
class Predictions:
    """The option that a model chose for each row, and the column that gave it."""

    column: str
    choices: dict[str, int | None]  # by question id; None where the reply is unreadable


def read_predictions(
    path: Path, column: str | None = None, options: Mapping[str, Sequence[str]] | None = None
) -> Predictions:
    """`options`, by question id, are for rows whose options a reply may also name in words."""
    text = read_text(path, _MAX_FILE_BYTES)
    is_json = text.lstrip().startswith(("{", "["))
    entries: list[_Entry] = list(
        _json_entries(text, path)
        if is_json
        else table_entries(text, path, _id_column, "question_id,prediction")
    )
    most = max(map(len, options.values())) if options else len(LETTERS)
    if not entries:
        raise InputError(f"{path}: holds no predictions.")
    columns = list(dict.fromkeys(name for _, values in entries for name in values))
    id_column = _id_column(columns)
    if id_column is None:
        raise InputError(f"{path}: has no question_id field. Give each prediction one.")
    reply_column = _reply_column([name for name in columns if name != id_column], column, path)
    choices: dict[str, int | None] = {}
    for where, values in entries:
        question_id = clean_cell(str(values.get(id_column) or ""))
        if not question_id:
            raise InputError(f"{where}: has no {id_column}. Give each prediction one.")
        reply, own = values.get(reply_column), (options or {}).get(question_id)
        choice = option_named(reply, own) if own else parse_reply(reply, most)
        if choices.setdefault(question_id, choice) != choice:
            raise InputError(f"{where}: {question_id} has two different predictions. Keep one.")
    _refuse_counting_from_one([values.get(reply_column) for _, values in entries], most, path)
    return Predictions(reply_column, choices)


def _id_column(columns: Collection[str]) -> str | None:
    return next((c for name in _ID_NAMES for c in columns if column_name(c) == name), None)


def _reply_column(columns: list[str], wanted: str | None, path: Path) -> str:
    """Never guesses `answer` among others: that may be the gold answer, and would score 100%."""
    names = {column_name(wanted)} if wanted else _REPLY_NAMES
    is_obvious = len(columns) == 1 and not wanted
    found = [column for column in columns if is_obvious or column_name(column) in names]
    if len(found) != 1:
        raise InputError(
            f"{path}: cannot tell which field holds the prediction. Name it with --column; "
            f"there are: {', '.join(columns[:12]) or 'none'}."
        )
    return found[0]


def _refuse_counting_from_one(replies: list[object], most: int, path: Path) -> None:
    numbers = {str(reply).strip().removesuffix(".0") for reply in replies}
    if str(most) in numbers and "0" not in numbers and not numbers & set("ABCDEF"):
        raise InputError(
            f"{path}: the indexes seem to count from 1. Use 0 to {most - 1}, or letters."
        )


def _json_entries(text: str, path: Path) -> Iterator[_Entry]:
    decoder, not_space = json.JSONDecoder(), re.compile(r"[^\s\ufeff]")
    position, line = 0, 1
    while found := not_space.search(text, position):
        start = found.start()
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


def parse_reply(reply: object, options: int = len(LETTERS)) -> int | None:
    """None if the reply names no option, or more than one."""
    index = _index(reply)
    return index if index is not None and index < options else None


def option_named(reply: object, options: Sequence[str]) -> int | None:
    """For a task that asks for no output format: by its letter, or else in its own words."""
    if isinstance(reply, dict) and len(stated := _stated(reply)) == 1:
        reply = stated[0] if isinstance(stated[0], str) else None
    if not isinstance(reply, str):
        return parse_reply(reply, len(options))
    said, texts = _words(reply[-_MAX_REPLY_CHARACTERS:]), list(map(_words, options))
    if said in texts and not _INDEX.fullmatch(reply.strip()) and len(said.strip()) > 1:
        return texts.index(said)
    if (index := _index(reply)) is not None:
        return index if index < len(options) else None
    found = [text for text in texts if text in said]
    # "Green tea" does not also name "Tea".
    named = [t for t in found if t in _without(said, [o for o in found if o != t and t in o])]
    return texts.index(named[0]) if len(named) == 1 else None


def _stated(reply: dict[object, object]) -> list[object]:
    return [value for key, value in reply.items() if str(key).strip().lower() == "answer"]


def _words(text: str) -> str:
    words = re.findall(r"\w+", text.casefold())
    has_article = len(words) > 1 and words[0] in ("a", "an", "the")
    return f" {' '.join(words[has_article:])} "


def _without(text: str, phrases: Sequence[str]) -> str:
    for phrase in phrases:
        text = text.replace(phrase, " ")
    return text


def _index(reply: object) -> int | None:
    if isinstance(reply, dict):
        stated = _stated(reply)
        # A number here could be the count that was asked for, so only a letter will do.
        return _letter(stated[0]) if len(stated) == 1 and isinstance(stated[0], str) else None
    if isinstance(reply, bool) or not isinstance(reply, str | int | float):
        return None
    text = str(reply).strip()
    return int(index[1]) if (index := _INDEX.fullmatch(text)) else _letter(text)


def _letter(text: str) -> int | None:
    text = text.strip()[-_MAX_REPLY_CHARACTERS:]
    matches = list(_STATED_LETTER.finditer(text))
    if not matches and _LEADING_LETTER.match(text):
        matches = list(_LEADING_LETTER.finditer(text))
    if not matches and len(text) < 200 and (match := _LONE_LETTER.fullmatch(text)):
        matches = [match]
    letters = {match[match.lastindex or 0].upper() for match in matches}
    ends = (match.end(match.lastindex or 0) for match in matches)
    if len(letters) != 1 or any(_SECOND_LETTER.match(text, end) for end in ends):
        return None
    return ord(letters.pop()) - ord("A")
