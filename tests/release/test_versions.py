"""A change to the rows raises the version, and nothing else does. The models are fakes."""

import json
import shutil

import pytest

from hearbuild import InputError, verify
from hearbuild.pipeline.kinds import take_down_in
from hearbuild.release.manifest import read_manifest
from standins.editing import edit_manifest
from standins.tones import fake_build
from tests.releases import read_records, shard_files

SMALL = ("questions.mix={IR: 2, CVA: 1}", "questions.per_task=1", "limit_clips=2")


@pytest.fixture(scope="module")
def first(tone_corpus, tmp_path_factory):
    return fake_build(tone_corpus, tmp_path_factory.mktemp("first"), *SMALL).release.parent


@pytest.fixture
def work(first, tmp_path):
    return shutil.copytree(first, tmp_path / "work")


def history(work):
    manifest = read_manifest(work / "release")
    assert manifest.release_version == manifest.history[-1].number
    return [(v.number, v.rows, v.added, v.removed, v.changed) for v in manifest.history]


def ids(work):
    return {record.question_id for record in read_records(work)}


def test_the_card_counts_what_each_version_added_and_removed(work, tone_corpus):
    one = ids(work)
    assert "This is version" not in (work / "release/README.md").read_text()
    notes = fake_build(tone_corpus, work, *SMALL, "limit_clips=4").notes
    two = ids(work)
    assert f"now version 2. Rows added: {len(two - one)}, removed: 0, changed: 0." in notes[-1]
    assert "taken down, so delete" not in (work / "release/README.md").read_text()
    take_down_in(work, [], ["talk0"])
    three = ids(work)
    fake_build(tone_corpus, work, *SMALL, "limit_clips=null")
    four = ids(work)
    assert one < two > three < four
    assert history(work) == [
        (1, len(one), len(one), 0, 0),
        (2, len(two), len(two - one), 0, 0),
        (3, len(three), 0, len(two - three), 0),
        (4, len(four), len(four - three), 0, 0),
    ]
    card = (work / "release/README.md").read_text()
    assert "**This is version 4.** A speaker or recording was taken down" in card
    assert "delete any version before 3.\n\n| Version |" in card
    assert f"\n| 3 | {len(three)} | 0 | {len(two - three)} | 0 |\n| 4 |" in card


@pytest.mark.parametrize(
    ("damage", "assignment"),
    [
        (lambda _: None, "release.contact=me@example.org"),
        (lambda _: None, "release.shard_megabytes=1"),
        (lambda _: None, "release.keep_rows=false"),
        (lambda release: shard_files(release)[0].unlink(), "seed=0"),
        (shutil.rmtree, "seed=0"),
    ],
)
def test_the_same_rows_keep_their_version(work, tone_corpus, damage, assignment):
    before = history(work)
    damage(work / "release")
    fake_build(tone_corpus, work, *SMALL, assignment)
    assert history(work) == before


def test_no_number_is_used_twice_though_the_release_is_lost(work, tone_corpus):
    rows = len(ids(work))
    shutil.rmtree(work / "release")
    fake_build(tone_corpus, work, *SMALL, "seed=5")
    assert history(work)[1:] == [(2, len(ids(work)), len(ids(work)), rows, 0)]


def test_other_audio_under_the_same_id_is_a_change(work, tone_corpus, monkeypatch):
    monkeypatch.setattr("hearbuild.release.clip_rows._PEAK", 0.01)
    fake_build(tone_corpus, work, *SMALL, "release.keep_rows=false")
    voiced = sum(record.option_speakers is not None for record in read_records(work))
    assert voiced and history(work)[-1] == (2, len(ids(work)), 0, 0, voiced)


def test_another_preset_says_how_many_rows_go(work, tone_corpus):
    rows = len(ids(work))
    notes = " ".join(fake_build(tone_corpus, work, "preset=cash", "limit_clips=2").notes)
    assert f"{rows} released rows were taken out: they are of the preset hear" in notes
    assert verify(work).passed


def test_a_newer_release_is_never_replaced(work, tone_corpus):
    edit_manifest(work / "release", lambda manifest: manifest.update(format_version=2))
    with pytest.raises(InputError, match="Upgrade hearbuild"):
        fake_build(tone_corpus, work, *SMALL)
    with pytest.raises(InputError, match="Upgrade hearbuild"):
        take_down_in(work, [], ["talk0"])
    assert json.loads((work / "release/manifest.json").read_text())["format_version"] == 2
