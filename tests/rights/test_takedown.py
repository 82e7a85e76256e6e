import json
import os
import shutil
from pathlib import Path

import pytest

from hearbuild import InputError, export, verify
from hearbuild.pipeline import takedown
from hearbuild.pipeline import takedown as removal
from hearbuild.pipeline.kinds import take_down_in
from hearbuild.storage.workfolder import WorkFolder
from standins.tones import fake_build
from tests.pipeline import made_meeting
from tests.pipeline.test_regenerating import contents, regenerate
from tests.releases import read_records
from tests.rights.calls import HERTZ, build_calls, files_with, own_names, rows_with

ZELDA = HERTZ["Zelda"]


def ids(work):
    return {record.question_id for record in read_records(work / "release")}


def clips(work):
    return {record.clip_id for record in read_records(work)}


def version(work):
    return json.loads((work / "release/manifest.json").read_text())["release_version"]


def assert_gone(work, hertz=ZELDA):
    assert (rows_with(hertz, work), files_with(hertz, work)) == (set(), [])
    assert verify(work).problems == ()


@pytest.fixture(scope="module")
def spared(calls_build):
    """The rows of the pairs in which Zelda's tone is nowhere, found by listening."""
    records, heard = read_records(calls_build), rows_with(ZELDA, calls_build)
    hit = [record for record in records if record.question_id in heard]
    pairs = {record.pair_id for record in hit}
    assert own_names(hit, calls_build) == {"monday", "tuesday", "friday"}
    assert any(r.swap and r.pair_id not in heard for r in hit), "she must be cloned too"
    assert {file.parts[-3] for file in files_with(ZELDA, calls_build)} >= {"takes", "voices"}
    return {record.question_id for record in records if record.pair_id not in pairs}


def lose_corpus(work):
    for file in work.glob("settings.*.json"):
        file.write_text(json.dumps(json.loads(file.read_text()) | {"corpora": {"custom": "/gone"}}))


def test_a_voice_is_gone_from_clips_clones_samples_and_caches(work, spared, cli):
    lose_corpus(work)
    shutil.copytree(work / "release", work / ".release.old")
    shutil.copytree(work / "release/data", work / ".packing", dirs_exist_ok=True)
    shutil.copy(files_with(ZELDA, work)[0], work / f"cache/takes/.{'0' * 32}.tmp")
    (work / "report.html").write_text("with audio")
    run = cli("takedown", work, "--speaker", "zelda")
    assert (run.returncode, run.stderr) == (0, "")
    assert_gone(work)
    assert ids(work) == spared
    assert version(work) == 2
    assert "This is version 2" in (work / "release/README.md").read_text()
    assert files_with(HERTZ["Elif"], work / "cache/takes"), "the others' takes stay"
    naming = {
        f.relative_to(work).parts[0]
        for f in work.rglob("*.*")
        if f.is_file() and b"zelda" in f.read_bytes().lower()
    }
    assert naming == {"rights"}
    assert not (work / "report.html").exists()
    (logged,) = map(json.loads, (work / "rights/takedowns.jsonl").read_text().splitlines())
    assert (logged["release_version"], logged["rows_left"]) == (2, len(spared))


def test_a_dry_run_changes_nothing_and_a_second_run_nothing_more(work, spared):
    before = contents(work)
    assert take_down_in(work, ["Zelda"], [], dry_run=True).rows_left == len(spared)
    assert contents(work) == before
    take_down_in(work, ["Zelda"], [])
    after = contents(work)
    assert take_down_in(work / "release", ["ZELDA"], []).release_version == 2
    assert contents(work) == after


def test_without_the_list_of_voices_every_row_goes_and_a_build_brings_the_others_back(work, calls):
    (work / "rights/heard.json").unlink()
    done = take_down_in(work, ["Zelda"], [])
    assert (done.rows_left, files_with(ZELDA, work)) == (0, [])
    assert "does not list the voices" in done.notes[0]
    build_calls(calls, work)
    assert_gone(work)


def test_a_recording_goes_with_the_voices_that_it_lent(work, calls, tmp_path):
    take_down_in(work, [], ["tuesday.wav"])
    assert_gone(work, HERTZ["Dmitri"])
    assert "tuesday" not in (work / "release/manifest.json").read_text()
    renamed = shutil.copytree(calls, tmp_path / "renamed")
    for file in list(renamed.glob("tuesday.*")):
        file.rename(file.with_stem("other"))
    assert "custom/other is left out" in " ".join(build_calls(renamed, work).notes)
    assert_gone(work, HERTZ["Dmitri"])


def test_later_builds_keep_the_voice_out_and_the_clips_that_were_spared(work, calls, tmp_path):
    before = clips(work)
    take_down_in(work, ["Zelda"], [])
    left = clips(work)
    regenerate(work, tmp_path / "again", ["newcomer"])
    build_calls(calls, work)
    build_calls(calls, tmp_path / "again")
    for folder in (work, tmp_path / "again"):
        assert_gone(folder)
        # A clip that only borrowed her voice may come back with another. None is cut anew.
        assert left <= clips(folder) < before
        assert "delete any version before 2" in (folder / "release/README.md").read_text()


def test_exports_and_regenerated_folders_are_listed(work, tmp_path):
    again = regenerate(work, tmp_path / "again", []).release.parent
    export(work, "annotations", tmp_path / "open")
    listed = take_down_in(again, ["Zelda"], []).copies
    assert ("folder regenerated from", str(work)) in [(copy.kind, copy.path) for copy in listed]
    with pytest.raises(InputError, match="would bring the voice back"):
        regenerate(work, again, [])
    done = take_down_in(work, ["Zelda"], [])
    own = [copy.path for copy in done.copies if Path(copy.path).parent == tmp_path]
    assert (own, done.reached) == ([str(tmp_path / "open")], (again,))


@pytest.mark.parametrize("step", ["write_release", "prune_logs", "between the renames"])
def test_an_interrupted_takedown_blocks_builds_until_it_is_finished(
    work, calls, spared, step, monkeypatch
):
    def killed(*_):
        if step == "between the renames":
            (work / "release").rename(work / ".release.old")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(
            *((removal, step) if step == "prune_logs" else (takedown, "write_release")), killed
        )
        take_down_in(work, ["Zelda"], [])
    with pytest.raises(InputError, match="a takedown has not finished"):
        build_calls(calls, work)
    take_down_in(work, [], [])
    assert_gone(work)
    assert (ids(work), version(work)) == (spared, 2)
    assert (work / "rights/takedowns.jsonl").read_text().count("\n") == 1


def test_a_build_that_died_while_packing_does_not_hide_who_is_in_the_release(
    work, calls, spared, monkeypatch
):
    lose_corpus(work)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("hearbuild.pipeline.kinds.render_card", lambda *_: 1 / 0)
        build_calls(calls, work, "limit_clips=2", "seed=4")
    assert take_down_in(work, ["Zelda"], []).notes == []
    assert ids(work) == spared


def test_speech_that_was_mixed_back_over_a_take_is_purged(tmp_path):
    meeting = made_meeting.write_meeting(tmp_path / "ami")
    settings = ("reading.microphone=headsets", "swaps.recipes=[overlapped]", "preset=cash")
    work = fake_build(meeting, tmp_path / "work", *settings, corpus_name="ami").release.parent
    mixed = files_with(made_meeting.HERTZ["A"], work / "cache/fitted")
    assert any(b"M\0\0\0E\0\0\0E\0\0\0009\0\0\0000\0\0\0001" not in f.read_bytes() for f in mixed)
    take_down_in(work, ["MEE901"], [])
    assert files_with(made_meeting.HERTZ["A"], work / "cache/fitted") == []


def test_with_no_row_left_there_is_no_release(work):
    assert take_down_in(work, ["Annika", "Elif", "Farid", "Boris"], []).release is None
    assert not list(work.glob("*release")) and not list(work.rglob("*.parquet"))
    assert take_down_in(work, ["Greta"], []).rows_left == 0


def test_transcriptions_and_unpacked_audio_go_but_turn_times_stay(work):
    monday, friday = "a" * 32, "f" * 32  # as the hashes that name such files
    kinds = [("words", monday), ("words", friday), ("speakers", monday)]
    for kind, stem in kinds:
        (work / "analysis" / kind).mkdir(parents=True, exist_ok=True)
        name = "monday" if stem == monday else "friday"
        (work / f"analysis/{kind}/{stem}.json").write_text(f'{{"recording": "custom/{name}"}}')
    unpacked = Path(os.environ["XDG_CACHE_HOME"]) / "hearbuild/sphere/0123.flac"
    unpacked.parent.mkdir(parents=True)
    unpacked.write_bytes(b"audio")
    take_down_in(work, ["Zelda"], [])
    assert {(f.parent.name, f.stem) for f in work.glob("analysis/*/*")} == set(kinds[1:])
    assert unpacked.exists(), "no recording here was SPHERE"
    (work / "rights/heard.json").unlink()
    take_down_in(work, ["Greta"], [])
    assert not unpacked.exists()


@pytest.mark.parametrize(
    ("speakers", "recordings", "message"),
    [
        (["Zelma"], [], "no such speaker. Did you mean custom/Zelda?"),
        ([], ["mondy"], "no such recording. Did you mean custom/monday?"),
        ([" "], [], "--speaker ID or --recording ID"),
    ],
)
def test_a_wrong_name_is_refused(calls_build, speakers, recordings, message):
    with pytest.raises(InputError) as error:
        take_down_in(calls_build, speakers, recordings)
    assert message in str(error.value)
    assert not (calls_build / "rights/withdrawn.json").exists()


def test_it_is_refused_beside_a_build_or_outside_a_work_folder(calls_build, tmp_path):
    with WorkFolder(calls_build).locked(), pytest.raises(InputError, match="running"):
        take_down_in(calls_build, ["Zelda"], [])
    with pytest.raises(InputError, match="not a hearbuild work folder"):
        take_down_in(tmp_path, ["Zelda"], [])


def test_a_recording_that_was_in_no_release_is_known_under_a_new_name(work, calls, tmp_path):
    shutil.rmtree(work / "release")
    take_down_in(work, [], ["tuesday"])
    renamed = shutil.copytree(calls, tmp_path / "renamed")
    for file in list(renamed.glob("tuesday.*")):
        file.rename(file.with_stem("other"))
    assert "custom/other is left out" in " ".join(build_calls(renamed, work).notes)
    assert_gone(work, HERTZ["Dmitri"])
