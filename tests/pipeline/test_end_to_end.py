"""The real program on real speech, with the real `lite` models and an embedded Prefect server."""

import json
import shutil

import psutil
import pytest

from hearbuild.audio import decode_flac, encode_flac, sample_at
from hearbuild.release.reading import read_records
from tests.release.editing import edit_rows, reseal

pytestmark = pytest.mark.models


@pytest.fixture(scope="module")
def built(cli, real_data, tmp_path_factory):
    out = tmp_path_factory.mktemp("my data é")
    run = cli(
        *("build", "--preset", "cash", "--models", "lite", "--split", "all", "--out", out),
        *("--corpus", f"voxmm={real_data / 'readers'}", "--limit-clips", 1, "--workers", 1),
        *("--set", "swaps.per_clip=1", "--set", "models.threads=2"),
        *("--set", "models.whisper=openai/whisper-base"),
        env={"PREFECT_HOME": str(out / "prefect"), "HEARBUILD_TEST_RUN": str(out)},
    )
    assert run.returncode == 0, run.stderr
    return out, run


def test_the_build_prints_its_funnel_and_leaves_nothing_running(built):
    out, run = built
    for line in ("Clips", "Questions planned", "Takes", "Swaps passed", "Rows"):
        assert line in run.stdout
    assert "Traceback" not in run.stderr
    assert "Warning" not in run.stderr
    # Prefect makes this database if any thread falls back on a server of its own.
    assert not (out / "prefect" / "prefect.db").exists()
    ours = [
        process
        for process in psutil.process_iter(["environ"])
        if (process.info["environ"] or {}).get("HEARBUILD_TEST_RUN") == str(out)
    ]
    assert psutil.wait_procs(ours, timeout=10)[1] == []


def test_the_shipped_audio_passes_the_gates_again(built, cli):
    out, _ = built
    run = cli("verify", out / "release", "--regate")
    assert run.returncode == 0, run.stdout + run.stderr
    assert "1 swaps pass the word gate, 1 the speaker gate too" in run.stdout
    gates = json.loads((out / "release/manifest.json").read_text())["gates"]
    assert (gates["similarity"], gates["max_wer"]) == (0.75, 0)


def test_regating_catches_a_slot_that_was_changed_after_the_gates(built, cli, tmp_path):
    release = shutil.copytree(built[0] / "release", tmp_path / "release")
    twins = {record.question_id: record for record in read_records(release) if record.swap}

    def play_slot_backwards(row):
        if record := twins.get(row["question_id"]):
            turn = record.timeline[record.swap.utterance]
            slot = slice(sample_at(turn.start), sample_at(turn.end))
            audio = decode_flac(row["audio"]["bytes"])
            audio[slot] = audio[slot][::-1]
            row["audio"]["bytes"] = encode_flac(audio)

    edit_rows(release, "data/*.parquet", play_slot_backwards)
    reseal(release)
    run = cli("verify", release, "--regate")
    assert run.returncode == 1
    assert "its audio fails the gates (word_errors)" in run.stdout
