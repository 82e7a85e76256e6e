"""The file of predictions while it is written: one line for each id, kept through a kill."""

import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import filelock

from hearbuild.errors import InputError
from hearbuild.storage.files import MEBIBYTE, JsonLine, read_text, write_bytes

_MAX_BYTES = 512 * MEBIBYTE
_LINE_START = '{"id": '
_NAME_ANOTHER = "Name another --out, or delete the file."


class ReplyFile:
    """`run` is what every reply in the file must share: the model, the input and the release."""

    def __init__(self, lines: Sequence[JsonLine], run: JsonLine) -> None:
        self._run, self._lock = run, threading.Lock()
        self.replies = {line["id"]: line for line in lines if not line.get("error")}
        # Oldest first. Another run's failures, as with a mistyped model, are forgotten.
        self.failures = {
            line["id"]: line
            for line in lines
            if line["run"] == run and line["id"] not in self.replies
        }
        self._file: TextIO | None = None

    def add(self, question_id: str, **fields: object) -> None:
        """From any thread. A reply that comes after an interrupt has closed the file is lost."""
        line = {"id": question_id, **fields, "run": self._run}
        with self._lock:
            if self._file:
                self._file.write(_as_text(line))
                self._file.flush()
                self.failures.pop(question_id, None)
                (self.failures if line.get("error") else self.replies)[question_id] = line

    @contextmanager
    def appending(self, path: Path, ids: Sequence[str]) -> Iterator[None]:
        """Old failures are left out meanwhile, so that even a killed run has no id twice."""
        _write(path, list(self.replies.values()))
        try:
            with path.open("a", encoding="ascii", newline="\n") as self._file:
                try:
                    yield
                finally:
                    with self._lock:
                        self._file = None
        finally:
            replies = [self.replies[name] for name in ids if name in self.replies]
            if lines := [*replies, *self.failures.values()]:
                _write(path, lines)
            else:
                path.unlink(missing_ok=True)


@contextmanager
def open_journal(path: Path, run: JsonLine, ids: Sequence[str]) -> Iterator[ReplyFile]:
    """Leaves the file as it is unless it is an earlier part of this same run."""
    if path.exists() and not path.is_file():
        raise InputError(f"--out {path}: is not a file. Name one, such as predictions.jsonl.")
    lock = filelock.FileLock(path.with_name(f".{path.name}.lock"), blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout as error:
        raise InputError(f"{path}: another evaluation is writing it. Wait for that.") from error
    except OSError as error:
        raise InputError(f"--out {path}: cannot be written ({error.strerror}).") from error
    try:
        journal = ReplyFile(_read(path, run, set(ids)), run)
        with journal.appending(path, ids):
            yield journal
    finally:
        lock.release()


def _read(path: Path, run: JsonLine, ids: set[str]) -> list[JsonLine]:
    texts = read_text(path, _MAX_BYTES).split("\n") if path.exists() else []
    lines = []
    for number, text in enumerate(texts, start=1):
        try:
            line = json.loads(text)
        except (ValueError, RecursionError):
            is_torn = number == len(texts) and _LINE_START.startswith(text[: len(_LINE_START)])
            if is_torn or not text.strip():
                continue
            line = None
        if not _is_ours(line):
            raise InputError(
                f"{path}, line {number}: is damaged, or was not written by `evaluate`. Remove "
                "the line, or name another --out."
            )
        if not line.get("error"):
            _check_same_run(path, line["run"], run)
            if line["id"] not in ids:
                raise InputError(f"{path}, line {number}: its id is not in the release. Remove it.")
        lines.append(line)
    return [line for line in lines if line["id"] in ids]


def _is_ours(line: object) -> bool:
    kinds = {"id": str, "run": dict}
    return (
        isinstance(line, dict)
        and all(isinstance(line.get(field), kind) for field, kind in kinds.items())
        and isinstance(line.get("error") or line.get("prediction"), str)
    )


def _check_same_run(path: Path, earlier: JsonLine, run: JsonLine) -> None:
    for field in run | earlier:
        if (was := earlier.get(field)) == (now := run.get(field)):
            continue
        if field == "release":
            raise InputError(
                f"{path}: holds replies to another release, or to this one before it changed. "
                f"{_NAME_ANOTHER}"
            )
        raise InputError(
            f"{path}: holds replies whose {field} is {_shown(was)}, and this run's is "
            f"{_shown(now)}. {_NAME_ANOTHER}"
        )


def _shown(setting: object) -> str:
    return "the default" if setting is None else repr(setting)


def _write(path: Path, lines: Sequence[JsonLine]) -> None:
    write_bytes(path, "".join(map(_as_text, lines)).encode())


def _as_text(line: JsonLine) -> str:
    """In ASCII, since a reply may hold a lone surrogate, which UTF-8 cannot."""
    return json.dumps(line) + "\n"
