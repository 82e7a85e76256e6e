"""Putting the rows of a release to a model, and scoring its replies.

Each reply is saved as it comes, so that a killed run resumes and repeats no finished request. See
docs/evaluate-and-train.md.
"""

import json
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TextIO

import filelock

from hearbuild.audio.io import RATE, Samples
from hearbuild.errors import HearbuildError, InputError
from hearbuild.evaluation.asking import (
    Function,
    FunctionModel,
    Options,
    PromptTemplate,
    RequestFailedError,
    Respondent,
    with_transcript,
)
from hearbuild.evaluation.scoring import Score, rows_in, score_at
from hearbuild.evaluation.tracks import TrackScore
from hearbuild.parallel import in_background
from hearbuild.release.reading import Release, ReleaseRow, askable_rows
from hearbuild.storage.files import MEBIBYTE, JsonLine, read_text, write_bytes
from hearbuild.storage.hashing import digest
from hearbuild.synthesis.scheduler import Report

_MAX_BYTES = 512 * MEBIBYTE
_LINE_START = '{"id": '  # by which a last line that a kill cut short is known as ours
_NAME_ANOTHER = "Name another --out, or delete the file."


# Failures in a row that stop a run. A model that has replied may only dislike one long clip.
_MOST_FAILURES_AT_FIRST, _MOST_FAILURES = 10, 100
_HEARS_ALL = "hears_past_30_s"
_HEARS_LITTLE = (
    "The server seems to hear only the first 30 s of its audio, and a row's reference voices "
    "come last. Look for such a limit in the model and the server before you trust the score."
)


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` returns. Its score counts the replies of earlier runs too."""

    predictions: Path
    score: Score | TrackScore = field(repr=False)
    asked: int  # rows, in this run
    failed: dict[str, str]  # the error, by question id
    notes: list[str]


def open_model(model: str | Function, name: str | None, flags: Mapping[str, object]) -> Respondent:
    """The model to evaluate: a server's by its name, or a function, which `name` may name.

    `flags` are the fields of `Options`. Every check that needs no release and no connection is made
    here.
    """
    options = Options.of(flags)
    if callable(model) != (options.base_url is None):
        raise InputError("Give a model's name with `base_url`, or a function without it.")
    if options.subset.seed and not options.subset.sample:
        raise InputError("--seed: only draws the --sample. A server's seed goes in --extra-body.")
    if callable(model):
        return FunctionModel(model, name, options)
    from hearbuild.evaluation.chat_server import ServerModel  # openai takes a second to load

    return ServerModel(model, options)


def evaluate_release(
    release: Release, model: Respondent, prompt: PromptTemplate, out: Path, report: Report
) -> Evaluation:
    """Asks the model each row, saves the replies in `out`, and scores them.

    Rows that `out` already has replies to are not asked again.
    """
    if (out := out.resolve()).is_relative_to(release.folder.resolve()) and release.has_manifest:
        raise InputError(f"--out {out}: is inside the release. Name a file outside it.")
    prompt = prompt.for_release(release)
    released, subset = askable_rows(release), model.options.subset
    rows = {row.question_id: row for row in rows_in(subset, released)}
    run = {"release": _fingerprint(release, released), **model.settings, **prompt.settings}
    if named := subset.model_dump(mode="json", exclude_defaults=True):
        run["subset"] = named
    with _open_reply_file(out, run, list(rows)) as saved:
        # Failures come last, oldest first, so that rows which always fail hold up no others.
        new = [name for name in rows if not (name in saved.replies or name in saved.failures)]
        waiting = [rows[name] for name in (*new, *saved.failures)]
        progress = partial(_report, report, saved, len(rows))
        _Requests(model, prompt, saved, progress).send(waiting)
    failed = {name: line["error"] for name, line in saved.failures.items()}
    score = score_at(release.folder, out, column="prediction")
    return Evaluation(
        predictions=out,
        score=score,
        asked=len(waiting),
        failed=failed,
        notes=_notes(saved, earlier=len(rows) - len(waiting)),
    )


def _fingerprint(release: Release, rows: Sequence[ReleaseRow]) -> str:
    """Tells one release from another. Two may share their ids, but their FLAC differs in size."""
    sizes = [file.stat().st_size for file in release.shards]
    return digest(sizes, [(row.question_id, row.question, row.options) for row in rows], length=12)


class _ReplyFile:
    """The file of predictions while it is written, with one line for each id.

    `run` is what every reply in the file must share: the model, the input and the release.
    """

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
        """Saves a reply or a failure, from any thread.

        One that comes after an interrupt has closed the file is lost.
        """
        line = {"id": question_id, **fields, "run": self._run}
        with self._lock:
            if self._file:
                self._file.write(_as_text(line))
                self._file.flush()
                self.failures.pop(question_id, None)
                (self.failures if line.get("error") else self.replies)[question_id] = line

    @contextmanager
    def appending(self, path: Path, ids: Sequence[str]) -> Iterator[None]:
        """Opens the file for `add`, and puts its lines in the order of `ids` at the end.

        Old failures are left out meanwhile, so that even a killed run has no id twice.
        """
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


def _report(report: Report, saved: _ReplyFile, total: int, failures: int) -> None:
    done = len(saved.replies)
    report(done + failures, total, f"{done:,} of {total:,} rows, {failures:,} failed")


def _notes(saved: _ReplyFile, earlier: int) -> list[str]:
    notes, replies = [], saved.replies.values()
    if earlier:
        notes.append(f"{earlier:,} replies are from an earlier run.")
    if cut := sum(line.get("finish_reason") == "length" for line in replies):
        notes.append(f"{cut:,} replies were cut off by --max-tokens or the model's context.")
    if any(line.get(_HEARS_ALL) is False for line in replies):
        notes.append(_HEARS_LITTLE)
    return notes


def _as_text(line: JsonLine) -> str:
    """A line of the file, in ASCII: a reply may hold a lone surrogate, which UTF-8 cannot."""
    return json.dumps(line) + "\n"


def _write(path: Path, lines: Sequence[JsonLine]) -> None:
    write_bytes(path, "".join(map(_as_text, lines)).encode())


@contextmanager
def _open_reply_file(path: Path, run: JsonLine, ids: Sequence[str]) -> Iterator[_ReplyFile]:
    """Locks and opens the file of replies. It is refused, unchanged, if it is another run's."""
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
        saved = _ReplyFile(_read(path, run, set(ids)), run)
        with saved.appending(path, ids):
            yield saved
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
    for key in run | earlier:
        if (was := earlier.get(key)) == (now := run.get(key)):
            continue
        if key == "release":
            raise InputError(
                f"{path}: holds replies to another release, or to this one before it changed. "
                f"{_NAME_ANOTHER}"
            )
        raise InputError(
            f"{path}: holds replies whose {key} is {_shown(was)}, and this run's is "
            f"{_shown(now)}. {_NAME_ANOTHER}"
        )


def _shown(setting: object) -> str:
    return "the default" if setting is None else repr(setting)


class _Requests:
    """One run's requests. Only the rows in flight have their audio in memory.

    They are threads, so a notebook's event loop is no obstacle, and an interrupt waits for none.
    """

    def __init__(
        self,
        model: Respondent,
        prompt: PromptTemplate,
        saved: _ReplyFile,
        report: Callable[[int], None],
    ) -> None:
        self._model, self._prompt, self._saved, self._report = model, prompt, saved, report
        self._flying: set[Future[RequestFailedError | None]] = set()
        self._failures = self._in_a_row = 0
        self._last_failure: RequestFailedError | None = None
        # The probe's result is stored with the replies, so that one file has one probe.
        probed = (line for line in saved.replies.values() if _HEARS_ALL in line)
        self._probe = next(({_HEARS_ALL: line[_HEARS_ALL]} for line in probed), {})

    def send(self, rows: Sequence[ReleaseRow]) -> None:
        concurrency = self._model.options.concurrency
        self._report(0)
        try:
            for row in rows:
                ask = self._request(row)
                if concurrency == 1:  # A function may need the caller's thread.
                    self._count(ask())
                else:
                    self._flying.add(in_background(ask))
                    self._wait_until_fewer_than(concurrency)
                limit = _MOST_FAILURES if self._saved.replies else _MOST_FAILURES_AT_FIRST
                if self._in_a_row >= limit:
                    raise self._stopped()
            self._wait_until_fewer_than(1)
        except Exception:
            wait(self._flying)  # Their replies are paid for.
            raise
        if not self._saved.replies:
            raise self._stopped()

    def _request(self, row: ReleaseRow) -> Callable[[], RequestFailedError | None]:
        if self._model.options.input == "transcript":
            return partial(self._ask, row.question_id, with_transcript(row, self._prompt), None)
        audio = row.audio
        if len(audio) > 30 * RATE and not self._probe:
            self._probe = {_HEARS_ALL: self._model.hears_past_30_s()}
            if self._probe[_HEARS_ALL] is False:
                print(f"Warning: {_HEARS_LITTLE}", file=sys.stderr)
        return partial(self._ask, row.question_id, self._prompt.text(row), audio)

    def _ask(self, question_id: str, text: str, audio: Samples | None) -> RequestFailedError | None:
        try:
            reply = self._model.reply(text, audio)
        except RequestFailedError as failure:
            self._saved.add(question_id, prediction=None, error=str(failure))
            return failure
        details = {"finish_reason": reply.finish_reason, "prompt_tokens": reply.prompt_tokens}
        self._saved.add(question_id, prediction=reply.text, **details, **self._probe)
        return None

    def _wait_until_fewer_than(self, most: int) -> None:
        while len(self._flying) >= most:
            done, self._flying = wait(self._flying, return_when=FIRST_COMPLETED)
            for request in done:
                self._count(request.result())

    def _count(self, failure: RequestFailedError | None) -> None:
        self._failures += bool(failure)
        self._in_a_row = self._in_a_row + 1 if failure else 0
        self._last_failure = failure
        self._report(self._failures)

    def _stopped(self) -> HearbuildError:
        error = HearbuildError(
            f"{self._in_a_row} requests in a row failed, the last with: {self._last_failure}. "
            "Once that is fixed, the same command resumes."
        )
        error.__cause__ = self._last_failure and self._last_failure.__cause__
        return error
