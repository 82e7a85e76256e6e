"""What a folder keeps, hides and keeps apart when the user asks for nothing."""

import json
import shutil
import stat

import pytest

import hearbuild
from hearbuild import BuildError, InputError, load_settings
from hearbuild.pipeline.kinds import take_down_in
from hearbuild.pipeline.launch import check_build
from hearbuild.rights.lists import IN_PUBLISHED_HEAR, Restrictions, keep_lists, with_kept_lists
from hearbuild.rights.provenance import Aliases
from hearbuild.storage.files import read_jsonl
from hearbuild.storage.hashing import digest
from hearbuild.storage.workfolder import WorkFolder
from tests.releases import read_records
from tests.rights.calls import HERTZ, build_calls, rows_with


def run_with(work, *assignments):
    """The lists that a run has, which the folder then keeps."""
    settings = with_kept_lists(load_settings(None, assignments), work)
    keep_lists(settings, work)
    return settings.rights


def test_a_build_without_the_flags_keeps_the_lists(calls, tmp_path):
    lists = ("rights.exclude_recordings=tuesday", "rights.exclude_speakers=Zelda")
    build_calls(calls, tmp_path, *lists, "rights.do_not_clone=Annika")
    release = build_calls(calls, tmp_path).release
    saved = json.loads((tmp_path / "settings.released.json").read_text())["rights"]
    assert (saved["do_not_clone"], saved["exclude_recordings"]) == (["Annika"], ["tuesday"])
    assert not rows_with(HERTZ["Zelda"], release) | rows_with(HERTZ["Dmitri"], release)
    cloned = {line["to_voice"] for line in read_jsonl(tmp_path / "takes.jsonl")}
    assert cloned and not any("Annika" in voice for voice in cloned)
    build_calls(calls, tmp_path, "rights.lift=tuesday")
    assert rows_with(HERTZ["Dmitri"], release) and not rows_with(HERTZ["Zelda"], release)


def test_a_name_stays_when_its_file_loses_it_or_is_lost(tmp_path):
    work, file = WorkFolder.open(tmp_path / "work"), tmp_path / "out.txt"
    file.write_text("Ann\nBob\n")
    run_with(work, f"rights.do_not_clone={file}", f"rights.disjoint_from={tmp_path}/test")
    file.write_text("Bob\n")
    assert run_with(work).do_not_clone == (str(file), "Ann")
    with pytest.raises(InputError, match="still has a name"):
        run_with(work, f"rights.do_not_clone={file}", "rights.lift=Bob")
    file.unlink()
    assert run_with(work, "rights.do_not_clone=[]").do_not_clone == ("Ann", "Bob")
    assert run_with(work, "rights.do_not_clone=Ann", "rights.lift=ann").do_not_clone == ("Bob",)
    assert run_with(work).disjoint_from == (tmp_path / "test",)
    assert run_with(work, f"rights.lift={tmp_path}/test").disjoint_from == ()
    with pytest.raises(InputError, match="Did you mean Bob"):
        run_with(work, "rights.lift=Bobb")


def test_an_older_folder_keeps_the_lists_of_its_saved_settings(tmp_path):
    work = WorkFolder.open(tmp_path)
    work.released_settings.write_text('{"rights": {"exclude_speakers": ["Ann"]}}')
    assert run_with(work).exclude_speakers == ("Ann",)


def test_a_typo_is_not_kept(calls, tmp_path):
    with pytest.raises(InputError, match="names no speaker"):
        build_calls(calls, tmp_path, "rights.do_not_clone=Zleda")
    assert run_with(WorkFolder(tmp_path)).do_not_clone == ()


def test_nothing_public_names_a_recording_or_confirms_a_guess(work, tmp_path):
    hearbuild.export(work, "annotations", tmp_path / "open")
    records, aliases = read_records(work), Aliases.of(WorkFolder(work))
    files = [*(tmp_path / "open").iterdir(), *work.glob("release/*.*")]
    public = "".join(file.read_text() for file in files) + repr(records)
    assert {f"custom/{day}" for day in ("monday", "tuesday", "friday")} == {*aliases.names.values()}
    for key in aliases.names.values():
        guesses = [digest(key, r.clip_start, r.clip_end, length=12) for r in records]
        secrets = (key.partition("/")[2], digest(key, length=12), aliases.salt, *guesses)
        assert not [each for each in secrets if each in public]


def test_a_recording_is_taken_down_by_its_alias(work):
    names = Aliases.of(WorkFolder(work)).names
    alias = next(alias for alias in names if names[alias] == "custom/tuesday")
    assert take_down_in(work, [], [alias]).found == ["custom/tuesday"]


def test_a_work_folder_is_closed_to_others_but_not_to_its_group(tmp_path):
    (shared := tmp_path / "team").mkdir()
    shared.chmod(0o2775)
    assert stat.S_IMODE(WorkFolder.open(shared).root.stat().st_mode) == 0o2770
    assert not WorkFolder.open(tmp_path / "new").root.stat().st_mode & stat.S_IRWXO
    (everyones := tmp_path / "tmp").mkdir()
    everyones.chmod(0o1777)
    with pytest.raises(InputError, match="shared by all users"):
        WorkFolder.open(everyones)


@pytest.mark.parametrize("name", ["timing.json", "report.html", "analysis", "review", "rights"])
def test_a_folder_of_other_files_is_refused_where_a_name_clashes(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=f"would overwrite its {name}"):
        WorkFolder.open(tmp_path)


def test_a_users_files_outlast_a_rebuild_and_a_takedown(calls, tmp_path):
    release = build_calls(calls, work := tmp_path / "work").release
    names = ("release/LICENSE", "release/.git/objects/ab", "release/data/notes.txt")
    own = [work / name for name in (*names, "analysis/results/scores.json", "cache/my/notes.txt")]
    for file in own:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("mine")
    card = release / "README.md"
    card.write_text(edited := card.read_text() + "\n## Our own words\n")
    for _ in range(2):
        build_calls(calls, work)
        assert card.read_text() == edited and hearbuild.verify(work).passed
    notes = " ".join(take_down_in(work, ["Zelda"], []).notes)
    assert "may hold the voice: .git, LICENSE, notes.txt" in notes and "README.edited" in notes
    assert [file.read_text() for file in work.glob("README.edited-*.md")] == [edited]
    assert card.read_text() != edited and hearbuild.verify(work).passed
    assert take_down_in(work, [], ["monday", "tuesday", "friday"]).release is None
    assert {file.read_text() for file in own} == {"mine"}


@pytest.mark.parametrize("left_out", ["preset=cash", "split=all", "models=lite"])
def test_a_flag_that_is_left_out_replaces_no_release(work, calls, left_out):
    given = {"preset=cash", "split=all", "models=lite"} - {left_out}
    given |= {f"corpora.custom={calls}", "rights.may_clone_custom=true"}
    with pytest.raises(InputError, match=f"built with --{left_out.replace('=', ' ')}, and without"):
        check_build(load_settings(None, sorted(given)), WorkFolder(work))
    check_build(load_settings(None, sorted({*given, left_out})), WorkFolder(work))


def test_the_second_build_shares_no_recording_with_the_first(calls, tmp_path, new_user):
    test, train = tmp_path / "a/test", tmp_path / "b/train"
    hear = ("split=null", "preset=hear")
    build_calls(calls, test, *hear, "rights.exclude_recordings=tuesday")
    renamed = shutil.copytree(calls, tmp_path / "copy")
    for file in list(renamed.iterdir()):
        file.rename(file.with_stem(file.stem.upper()))
    result = build_calls(renamed, train, "split=null")
    assert any(
        f"2 recordings are left out. They are in the hear release {test}" in n for n in result.notes
    )
    assert not rows_with(HERTZ["Boris"], train) and rows_with(HERTZ["Dmitri"], train)

    before = len(read_records(test))
    build_calls(calls, train, "split=all")
    assert rows_with(HERTZ["Boris"], train)
    build_calls(calls, test, *hear)
    assert len(read_records(test)) == before
    with pytest.raises(BuildError, match=r"No recording can be used.*split/train\.txt"):
        build_calls(calls, tmp_path / "c/test", *hear)


@pytest.mark.parametrize(
    ("given", "is_out"),
    [
        (["preset=cash"], True),
        (["preset=cash", "split=train"], True),
        (["preset=cash", "split=all"], False),
        (["preset=hear", "split=train"], False),
    ],
)
def test_training_leaves_out_the_meetings_of_the_published_benchmark(given, is_out):
    lists = Restrictions(load_settings(None, given), None)
    assert set(map(lists.excludes, IN_PUBLISHED_HEAR)) == {is_out}
    assert "icsi/Bmr019" in IN_PUBLISHED_HEAR and not lists.excludes("icsi/Bmr020")
