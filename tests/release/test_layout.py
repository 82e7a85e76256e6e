import json
import shutil
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile
import yaml

from hearbuild import load_settings
from hearbuild.audio.io import RATE, decode_flac
from hearbuild.release import shards
from hearbuild.release.card import ran_published_gates
from hearbuild.release.layout import data_schema
from hearbuild.release.manifest import public_settings, read_manifest
from hearbuild.release.shards import shard_rows
from standins.tones import pitch_of
from tests.releases import read_records, shard_files

SHARED = [
    *("question_id", "clip_id", "source_corpus", "taxonomy", "subtaxonomy", "task_name"),
    *("overlap", "variant", "question", "options", "answer_idx", "answer", "audio"),
    *(f"option_audio_{letter}" for letter in "ABCDE"),
]
PUBLISHED = {
    "hear": ("test", [*SHARED, "answer_audio"]),
    "cash": ("train", [*SHARED, "hn_version", "pair_id"]),
}


def rows_of(release):
    records = {record.question_id: record for record in read_records(release)}
    for file in shard_files(release):
        yield from ((records[row["question_id"]], row) for row in shard_rows(file))


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="`datasets` decodes audio with FFmpeg")
@pytest.mark.parametrize("preset", PUBLISHED)
def test_datasets_loads_and_decodes_the_published_columns(tone_builds, preset, tmp_path):
    import datasets

    built, (split, columns) = tone_builds[preset], PUBLISHED[preset]
    loaded = datasets.load_dataset(str(built.release), cache_dir=str(tmp_path))
    assert list(loaded) == [split]
    rows = loaded[split]
    assert (rows.column_names, len(rows)) == (columns, built.funnel.rows)
    assert rows.features["answer_idx"].dtype == "int32"
    tasks = list(rows["subtaxonomy"])
    assert rows[tasks.index("IR")]["option_audio_A"] is None
    option = rows[tasks.index("CVA")]["option_audio_E"].get_all_samples()
    assert (option.sample_rate, option.data.shape[0]) == (RATE, 1)
    assert 3 <= option.duration_seconds <= 10

    twin = next(record for record in read_records(built.release) if record.swap)
    index = list(rows["question_id"]).index(twin.question_id)
    first, second = (rows[n]["audio"].get_all_samples().data[0].numpy() for n in (index - 1, index))
    changed = np.flatnonzero(first != second) / RATE
    turn = twin.timeline[twin.swap.utterance]
    assert turn.start - 0.05 <= changed[0] < turn.start + 0.05
    assert turn.end - 0.05 < changed[-1] <= turn.end + 0.05


@pytest.mark.parametrize("preset", PUBLISHED)
def test_each_turn_is_heard_in_the_voice_that_its_record_names(tone_builds, preset):
    for record, row in rows_of(tone_builds[preset].release):
        audio = decode_flac(row["audio"]["bytes"])
        voices = {}
        for turn in record.timeline:
            start = round((turn.start + 0.1) * RATE)
            voice = round((pitch_of(audio[start : start + 2000]) - 300) / 200)
            assert voices.setdefault(turn.speaker, voice) == voice
        assert len(set(voices.values())) == len(voices)
        if record.reference_speaker in voices:
            reference = pitch_of(audio[-RATE : -RATE // 2])
            assert round((reference - 300) / 200) == voices[record.reference_speaker]
        for speaker, letter in zip(record.option_speakers or (), "ABCDE", strict=False):
            sample = decode_flac(row[f"option_audio_{letter}"]["bytes"])
            heard = round((pitch_of(sample) - 300) / 200)
            assert heard == voices[speaker] if speaker in voices else heard not in voices.values()


def test_an_original_starts_with_the_untouched_clip(tone_builds, tone_corpus):
    record, row = next(rows_of(tone_builds["hear"].release))
    source, _ = soundfile.read(tone_corpus / f"wav/{record.recording_id}.wav", dtype="float32")
    clip = source[round(record.clip_start * RATE) : round(record.clip_end * RATE)]
    assert np.array_equal(decode_flac(row["audio"]["bytes"])[: len(clip)], clip)


def test_shards_are_numbered_and_part_no_pair(tone_builds):
    files = shard_files(tone_builds["cash"].release)
    assert len(files) > 1
    assert files[0].name == f"train-00000-of-{len(files):05}.parquet"
    pairs = [set(pq.read_table(file, columns=["pair_id"])[0].to_pylist()) for file in files]
    assert sum(map(len, pairs)) == len(set().union(*pairs))


def test_what_the_rows_of_a_long_clip_share_is_stored_once(tmp_path):
    rng = np.random.default_rng(0)
    clip = rng.bytes(2_600_000)  # 150 s of read speech
    flacs = [[rng.bytes(42) + clip + rng.bytes(50_000)] for _ in range(8)]
    named = [{"question_id": f"q{number}", "clip_id": "one"} for number in range(len(flacs))]
    rows = pa.Table.from_pylist(named, data_schema("cash"))
    sources = [SimpleNamespace(render=lambda *_: flacs)]
    stored = shards.write_shard(
        shards.Shard(tmp_path / "a.parquet", "cash", rows, sources, tmp_path)
    )
    assert stored.path.stat().st_size < 1.5 * len(clip)
    assert [[row["audio"]["bytes"]] for row in shard_rows(stored.path)] == flacs
    assert stored == shards.StoredShard.read(stored.path)
    assert stored.estimated_bytes == len(flacs[0][0])


def test_a_row_group_parts_only_a_clip_that_is_too_large_for_any():
    keys, row = f"aabbcc{'d' * 17}e", {"audio": {"bytes": bytes(3_900_000)}}
    groups = shards._row_groups((row | {"key": key} for key in keys), keys, ["audio"])
    held = ["".join(row["key"] for row in group) for group in groups]
    assert held == ["aabb", "cc", "d" * 16, "de"]


def test_a_release_holds_no_local_path_or_speaker_id(tone_builds, tone_corpus):
    release = tone_builds["hear"].release
    text = (release / "README.md").read_text() + (release / "manifest.json").read_text()
    text += "".join(record.model_dump_json() for record in read_records(release))
    assert str(tone_corpus.parent) not in text
    assert "id9000" not in text


def test_model_folders_stay_out_of_the_manifest(tmp_path):
    folders = [f"{name}={tmp_path}" for name in ("models.whisper", "reading.diarizer")]
    values = public_settings(load_settings(assignments=folders))
    assert str(tmp_path) not in json.dumps(values)
    assert values["models"]["content_weights"] == "facebook/wav2vec2-base-960h"


def test_the_card_claims_the_published_gates_only_where_they_ran(tone_builds):
    release = tone_builds["hear"].release
    _, header, body = (release / "README.md").read_text().split("---\n", 2)
    assert yaml.safe_load(header)["license"] == "cc-by-nc-4.0"
    assert "not known to be the published gates" in body
    assert "candidate" in body

    manifest = read_manifest(release)
    manifest.models["verifier"].name = "speechbrain/spkrec-ecapa-voxceleb"
    assert not ran_published_gates(manifest)
    manifest.models["transcriber"].name = "openai/whisper-large-v3"
    manifest.models["transcriber"].kind = "faster-whisper-int8"
    assert not ran_published_gates(manifest)
    manifest.models["transcriber"].kind = "openai-whisper"
    assert ran_published_gates(manifest)
    manifest.gates = type(manifest.gates)(**vars(manifest.gates) | {"similarity": 0.69})
    assert not ran_published_gates(manifest)
