import shutil

import pytest

from tests.rights.calls import build_calls, write_calls

CONTACT = "release.contact=takedown@example.org"


@pytest.fixture(autouse=True)
def _one_core(monkeypatch):
    """To verify a release this small, forking costs more than it saves."""
    monkeypatch.setattr("hearbuild.parallel.usable_cores", lambda: 1)


@pytest.fixture(scope="package")
def calls(tmp_path_factory):
    return write_calls(tmp_path_factory.mktemp("own") / "calls")


@pytest.fixture(scope="package")
def publishable(calls, tmp_path_factory):
    """Without `friday`, so that it can grow."""
    out = tmp_path_factory.mktemp("publishable")
    return build_calls(calls, out, CONTACT, "rights.exclude_recordings=[friday]").release.parent


@pytest.fixture
def work(publishable, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user-cache"))
    return shutil.copytree(publishable, tmp_path / "work")


def files_in(folder):
    """Without hearbuild's ledger."""
    names = {file.relative_to(folder).as_posix(): file for file in folder.rglob("*")}
    return {n: f.read_bytes() for n, f in names.items() if f.is_file() and not n.startswith(".")}
