"""Damage never keeps a voice in a release, and never passes for a finished takedown."""

import errno
import os
import shutil

import pytest

from hearbuild import InputError, export, verify
from hearbuild.pipeline.kinds import take_down_in
from hearbuild.release import packing
from hearbuild.release.shards import shard_rows
from standins.editing import edit_rows, reseal
from tests.releases import shard_files
from tests.rights.calls import build_calls, files_with, rows_with
from tests.rights.test_takedown import ZELDA, assert_gone, version


def cut_short(file):
    file.write_bytes(file.read_bytes()[:-9])


def spread_zeldas_audio(release):
    """Into rows that do not hold her, which a takedown would keep."""
    name = min(rows_with(ZELDA, release))
    rows = (row for file in shard_files(release) for row in shard_rows(file))
    audio = next(row["audio"] for row in rows if row["question_id"] == name)
    for shard in shard_files(release)[::2]:
        edit_rows(release, f"data/{shard.name}", lambda row: row.update(audio=audio))


DAMAGE_TO_SHARDS = {
    "cut short": lambda release: [cut_short(file) for file in shard_files(release)[::2]],
    "missing": lambda release: [file.unlink() for file in shard_files(release)[::2]],
    "tampered with": spread_zeldas_audio,
    "resealed": lambda release: (spread_zeldas_audio(release), reseal(release)),
}


@pytest.mark.parametrize("damage", DAMAGE_TO_SHARDS)
def test_the_rows_of_a_damaged_shard_are_neither_exported_nor_kept(work, tmp_path, damage):
    DAMAGE_TO_SHARDS[damage](work / "release")
    for form in ("harness", "training", "grpo"):
        with pytest.raises(InputError, match=r"is missing|is damaged|is not its own"):
            export(work, form, tmp_path / form)
    assert "their shard is damaged" in " ".join(take_down_in(work, ["Zelda"], []).notes)
    assert_gone(work)
    assert version(work) == 2


@pytest.mark.parametrize("name", ["manifest.json", "meta/rows.parquet"])
@pytest.mark.parametrize("damage", [cut_short, os.unlink])
def test_without_its_manifest_or_records_the_whole_release_goes(work, calls, name, damage):
    damage(work / "release" / name)
    done = take_down_in(work, ["Zelda"], [])
    assert "The whole release goes" in done.notes[-2] and name in done.notes[-2]
    assert (done.release, rows_with(ZELDA, work), files_with(ZELDA, work)) == (None, set(), [])
    build_calls(calls, work)
    assert_gone(work)
    assert version(work) == 3


def test_edited_records_are_not_exported_or_given_a_fresh_hash(work, tmp_path):
    edit_rows(work / "release", "meta/*", lambda row: row.update(answer_idx=0))
    with pytest.raises(InputError, match=r"rows\.parquet: is damaged"):
        export(work, "annotations", tmp_path / "open")
    assert take_down_in(work, ["Zelda"], []).release is None


def test_a_damaged_list_of_voices_counts_as_lost(work):
    cut_short(work / "rights/heard.json")
    assert take_down_in(work, ["Zelda"], []).release is None
    assert files_with(ZELDA, work) == []


def test_a_takedown_that_a_full_disk_stops_says_so_and_fails_verify(work, cli, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(packing, "write_records", full)
        run = cli("takedown", work, "--speaker", "Zelda")
    assert run.returncode == 1
    assert "The takedown is unfinished" in run.stderr and "No space left" in run.stderr
    assert "a takedown has not finished" in verify(work / "release").problems[0]
    assert cli("takedown", work, "--speaker", "Zelda").returncode == 0
    assert_gone(work)


def test_a_release_that_is_restored_from_before_a_takedown_goes_nowhere(work, tmp_path):
    backup = shutil.copytree(work / "release", tmp_path / "backup")
    take_down_in(work, ["Zelda"], [])
    shutil.rmtree(work / "release")
    backup.rename(work / "release")
    assert "from before a takedown" in verify(work).problems[0]
    with pytest.raises(InputError, match="from before a takedown"):
        export(work, "annotations", tmp_path / "open")
    take_down_in(work, ["Zelda"], [])
    assert not rows_with(ZELDA, work)


@pytest.mark.parametrize("damage", [cut_short, os.unlink, lambda file: file.write_bytes(b"\0\xff")])
def test_a_damaged_marker_is_mended_as_told_and_the_takedown_holds(work, calls, damage):
    take_down_in(work, ["Zelda"], [])
    damage(work / "hearbuild.json")
    for refused in (lambda: build_calls(calls, work), lambda: take_down_in(work, ["Greta"], [])):
        with pytest.raises(InputError, match="Keep the folder") as error:
            refused()
        assert "new" not in str(error.value).removeprefix(str(work))
    (work / "hearbuild.json").write_text(str(error.value).partition("that file: ")[2])
    build_calls(calls, work)
    assert_gone(work)


def test_a_build_does_not_go_on_without_the_list_of_takedowns(work, calls):
    take_down_in(work, ["Zelda"], [])
    (work / "rights/withdrawn.json").unlink()
    with pytest.raises(InputError, match="no longer says of whom"):
        build_calls(calls, work)
    take_down_in(work, ["Zelda"], [])
    build_calls(calls, work)
    assert_gone(work)
