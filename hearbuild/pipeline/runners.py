"""Workers as processes of this machine, and the few parts that `dask_runner.py` shares."""

import importlib
import logging
import multiprocessing
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from multiprocessing.sharedctypes import Synchronized
from queue import SimpleQueue
from typing import Any, Generic

import psutil
from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.context import SettingsContext, get_settings_context
from prefect.task_runners import ProcessPoolTaskRunner
from threadpoolctl import threadpool_limits

from hearbuild.errors import BuildError
from hearbuild.models.registry import ModelChoice
from hearbuild.models.runtime import Gpu, slow_on_cpu, suits_cpu, usable_gpus, use_gpu
from hearbuild.parallel import end_quickly, start_as_child, usable_cores
from hearbuild.settings import Settings
from hearbuild.storage.files import MEBIBYTE
from hearbuild.synthesis.scheduler import Job, JobResult, Workers

_BYTES_A_WORKER = 2e9  # besides its models' weights
# Weights are stored in half precision, and loading holds two copies for a moment.
_MEMORY_PER_STORED_BYTE = 2


class JobCall(Generic[Job, JobResult]):
    """A function and its one argument, on their way to a worker.

    It is no dataclass or tuple, since Dask and Prefect take those apart in search of futures.
    """

    def __init__(self, work: Callable[[Job], JobResult], job: Job) -> None:
        self.work, self.job = work, job


@dataclass(frozen=True)
class _PoolRunner:
    pool: ProcessPoolTaskRunner
    workers: int

    def start(self) -> None:
        """Starts the processes now. A pool waits for a task to do so, and it takes seconds."""
        for _ in range(self.workers):
            self.pool.submit(as_task(_run, "start_worker"), {"call": JobCall(bool, None)})

    def map(self, work: Callable[[Job], JobResult], jobs: Iterable[Job]) -> Iterator[JobResult]:
        task = as_task(_run, work.__name__)
        finished: SimpleQueue[Any] = SimpleQueue()

        def submit(job: Job) -> None:
            self.pool.submit(task, {"call": JobCall(work, job)}).add_done_callback(finished.put)

        try:
            yield from a_few_at_a_time(
                jobs, submit, lambda: finished.get().result(), lambda: self.workers + 1
            )
        except BrokenProcessPool as error:
            raise BuildError(
                "A worker process died, most often for lack of memory. Run the same command "
                "with fewer --workers; finished takes are kept."
            ) from error


@contextmanager
def local_workers(settings: Settings, models: ModelChoice) -> Iterator[Workers]:
    """Starts the processes that hold the models, and others for CPU work if those are on GPUs."""
    gpus = usable_gpus() if models.device == "cuda" else []
    if not gpus and (warning := slow_on_cpu(settings.models)):
        logging.getLogger(__name__).warning(warning)
    count = worker_count(settings, models, gpus)
    with ExitStack() as stack:
        with_models = without_models = stack.enter_context(_pool(count, len(gpus), models.threads))
        with_models.start()  # while the build is being planned
        if gpus or settings.runner.cpu_workers:
            count = settings.runner.cpu_workers or _that_fit(threads=1, model_bytes=0)
            without_models = stack.enter_context(_pool(count, gpus=0, threads=1))
        yield Workers(models, with_models, without_models)


def worker_count(settings: Settings, models: ModelChoice, gpus: Sequence[Gpu]) -> int:
    """How many processes hold the models, unless the user has said.

    Large models get a GPU each. Small ones are bound by the cores, so they share the GPUs.
    """
    if settings.workers:
        return settings.workers
    if gpus and not suits_cpu(settings.models):
        return len(gpus)
    model_bytes = _MEMORY_PER_STORED_BYTE * sum(file.stat().st_size for file in models.files)
    count = _that_fit(models.threads, model_bytes)
    if gpus:
        on_each = min(gpu.memory for gpu in gpus) // (_BYTES_A_WORKER + model_bytes)
        count = min(count, len(gpus) * max(1, int(on_each)))
    return count


def _that_fit(threads: int, model_bytes: float) -> int:
    memory = float(psutil.virtual_memory().available)
    # A batch job sees all of its node's memory, and may use only what it asked for.
    if megabytes := int(os.environ.get("SLURM_MEM_PER_NODE") or 0):
        memory = min(memory, megabytes * MEBIBYTE)
    return max(1, int(min(usable_cores() // threads, memory // (_BYTES_A_WORKER + model_bytes))))


@contextmanager
def _pool(count: int, gpus: int, threads: int) -> Iterator[_PoolRunner]:
    started = multiprocessing.get_context("spawn").Value("i", 0)
    stop = multiprocessing.get_context("spawn").RawValue("i", 0)
    with ProcessPoolTaskRunner(
        count,
        subprocess_message_processor_factories=[partial(_relay_with, get_settings_context())],
        initializer=_start_worker,
        initargs=(started, stop, gpus, threads),
    ) as pool:
        try:
            yield _PoolRunner(pool, count)
        except BaseException as error:
            # On SIGTERM the pool would wait out its batches, for longer than any scheduler allows.
            stop.value = not isinstance(error, Exception)
            raise


def _relay_with(context: SettingsContext) -> Callable[..., tuple[str, Any]]:
    """Runs in the thread that relays the workers' logs, which inherits no settings.

    Not knowing the embedded server, that thread would start another.
    """
    SettingsContext(profile=context.profile, settings=context.settings).__enter__()
    return lambda message_type, message_payload: (message_type, message_payload)


def _start_worker(started: "Synchronized[int]", stop: Any, gpus: int, threads: int) -> None:
    threadpool_limits(threads)
    with started.get_lock():
        index = started.value
        started.value += 1
    if gpus:
        use_gpu(index % gpus)
    end_quickly()
    start_as_child(lambda: bool(stop.value))
    importlib.import_module("hearbuild.pipeline.flows")  # as the first task would


def _run(call: JobCall[Job, JobResult]) -> JobResult:
    return call.work(call.job)


def as_task(work: Callable[..., Any], name: str) -> Task[..., Any]:
    """Wraps a function as a Prefect task that is shown under `name`."""
    # The work folder is the record of what is done, so Prefect keeps no result.
    return Task(work, name=name.replace("_", "-"), cache_policy=NO_CACHE, persist_result=False)


def a_few_at_a_time(
    jobs: Iterable[Job],
    submit: Callable[[Job], object],
    next_finished: Callable[[], JobResult],
    limit: Callable[[], int],
) -> Iterator[JobResult]:
    """Yields results as they finish, with at most `limit()` jobs submitted at once.

    The queue is short so that a failure stops the build soon.
    """
    waiting, running = iter(jobs), 0

    def top_up() -> int:
        return len([submit(job) for job in islice(waiting, max(0, limit() - running))])

    running = top_up()
    while running:
        finished = next_finished()
        running -= 1
        running += top_up()
        yield finished
