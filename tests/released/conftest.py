import json
import os
import shutil
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import pytest
from filelock import FileLock

COMMIT = "b0cb2bc"
HERE = Path(__file__).parent


@dataclass
class Released:
    """The commit's checkout, and what `maker.py` left beside it. No test changes any of it."""

    root: Path
    surface: dict  # its commands, settings, flows, routes and imports
    outputs: dict  # what it printed and served for its own folders

    def copy(self, name, folder):
        return shutil.copytree(self.root / name, folder / name)


def unpack(checkout):
    absent = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    if not shutil.which("git"):
        absent(f"needs git, to check out commit {COMMIT}")
    git = ("git", "-C", HERE.parents[1])
    if subprocess.run([*git, "cat-file", "-e", COMMIT], capture_output=True).returncode:
        absent(f"needs commit {COMMIT}: use a full clone, or run `git fetch --unshallow`")
    archive = subprocess.check_output([*git, "archive", COMMIT])
    with tarfile.open(fileobj=BytesIO(archive)) as tar:
        tar.extractall(checkout, filter="data")


def make(root):
    checkout = root / "checkout"
    unpack(checkout)
    shutil.copytree(HERE, checkout / "tests/released", ignore=shutil.ignore_patterns("__pycache__"))
    paths = {"PYTHONPATH": checkout, "TONE_BOOK": root / "book", "XDG_CACHE_HOME": root / "cache"}
    made = subprocess.run(
        [sys.executable, "-m", "tests.released.maker", root],
        cwd=checkout,
        env=os.environ | {name: str(path) for name, path in paths.items()},
        capture_output=True,
        text=True,
    )
    if made.returncode:
        pytest.fail(f"Commit {COMMIT} did not make its folders:\n{made.stderr}", pytrace=False)


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """Made once a run: pytest-xdist's workers share the parent of their temporary folders."""
    base = tmp_path_factory.getbasetemp()
    root = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base).resolve() / COMMIT
    with FileLock(root.with_suffix(".lock")):
        if not (root / "made.json").exists():
            shutil.rmtree(root, ignore_errors=True)
            make(root)
    return Released(root, **json.loads((root / "made.json").read_text()))


@pytest.fixture(autouse=True)
def _own_folders(released, tmp_path, monkeypatch):
    """The fake models must know the released takes, and a takedown may empty the user's cache."""
    monkeypatch.setenv("TONE_BOOK", str(released.root / "book"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user-cache"))
