"""Sharing planning among forks of this process, which see all that it holds without a copy."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import islice
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from hearbuild.errors import BuildError

Job = TypeVar("Job")
Result = TypeVar("Result")

# What is left in the parent, a fifth of the work, would outweigh any gain from more.
_MOST_UNASKED = 8
_BATCHES_AHEAD = 3

_work: Callable[[Any], Any]  # set in a fork only


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores or 1


def fork_count(asked: int | None, shares: int) -> int:
    """`shares` is how many forks the work is worth. 1 means that this process does it."""
    # macOS's own libraries crash in a fork, and a daemon may have no children.
    if sys.platform != "linux" or multiprocessing.current_process().daemon:
        return 1
    return max(1, min(asked or min(usable_cores(), _MOST_UNASKED), shares))


def forked_map(
    work: Callable[[Job], Result], jobs: Iterable[Job], forks: int, batch: int = 1
) -> Iterator[Result]:
    """As `map`. Jobs and results are pickled, and whatever else `work` changes may be lost.

    Jobs are drawn a few batches ahead of the results. `work` may read any spill, but must add only
    to one of its own.
    """
    if forks == 1:
        yield from map(work, jobs)
        return
    waiting, running = iter(jobs), deque[Future[list[Result]]]()
    pool = ProcessPoolExecutor(forks, multiprocessing.get_context("fork"), _start, (work,))
    try:
        while True:
            while len(running) < _BATCHES_AHEAD * forks and (some := [*islice(waiting, batch)]):
                running.append(pool.submit(_run, some))
            if not running:
                return
            yield from running.popleft().result()
    except BrokenProcessPool as error:
        raise BuildError(
            "A planning process died, most often for lack of memory. Run the same command with "
            "--workers 1."
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _start(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    gc.freeze()  # A collection would copy the parent's pages, and finalise its files.
    threadpool_limits(1)
    # The parent's streams may be a progress bar's, whose lock another thread held.
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
    start_as_child()


def _run(jobs: list[Any]) -> list[Any]:
    return list(map(_work, jobs))


def start_as_child(should_stop: Callable[[], bool] = bool) -> None:
    """Make this worker end with its parent, and on a signal without a traceback."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            while parent.is_alive() and not should_stop():
                parent.join(0.5)
            os._exit(1)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    threading.Thread(target=watch, daemon=True).start()
