import os

import pytest

from hearbuild.errors import InputError
from hearbuild.review.journal import Journal, Lock, Undo
from tests.review.reviewing import PROGRAM


def clips_in(folder):
    return [event.clip_id for event in Journal(folder).events]


def write(folder, *clips):
    journal = Journal(folder)
    for clip in clips:
        journal.add(PROGRAM, clip, Lock())
    return journal


def test_a_line_torn_at_any_byte_loses_no_other(tmp_path):
    write(tmp_path, "a", "b")
    (file,) = tmp_path.iterdir()
    whole = file.read_bytes()
    write(tmp_path, "c")
    for end in range(whole.index(b"\n") + 1, len(whole) - 1):
        for tail in (b"", b"\0\0\0"):
            file.write_bytes(whole[:end] + tail)
            assert clips_in(tmp_path) == ["a", "c"]


@pytest.mark.parametrize("ending", [b"\r\n", b"\r"])
def test_an_editors_line_endings_lose_nothing(tmp_path, ending):
    write(tmp_path, "a", "b")
    (file,) = tmp_path.iterdir()
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().strip().replace(b"\n", ending))
    assert clips_in(tmp_path) == ["a", "b"]


def test_a_decision_is_synced_before_it_is_acknowledged(tmp_path, monkeypatch):
    journal, synced = write(tmp_path, "a"), []
    monkeypatch.setattr(os, "fsync", lambda _: synced.append(clips_in(tmp_path)))
    journal.add(PROGRAM, "b", Lock())
    assert synced == [["a", "b"]]


def test_a_write_that_fails_half_way_spoils_no_later_one(tmp_path, monkeypatch):
    journal = write(tmp_path, "a")

    def fill_the_disk(descriptor):
        os.ftruncate(descriptor, os.fstat(descriptor).st_size - 20)
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", fill_the_disk)
        journal.add(PROGRAM, "b", Lock())
    journal.add(PROGRAM, "c", Lock())
    assert clips_in(tmp_path) == ["a", "c"]


def test_two_servers_share_a_folder(tmp_path):
    one, other = write(tmp_path, "a"), write(tmp_path, "b")
    one.refresh()
    one.add(PROGRAM, "b", Undo(event=one.events[-1].id))
    other.add(PROGRAM, "c", Lock())
    other.refresh()
    assert [event.clip_id for event in other.events] == ["a", "c"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [(b'"lock"', b'"lo', "line 1: is not a review"), (b'sion":1', b'sion":2', "review format 2")],
)
def test_an_acknowledged_line_is_never_passed_over(tmp_path, old, new, message):
    write(tmp_path, "a", "b")
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes().replace(old, new, 1))
    with pytest.raises(InputError, match=message):
        Journal(tmp_path)
