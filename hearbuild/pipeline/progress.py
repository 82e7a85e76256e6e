"""Progress and time left, on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

_PACE_SECONDS = 3
_FIRST_LOG_SECONDS = 10
_LOG_EVERY_SECONDS = 30

Watcher = Callable[[str, float, str], None]
"""Takes a stage's name, the share of it that is done, and a few words on it."""


class Stage:
    """A bar on a terminal; in a log, a line now and then."""

    def __init__(self, name: str, bar: Progress, watcher: Watcher) -> None:
        self._watcher = watcher
        self.status = ""
        self._name = name
        self._bar = bar
        self._task = bar.add_task(name, total=None, status="")
        self._first: tuple[float, float] | None = None
        self._started = time.monotonic()
        self._logged = self._started - _LOG_EVERY_SECONDS + _FIRST_LOG_SECONDS

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def update(self, done: float, total: float, status: str) -> None:
        now, self.status = time.monotonic(), status
        # The pace counts from the first report, since reading or loading comes before it.
        since, done_then = self._first = self._first or (now, done)
        if done_then < done < total and now - since >= _PACE_SECONDS:
            left = timedelta(seconds=round((now - since) * (total - done) / (done - done_then)))
            status = f"{status}, about {left} left"
        self._bar.update(self._task, completed=done, total=total, status=status)
        self._watcher(self._name, done / (total + 1e-9), status)
        if self._bar.disable and time.monotonic() - self._logged >= _LOG_EVERY_SECONDS:
            self._logged = time.monotonic()
            self._bar.console.out(f"{self._name}: {status}", highlight=False)


class Stages:
    def __init__(self, watcher: Watcher | None = None) -> None:
        self._watcher = watcher or (lambda *_: None)
        self.seconds: dict[str, float] = {}

    @contextmanager
    def __call__(self, name: str) -> Iterator[Stage]:
        console = Console(stderr=True)
        with Progress(
            TextColumn("{task.description:<9}"),
            BarColumn(bar_width=20),
            TimeElapsedColumn(),
            TextColumn("{task.fields[status]}", markup=False),
            console=console,
            disable=not console.is_terminal,
        ) as bar:
            stage = Stage(name, bar, self._watcher)
            self._watcher(name, 0, "")
            yield stage
            bar.update(bar.task_ids[0], completed=1, total=1)
        self._watcher(name, 1, stage.status)
        self.seconds[name.lower()] = round(stage.seconds, 1)
