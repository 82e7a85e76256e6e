import sqlite3
from contextlib import closing

import pytest

from hearbuild.pipeline.server import keep_blank, restore_blank


@pytest.fixture
def kept(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert not restore_blank(tmp_path / "first.db")
    with closing(sqlite3.connect(tmp_path / "first.db")) as server:
        server.executescript(
            "PRAGMA journal_mode=WAL; CREATE TABLE alembic_version AS SELECT 'abc' AS version_num"
        )
        keep_blank(tmp_path / "first.db")  # while the table is only in the log
    (file,) = (tmp_path / "cache/hearbuild").iterdir()
    return file


def test_the_next_server_starts_from_the_copy(kept, tmp_path):
    assert restore_blank(tmp_path / "next.db")
    with closing(sqlite3.connect(tmp_path / "next.db")) as server:
        assert server.execute("SELECT * FROM alembic_version").fetchall() == [("abc",)]


@pytest.mark.parametrize("length", [0, 50, 5000])
def test_a_copy_that_is_cut_short_is_not_used(kept, tmp_path, length):
    kept.write_bytes(kept.read_bytes()[:length])
    assert not restore_blank(tmp_path / "next.db")
    assert not list(tmp_path.glob("next.db*"))


def test_a_cache_that_cannot_be_written_stops_nothing(kept, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(kept))
    keep_blank(tmp_path / "first.db")
    assert not restore_blank(tmp_path / "next.db")
