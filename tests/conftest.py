import compileall
import gc
import hashlib
import io
import os
import shutil
import signal
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from functools import lru_cache
from pathlib import Path
from unittest import mock

import psutil
import pytest
from hypothesis import settings

# Before numpy loads. Each core has a pytest worker, so further threads would only spin.
os.environ["OMP_NUM_THREADS"] = "1"

from hearbuild.cli.app import main  # It switches telemetry off before a test imports anything else.

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and would pass that on to the commands under test.
signal.signal(signal.SIGINT, signal.default_int_handler)

ROOT = Path(__file__).parents[1]
MEMORY = "/dev/shm"
# These start first, so that the run ends on short files and no worker waits for another.
SLOWEST_FOLDERS = ("review", "rights", "released", "operating", "cli", "pipeline", "publishing")


def pytest_configure(config):
    if hasattr(config, "workerinput"):
        return
    if sys.dont_write_bytecode:  # Or each process would compile the source again.
        for package in ("hearbuild", "standins"):
            compileall.compile_dir(ROOT / package, quiet=2)
    # A build's cache is thousands of small files, which some disks take seconds to delete.
    if "TMPDIR" not in os.environ and has_room_in_memory():
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", MEMORY)


def has_room_in_memory():
    """Whether the tests' folders fit in shared memory, and their scripts can run from there."""
    if not os.access(MEMORY, os.W_OK):
        return False
    room = min(shutil.disk_usage(MEMORY).free, psutil.virtual_memory().available)
    return room > 16e9 and not os.statvfs(MEMORY).f_flag & os.ST_NOEXEC


def pytest_collection_modifyitems(items):
    places = {folder: place for place, folder in enumerate(SLOWEST_FOLDERS)}
    items.sort(key=lambda item: places.get(item.path.parent.name, len(places)))


def pytest_collection_finish():
    """Spares the garbage collector from walking every imported library, again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("HEARBUILD_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs real corpora: point HEARBUILD_TEST_DATA at them")
    return folder


@pytest.fixture(scope="session")
def cli():
    """Runs the real program: in a process of its own if given an `env`, else in this one."""

    def run(*arguments, env=None):
        arguments = list(map(str, arguments))
        if env is not None:
            command = [sys.executable, "-m", "hearbuild", *arguments]
            return subprocess.run(command, capture_output=True, text=True, env=os.environ | env)
        out, errors = io.StringIO(), io.StringIO()
        with (
            mock.patch.object(sys, "argv", ["hearbuild", *arguments]),
            mock.patch.dict(os.environ),
            redirect_stdout(out),
            redirect_stderr(errors),
            pytest.raises(SystemExit) as ended,
        ):
            main()
        status = ended.value.code or 0
        return subprocess.CompletedProcess(arguments, status, out.getvalue(), errors.getvalue())

    return run


@pytest.fixture(scope="session", autouse=True)
def _tone_book(tmp_path_factory):
    """Where the fake models keep the texts that they have said, for every process to read."""
    os.environ["TONE_BOOK"] = str(tmp_path_factory.mktemp("book"))


def new_state(tmp_path_factory):
    """A user's state with a fixed salt. A random one would draw other questions in each run."""
    state = tmp_path_factory.mktemp("state")
    (state / "hearbuild").mkdir()
    (state / "hearbuild/salt").write_text("for the tests")
    return str(state)


@pytest.fixture(scope="session", autouse=True)
def _own_state(tmp_path_factory):
    """The tests' folders stay off the user's list."""
    os.environ["XDG_STATE_HOME"] = new_state(tmp_path_factory)


@pytest.fixture
def new_user(tmp_path_factory, monkeypatch):
    """Hides the work folders of the other tests."""
    monkeypatch.setenv("XDG_STATE_HOME", new_state(tmp_path_factory))


@pytest.fixture(scope="session", autouse=True)
def _remember_flac():
    """Most builds hold the same clips and takes, and encoding them is a quarter of a build."""
    from hearbuild.audio import io as audio

    encode, encoded = audio.pcm_to_flac, {}

    def remembering(pcm):
        key = pcm.dtype, pcm.shape, hashlib.sha256(pcm.tobytes()).digest()
        if (flac := encoded.get(key)) is None:
            if len(encoded) >= 1000:
                encoded.clear()
            flac = encoded[key] = encode(pcm)
        return flac

    with (
        mock.patch("hearbuild.release.clip_rows.pcm_to_flac", remembering),
        mock.patch.object(audio, "pcm_to_flac", remembering),
    ):
        yield


@pytest.fixture(scope="session", autouse=True)
def _remember_spy_games():
    """Each plan of `fts` writes all 8,064 games, which is half of a small build."""
    from hearbuild.transfer import plan

    games = lru_cache(4)(plan.fts_scripts)
    with mock.patch.object(plan, "fts_scripts", lambda *arguments: list(games(*arguments))):
        yield


@pytest.fixture(scope="session")
def tone_corpus(tmp_path_factory):
    from standins.tones import write_tone_corpus

    return write_tone_corpus(tmp_path_factory.mktemp("tones"))


@pytest.fixture(scope="session")
def short_corpus(tmp_path_factory):
    """Two recordings of two minutes, for tests that build all of a corpus."""
    from standins.tones import write_tone_corpus

    return write_tone_corpus(tmp_path_factory.mktemp("short"), turns=34)


@pytest.fixture(scope="session")
def tone_builds(tone_corpus, tmp_path_factory):
    """A finished build of each preset. A test that changes one works on a copy."""
    from standins.tones import fake_build

    return {
        preset: fake_build(
            tone_corpus,
            tmp_path_factory.mktemp(preset),
            *(f"preset={preset}", "limit_clips=4", "release.shard_megabytes=20"),
        )
        for preset in ("hear", "cash")
    }


@pytest.fixture(scope="module", autouse=True)
def _forget_lazy_modules():
    """SpeechBrain's stand-in modules raise when Hypothesis looks at them."""
    yield
    for name, module in list(sys.modules.items()):
        if type(module).__module__ == "speechbrain.utils.importutils":
            del sys.modules[name]
