import errno
import os
import pickle
import tempfile

import pytest

from hearbuild import BuildError
from hearbuild.storage.spill import DiskList, Spill


def test_what_is_put_comes_back_whatever_its_size_and_order():
    spill = Spill()
    pieces = [os.urandom(size) for size in (0, 5, 200_000, 1, 70_000, 9)]
    handles = []
    for piece in pieces:
        handles.append(spill.put(piece))
        assert bytes(handles[0]) == pieces[0]
    assert [bytes(handle) for handle in reversed(handles)] == pieces[::-1]


def test_a_spill_has_no_name_that_a_killed_build_could_leave(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    handle = Spill().put(bytes(1_000_000))
    assert len(bytes(handle)) == 1_000_000
    assert not list(tmp_path.iterdir())


def test_a_full_disk_is_explained(monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "pwrite", full)
    with pytest.raises(BuildError, match=r"No space left.*TMPDIR"):
        Spill().put(bytes(1_000_000))


def test_a_disk_list_acts_as_a_tuple():
    items = DiskList()
    for item in "abcd":
        items.append(item)
    assert (items[-1], items[1:3], len(items)) == ("d", ("b", "c"), 4)
    assert items == pickle.loads(pickle.dumps(items)) == tuple("abcd")
    assert items != tuple("abc")
    with pytest.raises(IndexError):
        items[4]
