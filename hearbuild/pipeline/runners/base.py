"""What the local runner and the Dask runner have in common."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, Generic

from prefect import Task
from prefect.cache_policies import NO_CACHE

from hearbuild.synthesis.jobs import Job, JobResult


class JobCall(Generic[Job, JobResult]):
    """No dataclass or tuple, since Dask and Prefect take those apart in search of futures."""

    def __init__(self, work: Callable[[Job], JobResult], job: Job) -> None:
        self.work, self.job = work, job


def as_task(work: Callable[..., Any], name: str) -> Task[..., Any]:
    # The work folder is the record of what is done, so Prefect keeps no result.
    return Task(work, name=name.replace("_", "-"), cache_policy=NO_CACHE, persist_result=False)


def a_few_at_a_time(
    jobs: Iterable[Job],
    submit: Callable[[Job], object],
    next_finished: Callable[[], JobResult],
    limit: Callable[[], int],
) -> Iterator[JobResult]:
    """A short queue, so that a failure stops the build soon."""
    waiting, running = iter(jobs), 0

    def top_up() -> int:
        return len([submit(job) for job in islice(waiting, max(0, limit() - running))])

    running = top_up()
    while running:
        finished = next_finished()
        running -= 1
        running += top_up()
        yield finished
