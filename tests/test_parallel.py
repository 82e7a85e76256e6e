import os
import subprocess
import sys
from itertools import count, islice

import psutil
import pytest

from hearbuild import BuildError, InputError, parallel
from hearbuild.parallel import fork_count, forked_map, threaded_map

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


@pytest.fixture(params=["forks", "threads"])
def shared_map(request, monkeypatch):
    monkeypatch.setattr(parallel, "usable_cores", lambda: 3)
    if request.param == "forks":
        return lambda work, jobs: forked_map(work, jobs, 3, batch=2)
    return lambda work, jobs: threaded_map(work, jobs, 3)


@pytest.mark.parametrize("jobs", [0, 1, 41])
def test_results_come_in_order(shared_map, jobs):
    assert list(shared_map(lambda n: n * n, range(jobs))) == [n * n for n in range(jobs)]


def test_jobs_are_drawn_only_a_little_ahead(shared_map):
    jobs = count()
    assert list(islice(shared_map(str, jobs), 3)) == ["0", "1", "2"]
    assert next(jobs) < 30


def test_the_first_error_is_the_one_raised(shared_map):
    def refuse(number):
        if number >= 5:
            raise InputError(f"file {number}")

    with pytest.raises(InputError, match="file 5"):
        list(shared_map(refuse, range(40)))


def test_a_fork_that_dies_gives_a_clear_error():
    with pytest.raises(BuildError, match="--workers 1"):
        list(forked_map(os._exit, [1], 2))


def test_forks_end_with_a_killed_parent():
    script = """
import time
from hearbuild.parallel import forked_map
for _ in forked_map(time.sleep, [0, 600, 600], 2):
    print(flush=True)"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        assert len(psutil.Process(parent.pid).children()) == 2
        parent.kill()
        parent.communicate(timeout=30)  # ends when the last holder of the pipe has gone


def test_small_work_and_daemons_do_not_fork(monkeypatch):
    assert (fork_count(4, 0), fork_count(4, 2), fork_count(4, 100)) == (1, 2, 4)
    monkeypatch.setattr(parallel.multiprocessing.current_process(), "daemon", True)
    assert fork_count(4, 100) == 1
