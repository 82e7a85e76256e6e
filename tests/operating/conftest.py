import json
import socket
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest

from standins.tones import ToneModels, fake_build, write_tone_corpus
from tests.faked_processes import faked_environment, running, wait_until

ON_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
SETTINGS = ("preset=hear", "limit_clips=6", "swaps.max_takes=2", "release.shard_megabytes=20")
SETTINGS += ("seed=1",)  # with which some swaps fail


def content(release):
    """The hashes of the rows with their audio, and of their records."""
    files = json.loads((release / "manifest.json").read_text())["files"]
    return {name: sha for name, sha in files.items() if name.endswith(".parquet")}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@dataclass
class Unbroken:
    """A build in one process, with which the other ways of running are compared."""

    corpus: Path
    work: Path
    takes: int

    @property
    def content(self):
        return content(self.work / "release")

    @property
    def config(self):
        return self.work / "settings.released.json"


@pytest.fixture(scope="package")
def unbroken(tmp_path_factory):
    corpus = write_tone_corpus(tmp_path_factory.mktemp("three talks"), recordings=3)
    models, work = ToneModels(), tmp_path_factory.mktemp("unbroken")
    built = fake_build(corpus, work, *SETTINGS, models=models)
    assert built.funnel.swaps_tried > built.funnel.swaps_passed  # so spares are in play
    return Unbroken(corpus, work, len(models.spoken))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Two workers that claim a GPU, and one that does not."""
    folder, port = tmp_path_factory.mktemp("cluster"), free_port()
    environment, address = faked_environment(folder, TONE_SECONDS="0.5"), f"tcp://127.0.0.1:{port}"
    with ExitStack() as stack:

        def start(*arguments):
            return stack.enter_context(
                running(folder, environment, "dask", *arguments, *ON_LOOPBACK)
            )

        start("scheduler", "--port", port, "--pid-file", folder / "scheduler.pid")
        worker = ("worker", address, "--nthreads", 1, "--no-nanny", "--memory-limit", 0)
        gpus = [start(*worker, "--resources", "GPU=1").pid for _ in range(2)]
        cpu = start(*worker).pid
        wait_until(lambda: (folder / "log").read_text().count("Registered to") == 3, folder)
        yield folder, environment, address, gpus, cpu
