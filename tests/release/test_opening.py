"""`Release.open` on each thing that it takes, and how often a build reads a shard."""

import hashlib
import shutil
import subprocess
import sys
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hearbuild
from hearbuild import InputError
from hearbuild.release import shards, splice_audit
from hearbuild.release.reading import Release
from hearbuild.rights.lists import Withdrawal, Withdrawals
from hearbuild.table import column
from standins.tones import fake_build, one_partition
from tests.transfer.tones import tone_benchmark, write_tone_bank

HEAVY = ("prefect", "dask", "torch", "librosa", "sklearn", "openai", "starlette")
SAME = ("limit_clips=4", "release.shard_megabytes=20")


@pytest.fixture
def work(tone_builds, tmp_path):
    return shutil.copytree(tone_builds["hear"].release.parent, tmp_path / "work")


@pytest.mark.parametrize("preset", ["hear", "cash"])
@pytest.mark.parametrize("part", [".", "release", "release/meta/rows.parquet"])
def test_a_work_folder_its_release_and_its_records_are_one_release(tone_builds, preset, part):
    built = tone_builds[preset]
    release = Release.open(built.release.parent / part)
    assert (release.folder, release.preset) == (built.release, preset)
    assert len(release.rows) == release.manifest.counts.rows == built.funnel.rows
    last = column(release.rows, "question_id")[-1]
    assert [(name, flac[:4]) for name, flac in release.audio([last, "no row"])] == [(last, b"fLaC")]


def test_a_plan_stands_for_a_release_only_where_that_is_asked(work, tmp_path):
    shutil.rmtree(work / "release")
    with pytest.raises(InputError, match="holds no release"):
        Release.open(work)
    lines = len((work / "plan.jsonl").read_text().splitlines())
    for path in (work, shutil.copy(work / "plan.jsonl", tmp_path / "mine.jsonl")):
        planned = Release.open(path, or_plan=True)
        assert (len(planned.rows), planned.preset, planned.shards) == (lines, "hear", [])


@pytest.fixture(scope="module")
def benchmarks(tmp_path_factory):
    root = tmp_path_factory.mktemp("benchmarks")
    bank = write_tone_bank(root)
    return {n: tone_benchmark(n, bank, root / n, "target_rows=4").release for n in ("wdyl", "fts")}


@pytest.mark.parametrize("inside", ["", "data", "{name}", "{name}/data"])
def test_each_folder_of_the_published_hear_opens_in_place(
    tone_builds, benchmarks, tmp_path, inside
):
    def publish(release, folder, name):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        for file in release.glob("data/*"):
            shutil.copy(file, tmp_path / folder / f"{name}-{file.name}")

    publish(tone_builds["hear"].release, "data", "hear")
    publish(tone_builds["cash"].release, f"CASH-60K/{inside.format(name='train')}", "cash")
    for name, release in benchmarks.items():
        publish(release, f"ood_benchmark/{inside.format(name=name)}", name)
    expected = {
        ".": ("hear", tone_builds["hear"].funnel.rows),
        "CASH-60K": ("cash", tone_builds["cash"].funnel.rows),
        "ood_benchmark": ("ood_benchmark", 8),
    }
    for folder, (preset, rows) in expected.items():
        release = Release.open(tmp_path / folder)
        assert (release.preset, len(release.rows)) == (preset, rows)
        pair = hearbuild.read_pairs(tmp_path / folder)[-1]
        assert len(pair.original.audio) == len(pair.twins[0].audio) > 0
        assert pair.original.record is None


def test_every_reader_refuses_a_release_whose_takedown_is_open(work, tmp_path):
    Withdrawals(takedowns=[Withdrawal(speakers=("id90000",))]).save(work)
    for read in (
        hearbuild.audit,
        hearbuild.read_pairs,
        hearbuild.listen,
        lambda path: hearbuild.score(path, tmp_path / "replies.csv"),
        lambda path: hearbuild.compare(path, path),
        lambda path: hearbuild.export(path, "annotations", tmp_path / "export"),
    ):
        with pytest.raises(InputError, match="a takedown has not finished"):
            read(work / "release")
    assert "a takedown has not finished" in hearbuild.verify(work).problems[0]


def test_commands_on_a_release_load_no_heavy_library(work, tmp_path):
    code = f"""
import sys, hearbuild
from hearbuild.cli.app import app
work = {str(work)!r}
app(["verify", work], standalone_mode=False)
app(["audit", work], standalone_mode=False)
app(["takedown", work, "--speaker", "id90000", "--dry-run"], standalone_mode=False)
try:
    hearbuild.publish(work, {str(tmp_path / "bucket")!r})
except hearbuild.InputError as error:
    assert "release.contact" in str(error)
print([name for name in {HEAVY!r} if name in sys.modules])
"""
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert ran.stdout.splitlines()[-1:] == ["[]"], ran.stderr


def test_a_shard_is_hashed_in_the_pass_that_reads_its_audio(tone_builds):
    release = Release.open(tone_builds["cash"].release)
    stored = [shards.StoredShard.read(path) for path in release.shards]
    assert [each.sha256 for each in stored] == [
        hashlib.sha256(path.read_bytes()).hexdigest() for path in release.shards
    ]
    assert [md5 for each in stored for md5 in each.md5s.values()] == column(
        release.rows, "audio_md5"
    )


@pytest.fixture
def audio_read(monkeypatch):
    """How often the audio of each row group is read, by its first row."""
    counts, read = Counter(), pq.ParquetFile.read_row_group

    def counted(parquet, *given, **options):
        table: pa.Table = read(parquet, *given, **options)
        if "audio" in table.column_names:
            counts[table["question_id"][0].as_py()] += 1
        return table

    monkeypatch.setattr(pq.ParquetFile, "read_row_group", counted)
    return counts


def test_a_rebuild_reads_each_shard_once_and_a_partition_none(
    tone_corpus, work, monkeypatch, audio_read
):
    monkeypatch.setattr(splice_audit, "_MIN_SWAPS", 2)
    fake_build(tone_corpus, work, *SAME)
    card = (work / "release/README.md").read_text()
    assert "AUC" in card
    audio_read.clear()
    fake_build(tone_corpus, work, *SAME)
    assert set(audio_read.values()) == {1}
    assert (work / "release/README.md").read_text() == card

    opened, open_parquet = [], pq.ParquetFile.__init__
    monkeypatch.setattr(
        pq.ParquetFile,
        "__init__",
        lambda self, file, **options: (
            opened.append(file.name) or open_parquet(self, file, **options)
        ),
    )
    fake_build(tone_corpus, work, *SAME, "limit_clips=6", driver=one_partition(0, 2))
    assert set(opened) == {"rows.parquet"}


def test_dividing_a_shard_copies_each_row_group_once(tone_corpus, work, monkeypatch, audio_read):
    monkeypatch.setattr(shards, "_MOST_ROW_GROUP_BYTES", 1)
    fake_build(tone_corpus, work, *SAME, "release.keep_rows=false")
    audio_read.clear()
    fake_build(tone_corpus, work, *SAME, "release.shard_megabytes=1")
    assert len(Release.open(work).shards) > 2
    assert max(audio_read.values()) == 2  # to check it, and to copy it


def test_a_damaged_manifest_does_not_keep_anyone_from_the_rows(work):
    rows = Release.open(work).rows
    (work / "release/manifest.json").write_text("{")
    assert Release.open(work).rows == rows
