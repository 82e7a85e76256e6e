"""A real scheduler and real worker processes, on loopback."""

import os
import signal
import time

import pytest

from hearbuild import BuildError, InputError, load_settings
from hearbuild.pipeline.dask_runner import dask_workers
from hearbuild.storage.workfolder import WorkFolder
from standins.tones import tone_choice
from tests.faked_processes import running, takes_spoken, wait_until
from tests.operating.conftest import content

pytestmark = pytest.mark.slow


def workers_of(address, work, *assignments):
    settings = load_settings(None, [f"runner.dask_address={address}", *assignments])
    return dask_workers(settings, tone_choice(), work)


def process_id(_):
    return os.getpid()


def kill_and_wait(pid):
    os.kill(pid, signal.SIGKILL)
    time.sleep(60)


def test_models_run_on_gpu_workers_and_the_rest_elsewhere(cluster, tmp_path):
    _, _, address, gpus, cpu = cluster
    with workers_of(address, WorkFolder.open(tmp_path)) as workers:
        assert workers.models.device == "cuda"
        assert set(workers.with_models.map(process_id, range(20))) == set(gpus)
        assert set(workers.without_models.map(process_id, range(20))) == {cpu}


def test_a_folder_that_the_workers_cannot_see_is_named(cluster, tmp_path):
    with (
        workers_of(cluster[2], WorkFolder(tmp_path / "unmounted")) as workers,
        pytest.raises(InputError, match=r"cannot see .*unmounted"),
    ):
        list(workers.with_models.map(process_id, [0]))


def test_the_rows_are_those_of_a_local_build_though_a_worker_is_killed(cluster, unbroken, tmp_path):
    folder, environment, address, gpus, _ = cluster
    build = ("build", "--config", unbroken.config, "--out", tmp_path)
    # Unless it is told to, `lite` does not keep to the workers with a GPU.
    on_dask = ("--set", f"runner.dask_address={address}", "--set", "models.device=cuda")
    with running(folder, environment, "hearbuild", *build, *on_dask) as process:
        # The engine takes half a second, so the worker is in the middle of this take.
        victim, _ = wait_until(lambda: takes_spoken(folder)[4:], folder)[-1]
        os.kill(victim, signal.SIGKILL)
        assert process.wait(300) == 0, (folder / "log").read_text()
    assert content(tmp_path / "release") == unbroken.content
    assert {pid for pid, _ in takes_spoken(folder)} == set(gpus)
    assert address not in (tmp_path / "release/manifest.json").read_text()


def test_a_cluster_that_has_lost_its_gpus_stops_the_build(cluster, tmp_path):
    _, _, address, gpus, _ = cluster
    for pid in gpus:
        os.kill(pid, signal.SIGKILL)
    patience = ("models.device=cuda", "runner.wait_seconds=1")
    with (
        pytest.raises(BuildError, match="no worker with --resources GPU=1"),
        workers_of(address, WorkFolder.open(tmp_path), *patience) as workers,
    ):
        list(workers.with_models.map(process_id, [0]))


def test_losing_the_scheduler_is_one_clear_error(cluster, tmp_path):
    folder, _, address, _, _ = cluster
    with (
        pytest.raises(BuildError, match=r"scheduler at .* has gone"),
        workers_of(address, WorkFolder.open(tmp_path)) as workers,
    ):
        scheduler = int((folder / "scheduler.pid").read_text())
        list(workers.without_models.map(kill_and_wait, [scheduler]))


def test_an_address_that_is_none_is_refused(tmp_path):
    with (
        pytest.raises(InputError, match="tcp://HOST:PORT"),
        workers_of("x://y", WorkFolder(tmp_path)),
    ):
        pass
