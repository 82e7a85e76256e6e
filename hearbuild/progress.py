"""Progress and time left, on standard error: a bar on a terminal, a line now and then in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

# The time left is estimated only once work has gone on for this long.
_PACE_SECONDS = 3
# A stage that is quicker than this writes nothing to a log.
_FIRST_LOG_SECONDS = 10
_LOG_EVERY_SECONDS = 30

Watcher = Callable[[str, float, str], None]
"""Takes a stage's name, the share of it that is done, and a few words on it."""


class Stages:
    """Shows the progress of a command's stages, and keeps the `seconds` that each took.

    In `with stages("Packing") as report:`, call `report(done, total, words)` as the work goes on.
    """

    def __init__(self, watcher: Watcher | None = None) -> None:
        self._watcher = watcher or (lambda *_: None)
        self.seconds: dict[str, float] = {}

    @contextmanager
    def __call__(self, name: str) -> Iterator[Callable[[float, float, str], None]]:
        console, started = Console(stderr=True), time.monotonic()
        log_at, last_words = started + _FIRST_LOG_SECONDS, ""
        first: tuple[float, float] | None = None

        def report(done: float, total: float, status: str) -> None:
            nonlocal first, log_at, last_words
            now, last_words = time.monotonic(), status
            # The pace counts from the first work done, since reading or loading comes before it.
            since, done_then = first or (now, done)
            first = (since, done_then) if done else None
            if done_then < done < total and now - since >= _PACE_SECONDS:
                left = timedelta(seconds=round((now - since) * (total - done) / (done - done_then)))
                status = f"{status}, about {left} left"
            bar.update(task, completed=done, total=total, status=status)
            self._watcher(name, done / (total + 1e-9), status)
            if bar.disable and now >= log_at:
                log_at = now + _LOG_EVERY_SECONDS
                console.out(f"{name}: {status}", highlight=False)

        columns = (TextColumn("{task.description:<9}"), BarColumn(20), TimeElapsedColumn())
        words = TextColumn("{task.fields[status]}", markup=False)
        with Progress(*columns, words, console=console, disable=not console.is_terminal) as bar:
            task = bar.add_task(name, total=None, status="")
            self._watcher(name, 0, "")
            yield report
            bar.update(task, completed=1, total=1)
        self._watcher(name, 1, last_words)
        self.seconds[name.lower()] = round(time.monotonic() - started, 1)
