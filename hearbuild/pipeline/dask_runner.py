"""Workers of a Dask cluster, which share a file system with the driver."""

import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from distributed import KilledWorker
from distributed.comm import CommClosedError
from prefect_dask.client import PrefectDaskClient

from hearbuild import __version__
from hearbuild.errors import BuildError, InputError
from hearbuild.models.registry import ModelChoice
from hearbuild.models.runtime import suits_cpu
from hearbuild.pipeline.runners import JobCall, a_few_at_a_time, as_task
from hearbuild.pipeline.server import is_reachable_from
from hearbuild.settings import Settings
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.synthesis.scheduler import Job, JobResult, Workers

_GPU = "GPU"
_CONNECT_SECONDS = 15
_POLL_SECONDS = 1.0

_ONE_JOB_A_PROCESS = threading.Lock()


class _CheckedCall(JobCall[Any, Any]):
    def __init__(self, work: Callable[[Any], Any], job: Any, needed_files: Sequence[Path]) -> None:
        super().__init__(work, job)
        self.needed_files = needed_files
        self.version = __version__


def _run(call: _CheckedCall) -> Any:
    """Runs a job. Each checks the worker's version and files, since one can join at any time."""
    if call.version != __version__:
        raise InputError(
            f"A Dask worker has hearbuild {__version__}, and the driver {call.version}. "
            "Install the same on both."
        )
    if missing := [file for file in call.needed_files if not file.exists()]:
        raise InputError(
            f"A Dask worker cannot see {missing[0]}. Put the work folder, the corpora and the "
            "models (HF_HOME) on a file system that all machines mount at the same path."
        )
    # Engines obey only their process's global seed, so threads would mix up their takes.
    with _ONE_JOB_A_PROCESS:
        return call.work(call.job)


class _Cluster:
    def __init__(self, client: Any, settings: Settings) -> None:
        self.client = client
        self._address = settings.runner.dask_address
        self._wait_seconds = settings.runner.wait_seconds

    def addresses(self, gpu: bool | None) -> list[str]:
        """The workers that have a GPU, those that have none, or all."""
        if self.client.status != "running":
            raise self.lost()
        workers = self.client.scheduler_info(n_workers=-1).get("workers", {})
        return [at for at, of in workers.items() if gpu in (None, bool(of["resources"].get(_GPU)))]

    def lost(self) -> BuildError:
        return BuildError(
            f"The Dask scheduler at {self._address} has gone. Start it, and run the same command "
            "again; finished takes are kept."
        )

    def wait_for_worker(self, gpu: bool | None) -> None:
        deadline = time.monotonic() + self._wait_seconds
        while not self.addresses(gpu):
            if time.monotonic() > deadline:
                kind = f"worker with --resources {_GPU}=1" if gpu else "worker"
                raise BuildError(
                    f"The Dask cluster at {self._address} has had no {kind} for "
                    f"{self._wait_seconds:g} s. Start one, and run the same command again."
                )
            time.sleep(_POLL_SECONDS)


@dataclass(frozen=True)
class _DaskRunner:
    cluster: _Cluster
    gpu: bool | None  # needs one; would rather leave them free; does not mind
    needed_files: tuple[Path, ...]
    as_prefect_tasks: bool

    @property
    def workers(self) -> int:
        return len(self.cluster.addresses(self.gpu) or self.cluster.addresses(None)) or 1

    def map(self, work: Callable[[Job], JobResult], jobs: Iterable[Job]) -> Iterator[JobResult]:
        task = as_task(_run, work.__name__) if self.as_prefect_tasks else _run
        finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        running = set()

        def submit(job: Job) -> None:
            call = _CheckedCall(work, job, self.needed_files)
            future = self.cluster.client.submit(task, call, pure=False, **self._placement())
            running.add(future)
            future.add_done_callback(finished.put)

        def next_finished() -> Any:
            while True:
                try:
                    future = finished.get(timeout=_POLL_SECONDS)
                    result = future.result(timeout=10 * _POLL_SECONDS)
                except queue.Empty:
                    self.cluster.wait_for_worker(self.gpu or None)
                except TimeoutError:
                    if future.status == "error":
                        raise
                    future.add_done_callback(finished.put)  # its worker died with the result
                else:
                    running.discard(future)
                    return result

        try:
            yield from a_few_at_a_time(jobs, submit, next_finished, lambda: self.workers + 1)
        except KilledWorker as error:
            raise BuildError(
                "One job lost several Dask workers in a row, most often for lack of memory. "
                "Look at their logs, and run the same command again; finished takes are kept."
            ) from error
        except (CancelledError, CommClosedError) as error:
            raise self.cluster.lost() from error
        finally:
            if self.cluster.client.status == "running":
                self.cluster.client.cancel(list(running))

    def _placement(self) -> dict[str, Any]:
        if self.gpu:
            return {"resources": {_GPU: 1}}
        if self.gpu is False and (free := self.cluster.addresses(gpu=False)):
            return {"workers": free, "allow_other_workers": True}
        return {}


@contextmanager
def dask_workers(settings: Settings, models: ModelChoice, work: WorkFolder) -> Iterator[Workers]:
    """Connects to the cluster, waits for a worker, and uses its GPUs if the models want them."""
    address = str(settings.runner.dask_address)
    with ExitStack() as stack:
        try:
            client = PrefectDaskClient(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"runner.dask_address={address}: no Dask scheduler answers there. Start it, or "
                "write the address as tcp://HOST:PORT."
            ) from error
        cluster = _Cluster(stack.enter_context(client), settings)
        device = settings.models.device
        cluster.wait_for_worker(gpu=device == "cuda" or None)
        needs_no_gpu = device != "cuda" and suits_cpu(settings.models)
        has_gpus = not needs_no_gpu and bool(cluster.addresses(gpu=True))
        models = replace(models, device="cuda" if has_gpus and device != "cpu" else "cpu")
        shared = (work.marker, *map(Path, settings.for_saving()["corpora"].values()))
        tracked = is_reachable_from(address)
        yield Workers(
            models,
            _DaskRunner(cluster, has_gpus or None, (*shared, *models.files), tracked),
            _DaskRunner(cluster, False, shared, tracked),
        )
