"""Sharing work that needs no model among cores: by forks of this process, or by threads."""

import atexit
import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import islice
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from hearbuild.errors import BuildError

Job = TypeVar("Job")
Result = TypeVar("Result")

# Unless more are asked for: beyond this, the caller's own part of the work is most of the time.
_MOST_UNASKED = 8
# For each fork, so that none waits and few results are held.
_BATCHES_AHEAD = 3

_work: Callable[[Any], Any]  # set in a fork only


def usable_cores() -> int:
    """The number of cores that this process may run on."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores or 1


def fork_count(asked: int | None, shares: int) -> int:
    """How many forks to give `forked_map`, where 1 means that this process does the work.

    Args:
        asked: The user's choice, or None for one a core.
        shares: The most forks that the work is worth.
    """
    # macOS's own libraries crash in a fork, and a daemon may have no children.
    if sys.platform != "linux" or multiprocessing.current_process().daemon:
        return 1
    return max(1, min(asked or min(usable_cores(), _MOST_UNASKED), shares))


def forked_map(
    work: Callable[[Job], Result], jobs: Iterable[Job], forks: int, batch: int = 1
) -> Iterator[Result]:
    """As `map`, in `forks` forks of this process, which take `batch` jobs at a time.

    A fork sees all that this process holds, but what it changes there is lost. Jobs and results are
    pickled, and jobs are drawn a few batches ahead of the results.
    """
    if forks == 1:
        yield from map(work, jobs)
        return
    waiting = iter(jobs)
    batches = iter(lambda: list(islice(waiting, batch)), [])
    pool = ProcessPoolExecutor(
        max_workers=forks,
        mp_context=multiprocessing.get_context("fork"),
        initializer=_start_fork,
        initargs=(work,),
    )
    try:
        for results in _in_order(pool, _run_batch, batches, _BATCHES_AHEAD * forks):
            yield from results
    except BrokenProcessPool as error:
        raise BuildError(
            "A process died, most often for lack of memory. Run the same command with --workers 1 "
            "if it has that flag, or else with more free memory."
        ) from error


def threaded_map(
    work: Callable[[Job], Result], jobs: Iterable[Job], threads: int
) -> Iterator[Result]:
    """As `map`, on threads. It suits work that is mostly in libraries that release the GIL."""
    if (threads := min(threads, usable_cores(), _MOST_UNASKED)) <= 1:
        return map(work, jobs)
    return _in_order(ThreadPoolExecutor(threads), work, jobs, threads + 1)


def in_background(work: Callable[[], Result]) -> Future[Result]:
    """Starts `work` on a thread that, unlike an executor's, does not hold up the process's end."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def start_as_child(should_stop: Callable[[], bool] = lambda: False) -> None:
    """Makes this worker end with its parent, once `should_stop()`, or quietly on a signal."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            while parent.is_alive() and not should_stop():
                parent.join(0.5)
            os._exit(1)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    threading.Thread(target=watch, daemon=True).start()


def end_quickly() -> None:
    """Spares this process a last search for garbage, which takes 2 s once torch is imported."""
    atexit.register(gc.freeze)


def _in_order(
    pool: Executor, work: Callable[[Job], Result], jobs: Iterable[Job], ahead: int
) -> Iterator[Result]:
    """Yields results in order, with at most `ahead` jobs under way.

    `Executor.map` would draw every job at once, and hold every result.
    """
    running: deque[Future[Result]] = deque()
    try:
        for job in jobs:
            running.append(pool.submit(work, job))
            if len(running) == ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _start_fork(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    gc.freeze()  # A collection would finalise the parent's garbage, such as a temporary folder.
    threadpool_limits(1)
    # The parent's streams may be a progress bar's, whose lock another thread held.
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
    start_as_child()


def _run_batch(jobs: list[Any]) -> list[Any]:
    return list(map(_work, jobs))
