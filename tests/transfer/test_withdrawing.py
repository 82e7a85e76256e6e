import shutil

import pytest

from hearbuild import InputError, verify
from hearbuild.pipeline import takedown
from hearbuild.pipeline.kinds import take_down_in
from hearbuild.rights.purge import cache_labels
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.transfer.voices import read_bank
from tests.transfer.tones import records_in, tone_benchmark


@pytest.fixture
def folder(built, bank, tmp_path):
    """A copy of a build and of its bank, and a speaker who is in some of its items."""
    work = shutil.copytree(built["exam"], tmp_path / "work")
    own_bank = shutil.copytree(bank.parent, tmp_path / "bank") / bank.name
    heard = records_in(work)[0].turns[0].speaker
    return work, own_bank, next(each for each in read_bank(own_bank).speakers if each.id == heard)


def traces(work, speaker):
    cached = [f for f, of in cache_labels(WorkFolder(work)).items() if speaker.id in of.voices]
    rows = [r for r in records_in(work) if speaker.id in {turn.speaker for turn in r.turns}]
    logs = [
        name for name in ("plan.jsonl", "takes.jsonl") if speaker.id in (work / name).read_text()
    ]
    return [*cached, *rows, *logs]


def test_a_takedown_removes_the_voice_and_keeps_it_out(folder, cli):
    work, bank, speaker = folder
    before = traces(work, speaker)
    assert take_down_in(work, [speaker.id], (), dry_run=True).rows_heard
    assert traces(work, speaker) == before != []
    assert cli("takedown", work, "--speaker", speaker.name.upper()).returncode == 0
    assert not traces(work, speaker)
    assert verify(work).problems == ()
    assert 0 < verify(work).rows < 16
    assert "This is version 2" in (work / "release/README.md").read_text()

    bank.write_text(bank.read_text().replace(speaker.name, "A new name"))
    assert tone_benchmark("exam", bank, work).funnel.rows == 16
    assert not traces(work, speaker)
    assert "delete any version before 2" in (work / "release/README.md").read_text()


def test_a_build_heeds_a_withdrawal_in_the_bank(folder):
    work, bank, speaker = folder
    row = f"{speaker.audio.name},{speaker.sex},"
    bank.write_text(bank.read_text().replace(f"{row}yes", f"{row}withdrawn"))
    speaker.audio.unlink()
    assert f"Took down {speaker.name}" in tone_benchmark("exam", bank, work).notes[0]
    assert not traces(work, speaker)
    assert not tone_benchmark("exam", bank, work).notes


def test_an_interrupted_takedown_holds_up_builds_until_it_is_finished(folder, monkeypatch):
    work, bank, speaker = folder
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(takedown, "write_release", lambda *_: 1 / 0)
        take_down_in(work, [speaker.name], ())
    with pytest.raises(InputError, match="has not finished"):
        tone_benchmark("exam", bank, work)
    assert take_down_in(work, (), ()).release_version == 2
    assert not traces(work, speaker)


def test_an_unknown_speaker_is_refused(folder):
    with pytest.raises(InputError, match="Did you mean Private Person"):
        take_down_in(folder[0], ["Privat Person 1"], ())
