"""The real program on real speech, with the real `lite` models and no hub."""

import json
import select
import shutil
import socket

import psutil
import pytest

from hearbuild.audio.io import decode_flac, encode_flac, sample_at, stated_md5
from hearbuild.release.layout import AUDIO_MD5, RECORDS_FILE
from standins.editing import edit_rows, reseal
from tests.releases import prompts, read_records

pytestmark = pytest.mark.models


MODELS = ("--models", "lite", "--set", "models.whisper=openai/whisper-base")


@pytest.fixture(scope="module")
def offline(cli):
    """After `models fetch`, the hub is a port of ours that nobody may call."""
    fetched = cli("models", "fetch", *MODELS)
    assert fetched.returncode == 0, fetched.stderr
    with socket.create_server(("127.0.0.1", 0)) as hub:
        yield {"HF_HUB_OFFLINE": "1", "HF_ENDPOINT": f"http://127.0.0.1:{hub.getsockname()[1]}"}
        assert select.select([hub], [], [], 0)[0] == []


@pytest.fixture(scope="module")
def built(cli, offline, real_data, tmp_path_factory):
    out = tmp_path_factory.mktemp("my data é")
    run = cli(
        *("build", "--preset", "cash", *MODELS, "--split", "all", "--out", out),
        *("--corpus", f"voxmm={real_data / 'readers'}", "--limit-clips", 1, "--workers", 1),
        *("--set", "swaps.per_clip=1", "--set", "models.threads=2"),
        env={**offline, "PREFECT_HOME": str(out / "prefect"), "HEARBUILD_TEST_RUN": str(out)},
    )
    assert run.returncode == 0, run.stderr
    return out, run


def test_the_doctor_gates_its_sentence_with_the_hub_switched_off(cli, offline, tmp_path):
    run = cli("doctor", *MODELS, "--json", env={**offline, "PREFECT_HOME": str(tmp_path)})
    assert run.returncode == 0, run.stdout + run.stderr
    checks = {check["name"]: check for check in json.loads(run.stdout)}
    assert checks["server"]["status"] == "ok"
    assert "green folder back on the table" in checks["sentence"]["detail"]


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
    md5s = {name: {AUDIO_MD5: stated_md5(flac)} for name, flac in prompts(release, twins)}
    edit_rows(release, RECORDS_FILE, lambda row: row.update(md5s.get(row["question_id"], {})))
    reseal(release)
    run = cli("verify", release, "--regate")
    assert run.returncode == 1
    assert "its audio fails the gates (word_errors)" in run.stdout
