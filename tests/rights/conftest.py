import shutil

import pytest

from tests.rights.calls import build_calls, write_calls


@pytest.fixture(autouse=True)
def _own_user_cache(tmp_path, monkeypatch):
    """A takedown may empty the user's SPHERE cache."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user-cache"))


@pytest.fixture(autouse=True)
def _one_core(monkeypatch):
    """To verify a release this small, forking costs more than it saves."""
    monkeypatch.setattr("hearbuild.parallel.usable_cores", lambda: 1)


@pytest.fixture(scope="session")
def calls(tmp_path_factory):
    return write_calls(tmp_path_factory.mktemp("own") / "calls")


@pytest.fixture(scope="session")
def calls_build(calls, tmp_path_factory):
    return build_calls(
        calls,
        tmp_path_factory.mktemp("calls-build"),
        "seed=4",  # with which `friday` borrows her voice
        "swaps.per_clip=2",
        "swaps.recipes=[newcomer]",
    ).release.parent


@pytest.fixture
def work(calls_build, tmp_path):
    return shutil.copytree(calls_build, tmp_path / "work")
