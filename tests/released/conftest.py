import json
import os
import shutil
import subprocess
import sys
import tarfile
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import pytest
from filelock import FileLock, Timeout

from tests.released import COMMITS, LATEST

HERE = Path(__file__).parent


@dataclass
class Released:
    """The commit's checkout, and what `maker.py` left beside it. No test changes any of it."""

    root: Path
    takes: dict  # by folder, those that it drew, as `NotingModels` names them
    outputs: dict  # what it printed and served for its own folders
    surface: dict | None = None  # its commands, settings, flows and imports; only the latest's

    def copy(self, name, folder):
        return shutil.copytree(self.root / name, folder / name)


def unpack(commit, checkout):
    absent = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    if not shutil.which("git"):
        absent(f"needs git, to check out commit {commit}")
    git = ("git", "-C", HERE.parents[1])
    if subprocess.run([*git, "cat-file", "-e", commit], capture_output=True).returncode:
        absent(f"needs commit {commit}: use a full clone, or run `git fetch --unshallow`")
    archive = subprocess.check_output([*git, "archive", commit])
    with tarfile.open(fileobj=BytesIO(archive)) as tar:
        tar.extractall(checkout, filter="data")


def make(commit, root):
    checkout = root / "checkout"
    unpack(commit, checkout)
    shutil.rmtree(checkout / "tests/released", ignore_errors=True)
    shutil.copytree(HERE, checkout / "tests/released", ignore=shutil.ignore_patterns("__pycache__"))
    # The makers find the tone models where they are today, and get that commit's own.
    (checkout / "standins").mkdir()
    (checkout / "standins/__init__.py").touch()
    (checkout / "standins/tones.py").write_text("from tests.fakes import *\n")
    paths = {"PYTHONPATH": checkout, "TONE_BOOK": root / "book", "XDG_CACHE_HOME": root / "cache"}
    made = subprocess.run(
        [sys.executable, "-m", f"tests.released.maker_{commit}", root],
        cwd=checkout,
        env=os.environ | {name: str(path) for name, path in paths.items()},
        capture_output=True,
        text=True,
    )
    if made.returncode:
        pytest.fail(f"Commit {commit} did not make its folders:\n{made.stderr}", pytrace=False)


def make_once(root, timeout):
    """Makes the folders of the commit that `root` is named for, unless they are there."""
    with FileLock(root.with_suffix(".lock"), timeout=timeout):
        if not (root / "made.json").exists():
            shutil.rmtree(root, ignore_errors=True)
            make(root.name, root)


@pytest.fixture(autouse=True)
def _one_core(monkeypatch):
    """To verify a release this small, forking costs more than it saves."""
    monkeypatch.setattr("hearbuild.parallel.usable_cores", lambda: 1)


@pytest.fixture
def commit():
    """For a test that is not parametrized by it."""
    return LATEST


@pytest.fixture
def released(commit, tmp_path_factory, tmp_path, monkeypatch):
    """Made once a run: pytest-xdist's workers share the parent of their temporary folders."""
    base = tmp_path_factory.getbasetemp()
    root = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base).resolve() / commit
    try:
        make_once(root, timeout=0)
    except Timeout:  # Another worker is making it, so make the others meanwhile.
        for other in COMMITS:
            with suppress(Timeout):
                make_once(root.with_name(other), timeout=0)
        make_once(root, timeout=-1)
    # The fake models must know the released takes, and a takedown may empty the user's cache.
    monkeypatch.setenv("TONE_BOOK", str(root / "book"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user-cache"))
    return Released(root, **json.loads((root / "made.json").read_text()))
