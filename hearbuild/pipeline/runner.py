"""Running jobs as Prefect tasks in local worker processes."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from multiprocessing.sharedctypes import Synchronized
from queue import SimpleQueue
from typing import Any

import psutil
from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.context import SettingsContext, get_settings_context
from prefect.task_runners import ProcessPoolTaskRunner
from prefect.utilities.annotations import quote

from hearbuild.errors import BuildError
from hearbuild.models.registry import ModelChoice, gpu_count, use_gpu
from hearbuild.pipeline.jobs import Job, Result

_BYTES_A_WORKER = 2e9
# Weights are stored in half precision, and loading holds two copies for a moment.
_MEMORY_PER_STORED_BYTE = 2


def _default_workers(models: ModelChoice) -> int:
    if models.device == "cuda":
        return gpu_count()
    files = (*models.engine.files, *models.verifier.files, *models.transcriber.files)
    needed = _BYTES_A_WORKER + _MEMORY_PER_STORED_BYTE * sum(f.stat().st_size for f in files)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(
        1, int(min((cores or 1) // models.threads, psutil.virtual_memory().available // needed))
    )


@dataclass(frozen=True)
class PrefectRunner:
    pool: ProcessPoolTaskRunner
    workers: int

    def map(self, work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
        # The work folder is the record of what is done, so Prefect keeps no result.
        name = work.__name__.replace("_", "-")
        task = Task(work, name=name, cache_policy=NO_CACHE, persist_result=False)
        parameter = work.__code__.co_varnames[0]
        waiting = iter(jobs)
        finished: SimpleQueue[Any] = SimpleQueue()

        def submit(count: int) -> int:
            futures = [
                self.pool.submit(task, {parameter: quote(job)}) for job in islice(waiting, count)
            ]
            for future in futures:
                future.add_done_callback(finished.put)
            return len(futures)

        try:
            # Only a few jobs are queued at a time, so that a failure stops the build soon.
            running = submit(self.workers + 1)
            while running:
                result = finished.get().result()
                running += submit(1) - 1
                yield result
        except BrokenProcessPool as error:
            raise BuildError(
                "A worker process died, most often for lack of memory. Run the same command "
                "with fewer --workers; finished takes are kept."
            ) from error


@contextmanager
def local_workers(count: int | None, models: ModelChoice) -> Iterator[PrefectRunner]:
    count = count or _default_workers(models)
    gpus = gpu_count() if models.device == "cuda" else 0
    started = multiprocessing.get_context("spawn").Value("i", 0)
    arguments = (started, gpus, models.threads)
    with ProcessPoolTaskRunner(
        count,
        subprocess_message_processor_factories=[partial(_relay_with, get_settings_context())],
        initializer=_start_worker,
        initargs=arguments,
    ) as pool:
        yield PrefectRunner(pool, count)


def _relay_with(context: SettingsContext) -> Callable[..., tuple[str, Any]]:
    """Runs in the thread that relays the workers' logs, which inherits no settings.

    Not knowing the embedded server, that thread would start another.
    """
    SettingsContext(profile=context.profile, settings=context.settings).__enter__()
    return lambda message_type, message_payload: (message_type, message_payload)


def _start_worker(started: "Synchronized[int]", gpus: int, threads: int) -> None:
    from threadpoolctl import threadpool_limits

    threadpool_limits(threads)
    with started.get_lock():
        index = started.value
        started.value += 1
    if gpus:
        use_gpu(index % gpus)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a worker without a traceback
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
