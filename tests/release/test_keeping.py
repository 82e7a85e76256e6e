import errno
import json
import os
import shutil

import pyarrow.parquet as pq
import pytest
import soundfile

from hearbuild import verify
from hearbuild.audio.io import decode_flac, to_pcm
from hearbuild.release import clip_rows, shards
from hearbuild.release.manifest import read_manifest
from standins.editing import edit_rows, reseal
from standins.tones import InProcess, fake_build

CLIPS = ("limit_clips=4", "clips.min_seconds=15", "clips.max_seconds=22")
SAME = (*CLIPS, "release.shard_megabytes=4")
SMALL_SHARDS = (*CLIPS, "release.shard_megabytes=1")
AFRESH = "release.keep_rows=false"


class Preempted(Exception):  # noqa: N818
    pass


@pytest.fixture(scope="module")
def first_build(tone_corpus, tmp_path_factory):
    return fake_build(tone_corpus, tmp_path_factory.mktemp("first"), *SAME).release.parent


@pytest.fixture
def out(first_build, tmp_path):
    return shutil.copytree(first_build, tmp_path / "out")


@pytest.fixture
def written(monkeypatch):
    """The shards that are encoded. With a None in it, the third of them breaks off."""
    paths, replacing = [], shards.replacing

    def watched(path):
        if None in paths and len(paths) == 3:
            raise Preempted
        paths.append(path)
        return replacing(path)

    monkeypatch.setattr(shards, "replacing", watched)
    return paths


def data_files(out):
    files = json.loads((out / "release/manifest.json").read_text())["files"]
    return {name: sha256 for name, sha256 in files.items() if name.startswith("data/")}


def test_a_shard_is_the_same_when_idle_workers_lend_it_threads(tone_corpus, out, monkeypatch):
    earlier, threads, threaded_map = data_files(out), [], clip_rows.threaded_map
    monkeypatch.setattr(
        clip_rows, "threaded_map", lambda *given: threads.append(given[2]) or threaded_map(*given)
    )
    shutil.rmtree(out / "release")
    fake_build(tone_corpus, out, *SAME, runner=InProcess(workers=3 * len(earlier)))
    assert set(threads) == {3}
    assert data_files(out) == earlier


def test_packing_goes_on_where_it_broke_off(tone_corpus, out, written):
    earlier = data_files(out)
    written.append(None)
    with pytest.raises(Preempted):
        fake_build(tone_corpus, out, *SMALL_SHARDS)
    assert data_files(out) == earlier
    written.clear()
    built = fake_build(tone_corpus, out, *SMALL_SHARDS)
    new = set(data_files(out).values()) - set(earlier.values())
    assert len(written) == len(new) - 2 > 0
    assert verify(built.release).passed
    assert not list(out.glob(".packing/*.parquet"))


@pytest.mark.parametrize("has_hard_links", [True, False])
def test_only_a_damaged_shard_is_encoded_again(
    tone_corpus, out, written, monkeypatch, has_hard_links
):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    if not has_hard_links:
        monkeypatch.setattr(os, "link", refuse)
    shutil.rmtree(out / "release")
    fake_build(tone_corpus, out, *SMALL_SHARDS)
    whole = data_files(out)
    (out / "release" / min(whole)).write_bytes(b"damaged")
    written.clear()
    built = fake_build(tone_corpus, out, *SMALL_SHARDS)
    assert (len(written), data_files(out)) == (1, whole)
    assert verify(built.release).passed


def test_uncompressed_shards_stay_as_they_are(tone_corpus, out, written):
    edit_rows(out / "release", "data/*.parquet", lambda row: None)
    reseal(out / "release")
    earlier = data_files(out)
    built = fake_build(tone_corpus, out, *SAME)
    assert (written, data_files(out)) == ([], earlier)
    assert read_manifest(built.release).release_version == 1


def test_a_changed_audio_file_is_packed_again(tone_corpus, out, tmp_path):
    corpus = shutil.copytree(tone_corpus, tmp_path / "corpus")
    fake_build(corpus, out, *SMALL_SHARDS)
    before = data_files(out)
    for path in (path for path in corpus.rglob("*") if path.suffix in (".wav", ".flac")):
        samples, rate = soundfile.read(path)
        stat = path.stat()
        soundfile.write(path, samples / 2, rate)
        os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns + 1_000_000_000))
    fake_build(corpus, out, *SMALL_SHARDS, AFRESH)
    assert set(before.values()).isdisjoint(data_files(out).values())


def test_a_prompts_samples_are_those_of_its_shard(tone_corpus, out, monkeypatch):
    rows, render = [], clip_rows._render_clip
    monkeypatch.setattr(
        clip_rows, "_render_clip", lambda own, cache: rows.extend(own) or render(own, cache)
    )
    built = fake_build(tone_corpus, out, *SMALL_SHARDS, AFRESH)
    table = pq.read_table(built.release / "data", columns=["question_id", "audio"])
    shipped = {row["question_id"]: row["audio"]["bytes"] for row in table.to_pylist()}
    for mix, flac in zip(rows, shipped.values(), strict=True):
        assert (mix.samples(out / "cache") == to_pcm(decode_flac(flac))).all()
