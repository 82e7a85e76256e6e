"""The split, the arms, and a release in a DataLoader."""

import json
import random
import shutil
from collections import Counter
from itertools import chain
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hearbuild import InputError, export
from hearbuild.audio.io import decode_flac
from hearbuild.release.export.rows import hold_out
from hearbuild.release.layout import RECORD_SCHEMA
from hearbuild.release.packing import speaker_groups
from hearbuild.rights.provenance import ClipSources, Provenance, RowSources
from hearbuild.table import with_column
from hearbuild.training import PairSampler, ReleaseDataset, collate
from tests.releases import prompts, read_records, shard_files

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def meetings(speakers, borrowed):
    """A question for each recording, and a pair whose twin holds each voice that it borrows."""
    heard, rows = Provenance(), []
    for key, voices in speakers.items():
        heard.clips[key] = ClipSources(recording=key, speakers=voices[:-1], others=voices[-1:])
        own = [(key, None, ())]
        for voice in borrowed.get(key, ()):
            own += [
                (f"{key}+{voice}", f"{key}+{voice}", ()),
                (f"{key}+{voice}!", f"{key}+{voice}", [voice]),
            ]
        for name, pair, added in own:
            heard.rows[name] = RowSources(voices=added)
            corpus, recording = key.split("/")
            ids = {"question_id": name, "pair_id": pair, "clip_id": key, "recording_id": recording}
            rows.append(ids | {"source_corpus": corpus, "subtaxonomy": "CVA", "task_name": "none"})
    return pa.Table.from_pylist(rows, RECORD_SCHEMA), heard


@pytest.mark.parametrize("seed", range(20))
def test_no_voice_is_on_both_sides_and_only_questions_that_cross_are_lost(seed):
    rng, people = random.Random(seed), [f"ami/p{number}" for number in range(80)]
    speakers = {f"ami/m{number}": rng.sample(people, 2) for number in range(20)}
    borrowed = {key: rng.sample(sorted({*chain(*speakers.values())}), 2) for key in speakers}
    rows, heard = meetings(speakers, borrowed)
    split = hold_out(rows, speaker_groups(rows, heard), 0.3, "")
    clips = {name: name.partition("+")[0] for name in heard.rows}
    training, validation = (
        {voice for name in side for voice in heard.voices_in(clips[name], name)}
        for side in (split.training, split.validation)
    )
    assert training and validation and training.isdisjoint(validation)
    lost = clips.keys() - split.training - split.validation
    for name in lost:
        voice = name.partition("+")[2].rstrip("!")
        assert (voice in validation) != (clips[name] in split.validation)
    assert not lost or f"{len(lost)} rows (CVA {len(lost)})" in split.notes[1]


def test_recordings_with_ids_of_their_own_may_all_share_a_speaker():
    speakers = {"custom/a": ["custom/a/Ann"], "custom/b": ["custom/b/Bo"], "ami/c": ["ami/Cy"]}
    rows, heard = meetings(speakers, {})
    groups = speaker_groups(rows, heard)
    assert [group.recordings for group in groups] == [["ami/c"], ["custom/a", "custom/b"]]
    heard.rows["ami/c"] = RowSources(unknown=True)
    assert speaker_groups(rows, heard) == []


@pytest.fixture
def release(tone_builds, tmp_path):
    return shutil.copytree(tone_builds["cash"].release, tmp_path / "release")


def with_groups(release, groups):
    manifest = json.loads((file := release / "manifest.json").read_text())
    file.write_text(json.dumps(manifest | {"speaker_groups": groups}))


def ids(dataset):
    return {item["question_id"] for item in dataset}


def test_an_older_release_is_split_by_its_work_folder_or_not_at_all(tone_builds, release, tmp_path):
    def held_out(folder, **flags):
        done = export(folder, "grpo", tmp_path / "out", **flags)
        return (tmp_path / "out/validation.jsonl").read_text(), done.notes[0]

    rows, note = held_out(release)
    assert rows and "No speaker is on both sides" in note
    assert "id9" not in (release / "manifest.json").read_text()
    work = shutil.copytree(tone_builds["cash"].release.parent, tmp_path / "work")
    with_groups(work / "release", [])
    assert held_out(work) == (rows, note)

    as_one = [{"recordings": ["voxmm/talk0", "voxmm/talk1"], "lent_to": []}]
    for groups, cause in ([], "does not say"), (as_one, "shared speakers link all"):
        with_groups(release, groups)
        rows, note = held_out(release)
        assert not rows and cause in note
        with pytest.raises(InputError, match=cause):
            ReleaseDataset(release, "validation")
    rows, note = held_out(release, validation_by="recordings")
    assert rows and "Speakers may be on both sides" in note


def test_the_arms_share_their_validation_and_can_be_as_large(release, tmp_path):
    records = {record.question_id: record for record in read_records(release)}

    def arm(**flags):
        out = export(release, "grpo", tmp_path / "out", **flags).index.parent
        training, validation = (
            {json.loads(line)["question_id"] for line in (out / name).read_text().splitlines()}
            for name in ("train.jsonl", "validation.jsonl")
        )
        assert {file.stem for file in out.glob("audio/*")} == training | validation
        assert ids(ReleaseDataset(release, "training", **flags)) == training
        assert ids(ReleaseDataset(release, "validation", **flags)) == validation
        return [records[name] for name in training], validation

    whole, held_out = arm()
    (without, same), (equal, also) = arm(without_hard_negatives=True), arm(equal_arms=True)
    assert held_out == same == also and any(records[name].swap for name in held_out)
    assert set(without) == {record for record in whole if not record.swap}
    assert Counter(r.task for r in equal) == Counter(r.task for r in without)
    twinned = {record.pair_id for record in equal if record.swap}
    assert twinned and twinned <= {record.pair_id for record in equal if not record.swap}


@pytest.mark.parametrize("start", ["fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_two_workers_give_every_row_once_with_its_own_audio(start, release):
    data = pytest.importorskip("torch.utils.data")
    dataset, records = ReleaseDataset(release), read_records(release)
    answers = {record.question_id: record.answer_idx for record in records}
    flacs = dict(prompts(release, answers))
    assert dataset[0]["reply"].startswith("Speaker 1: ")  # The workers inherit what this has read.
    sampler = PairSampler(dataset, 6, workers=2)
    loader = data.DataLoader(
        dataset,
        batch_sampler=sampler,
        collate_fn=collate,
        num_workers=2,
        multiprocessing_context=start,
    )
    for batch in loader:
        for row, name in enumerate(batch["question_id"]):
            audio, length = batch["audio"][row], batch["audio_lengths"][row]
            assert np.array_equal(audio[:length], decode_flac(flacs.pop(name)))
            assert not audio[length:].any() and batch["answer_idx"][row] == answers[name]
    assert not flacs


def test_a_dataset_names_what_is_wrong(release):
    with pytest.raises(InputError, match="needs part='training' or"):
        ReleaseDataset(release, validation_share=0.1)
    with pytest.raises(InputError, match="a question and its twins are up to"):
        PairSampler(ReleaseDataset(release), 1)
    shard_files(release)[0].unlink()
    with pytest.raises(InputError, match=r"rows are in no shard"):
        ReleaseDataset(release)
    records = pq.read_table(file := release / "meta/rows.parquet")
    pq.write_table(with_column(records, "answer_idx", [0] * len(records)), file)
    with pytest.raises(InputError, match=r"rows\.parquet: is damaged"):
        ReleaseDataset(release)


def test_an_open_dataset_stops_at_a_takedown(cli, tone_builds, tmp_path):
    work = shutil.copytree(tone_builds["cash"].release.parent, tmp_path / "work")
    dataset = ReleaseDataset(work)
    first = dataset[0]["question_id"]
    (work / "release/manifest.json").touch()
    assert dataset[0]["question_id"] == first
    (record,) = (each for each in read_records(work / "release") if each.question_id == first)
    assert cli("takedown", work, "--recording", record.recording_id).returncode == 0
    with pytest.raises(InputError, match="has had a takedown since"):
        dataset[0]
    assert first not in ids(ReleaseDataset(work))


def test_a_dataset_of_a_benchmark_says_so(tone_builds):
    with pytest.warns(UserWarning, match="a model trained on it cannot be scored on it"):
        ReleaseDataset(tone_builds["hear"].release)


@pytest.mark.parametrize(("size", "world_size", "workers"), [(4, 1, 0), (8, 3, 2), (200, 50, 4)])
def test_each_pair_is_in_one_batch_of_one_rank_in_every_epoch(size, world_size, workers):
    rng, indexes = random.Random(0), iter(range(10**6))
    groups = [
        [[next(indexes) for _ in range(rng.randint(1, 4))] for _ in range(6)] for _ in range(200)
    ]
    dataset = SimpleNamespace(pairs_by_row_group=lambda: groups)
    group_of = {row: number for number, own in enumerate(groups) for row in chain(*own)}
    samplers = [
        PairSampler(dataset, size, workers=workers, rank=rank, world_size=world_size)
        for rank in range(world_size)
    ]
    length, epochs = len(samplers[0]), [[list(each) for each in samplers] for _ in range(3)]
    for ranks in epochs:
        assert {len(batches) for batches in ranks} == {length}
        batches = {tuple(batch) for batch in chain(*ranks)}
        assert sorted(chain(*batches)) == list(group_of) and max(map(len, batches)) == size
        assert length * world_size - len(batches) < world_size
        batch_of = {row: batch for batch in batches for row in batch}
        assert all(len({batch_of[row] for row in pair}) == 1 for pair in chain(*groups))
        if size < 100:  # Few row groups are read by two workers.
            lanes = [own[n :: workers or 1] for own in ranks for n in range(workers or 1)]
            assert sum(len({group_of[row] for row in chain(*own)}) for own in lanes) < 300
    assert epochs[0] != epochs[1] != epochs[2]
    samplers[0].set_epoch(1)
    assert list(samplers[0]) == epochs[1][0]
