import json

import pytest

from hearbuild import InputError, plan
from hearbuild.corpora import read_corpora
from hearbuild.corpora.analysis import pending_jobs
from hearbuild.pipeline.calibrate import run_pilot
from hearbuild.rights.lists import listed
from hearbuild.settings import load_settings
from standins.tones import faked, run_driver
from tests.releases import read_records
from tests.rights.calls import HERTZ, build_calls, files_with, own_names, rows_with


def settings_for(calls, *assignments):
    return load_settings(assignments=[f"corpora.custom={calls}", *assignments])


def test_a_speaker_who_may_not_be_cloned_is_heard_but_never_synthesised(calls, tmp_path):
    lists = ("rights.do_not_clone=[zelda, custom/Elif]", "swaps.matched_control=true")
    release = build_calls(calls, tmp_path, *lists).release
    for name in ("Zelda", "Elif"):
        assert rows_with(HERTZ[name], release)
        assert files_with(HERTZ[name], tmp_path / "cache/takes") == []
    assert files_with(HERTZ["Farid"], tmp_path / "cache/takes")


def test_excluded_speakers_and_recordings_are_heard_nowhere_and_not_named(calls, tmp_path):
    (tmp_path / "out.txt").write_text("Zelda\n")
    lists = (f"rights.exclude_speakers={tmp_path}/out.txt", "rights.exclude_recordings=friday")
    release = build_calls(calls, tmp_path / "work", *lists).release
    for name in ("Zelda", "Greta"):
        assert (rows_with(HERTZ[name], release), files_with(HERTZ[name], tmp_path)) == (set(), [])
    assert own_names(read_records(release), release.parent) == {"monday", "tuesday"}
    manifest = json.loads((release / "manifest.json").read_text())
    assert manifest["settings"]["rights"] == {"may_clone_custom": True}


@pytest.mark.parametrize("setting", ["do_not_clone", "exclude_speakers", "exclude_recordings"])
def test_an_entry_that_names_nothing_is_refused(calls, setting):
    typo = f"rights.{setting}=Zelma"
    with pytest.raises(InputError, match=f"rights.{setting}: 'Zelma' names no"):
        read_corpora(settings_for(calls, typo), need_audio=False)
    allowed = settings_for(calls, typo, "rights.allow_unmatched=true")
    assert "Zelma" in read_corpora(allowed, need_audio=False).warnings[0]


def test_an_empty_list_gets_a_warning(calls, tmp_path):
    (tmp_path / "list.txt").touch()
    settings = settings_for(calls, f"rights.do_not_clone={tmp_path}/list.txt")
    assert read_corpora(settings, need_audio=False).warnings == (
        "rights.do_not_clone: the list is empty.",
    )


def test_with_local_ids_a_name_can_be_limited_to_one_recording(calls):
    for entry, where in (("friday/Annika", ["friday"]), ("Annika", ["friday", "monday"])):
        reading = read_corpora(
            settings_for(calls, f"rights.do_not_clone={entry}"), need_audio=False
        )
        assert [each.id for each in reading.recordings if each.unclonable] == where


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_list_is_read_as_people_save_it(tmp_path, encoding):
    text = '#asked in May\r\n\r\n José \r\n- "Lee, Ann",\r\nSpeaker #2  # by mail\r\n'
    (tmp_path / "list.txt").write_bytes(text.encode(encoding))
    assert list(listed([str(tmp_path / "list.txt")])) == ["José", "Lee, Ann", "Speaker #2"]


@pytest.mark.parametrize(("name", "why"), [("a.txt", "cannot be read"), ("a.csv", "one name a")])
def test_a_missing_list_or_another_kind_of_file_is_refused(tmp_path, name, why):
    with pytest.raises(InputError, match=why):
        list(listed([str(tmp_path / name)]))


def test_an_excluded_recording_is_not_analysed(calls, tmp_path):
    for name in ("monday", "friday"):
        (tmp_path / f"{name}.wav").symlink_to(calls / f"{name}.wav")
    jobs = pending_jobs(settings_for(tmp_path, "rights.exclude_recordings=monday"), tmp_path / "w")
    assert {job.recording for job in jobs} == {"custom/friday"}


def test_cloning_a_users_own_corpus_needs_their_word(calls, tmp_path):
    refusal = "--set rights.may_clone_custom=true"
    with pytest.raises(InputError, match=refusal):
        build_calls(calls, tmp_path, "rights.may_clone_custom=false")
    with faked(calls, [], corpus_name="custom") as (settings, models):
        with pytest.raises(InputError, match=refusal):
            run_driver(settings, tmp_path, models, driver=run_pilot, swaps=1)
        assert not (tmp_path / "cache").exists()
        assert plan(settings, tmp_path).is_file()
    no_twins = ("rights.may_clone_custom=false", "preset=hear")
    assert build_calls(calls, tmp_path, *no_twins, "limit_clips=1").funnel.rows
