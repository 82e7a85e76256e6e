import csv
import io
import json
import os
import shutil
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
import soundfile
from meeteval.io import SegLST
from meeteval.wer import cpwer

from hearbuild import InputError, export
from hearbuild.planning.rows import TurnRecord
from hearbuild.release.export.rows import transcript
from hearbuild.release.shards import shard_rows
from hearbuild.rewards import gold_reply, reward
from standins.editing import edit_rows, reseal
from tests.releases import read_records, shard_files


@pytest.fixture
def release(tone_builds, tmp_path):
    return shutil.copytree(tone_builds["hear"].release, tmp_path / "release")


def lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def test_the_harness_gets_its_fields_and_the_same_samples(release, tmp_path, cli):
    run = cli("export", release, "--format", "harness", "--out", tmp_path / "out")
    assert run.returncode == 0, run.stderr
    exported = lines(tmp_path / "out/harness.jsonl")
    rows = [row for file in shard_files(release) for row in shard_rows(file)]
    assert list(exported[0]) == [
        *("id", "clip_id", "dataset", "axis", "subdimension", "category", "options"),
        *("ground_truth", "instruction", "audio_path"),
    ]
    assert {line["category"] for line in exported} >= {
        *("VCD_change", "QR1_nonoverlap", "VL_appear_nonoverlap", "CVA_nonoverlap")
    }
    for line, row in zip(exported, rows, strict=True):
        assert (line["id"], line["ground_truth"]) == (row["question_id"], row["answer"][1])
        assert row["question"] in line["instruction"]
        assert (row["answer"] in line["instruction"]) == (row["subtaxonomy"] != "CVA")
        assert soundfile.info(line["audio_path"]).format == "WAV"
        shipped = soundfile.read(io.BytesIO(row["audio"]["bytes"]))[0]
        assert np.array_equal(soundfile.read(line["audio_path"])[0], shipped)


def test_a_training_row_answers_with_the_transcript_as_heard(release, tmp_path):
    done = export(release, "training", tmp_path / "out")
    assert any("benchmark" in note for note in done.notes)
    records = read_records(release)
    for line, record in zip(lines(done.index), records, strict=True):
        asked, answered = (message["content"] for message in line["messages"])
        assert soundfile.info(asked[0]["audio"]).duration >= record.timeline[-1].end
        assert answered[0]["text"].startswith(f"Speaker 1: {record.timeline[0].text}\n")
        assert answered[0]["text"].endswith(f"\n\nAnswer: {record.answer}")

    turns = [TurnRecord(speaker=s, start=0, end=1, text="hi") for s in ("S2", "X1", "S2", "S1")]
    twin = records[0].model_copy(update={"timeline": turns})
    numbers = [line[8] for line in transcript(twin).splitlines()]
    assert numbers == list("1213")


def test_a_training_row_can_answer_as_the_paper_does(release, tmp_path):
    done = export(release, "training", tmp_path / "out", reply_format="paper")
    for line, record in zip(lines(done.index), read_records(release), strict=True):
        asked, answered = (message["content"][-1]["text"] for message in line["messages"])
        assert answered.startswith("<reasoning>\n<transcript>\nSpeaker 1: ")
        assert answered.endswith(f'</reasoning><answer>{{"Answer": "{record.answer[1]}"}}</answer>')
        gold = record.answer[1], transcript(record)
        assert reward(answered, *gold)["total"] == pytest.approx(2.7)
        assert reward(asked, *gold)["total"] == 0  # copying the prompt's example earns nothing


@pytest.mark.parametrize(
    ("form", "audio_of"),
    [
        ("harness", lambda line: line["audio_path"]),
        ("training", lambda line: line["messages"][0]["content"][0]["audio"]),
        ("grpo", lambda line: line["audios"][0]),
    ],
)
def test_an_export_with_relative_paths_can_be_moved(form, audio_of, release, tmp_path):
    done = export(str(release), form, str(tmp_path / "out"), relative_paths=True)
    moved = (tmp_path / "out").rename(tmp_path / "moved")
    assert all((moved / audio_of(line)).is_file() for line in lines(moved / done.index.name))
    assert not any(str(tmp_path) in file.read_text() for file in moved.glob("*.*"))


def test_grpo_rows_are_split_by_recording_and_reward_their_own_gold(tone_builds, tmp_path):
    release = shutil.copytree(tone_builds["cash"].release, tmp_path / "release")
    done = export(release, "grpo", tmp_path / "out")
    train, validation = lines(done.index), lines(tmp_path / "out/validation.jsonl")
    assert validation and len(train) + len(validation) == done.rows
    assert {r["recording_id"] for r in train}.isdisjoint(r["recording_id"] for r in validation)
    originals = {row["pair_id"]: row for row in train if row["variant"] == "original"}
    for row in train:
        assert row["messages"][0]["content"].count("<audio>") == len(row["audios"]) == 1
        gold, other = (each["solution"] for each in (row, originals[row["pair_id"]]))
        reply = gold_reply(other, originals[row["pair_id"]]["transcript"])
        total = reward(reply, gold, row["transcript"])["total"]
        assert (total == pytest.approx(2.7)) == (row["variant"] == "original")
    code = "from hearbuild_rewards.rewards import reward; print(reward('B', 'B', '')['answer'])"
    run = subprocess.run(
        [sys.executable, "-S", "-c", code], cwd=done.index.parent, capture_output=True
    )
    assert run.stdout == b"1.0\n"  # with no hearbuild installed


@pytest.mark.parametrize("preset", ["hear", "cash"])
def test_a_preference_is_a_rows_reply_against_its_twins(preset, tone_builds, tmp_path):
    release = shutil.copytree(tone_builds[preset].release, tmp_path / "release")
    records = {record.question_id: record for record in read_records(release)}
    exported = lines(export(release, "preference", tmp_path / "out").index)
    assert len(exported) == 2 * sum(bool(record.swap) for record in records.values())
    for line in exported:
        own, twin = records[line["question_id"]], records[line["twin_id"]]
        assert own.pair_id == twin.pair_id and own.answer != twin.answer
        assert line["messages"][1]["content"] == f"{transcript(own)}\n\nAnswer: {own.answer}"
        assert line["rejected_response"] == f"{transcript(twin)}\n\nAnswer: {twin.answer}"
        assert line["audios"] == [str(tmp_path / f"out/audio/{own.question_id}.flac")]
    chosen = Counter(line["messages"][1]["content"] for line in exported)
    assert chosen == Counter(line["rejected_response"] for line in exported)


def test_meeteval_reads_the_timelines(release, tmp_path):
    segments = json.loads(export(release, "seglst", tmp_path / "out").index.read_text())
    sessions = SegLST(segments).groupby("session_id")
    assert {each.error_rate for each in cpwer(SegLST(segments), SegLST(segments)).values()} == {0}
    for record in read_records(release):
        own = list(sessions[record.question_id])
        turns = [(s["speaker"], s["start_time"], s["end_time"], s["words"]) for s in own]
        assert turns == [(t.speaker, t.start, t.end, t.text) for t in record.timeline]
        synthetic = [index for index, segment in enumerate(own) if segment["synthetic"]]
        assert synthetic == ([record.swap.utterance] if record.swap else [])


def test_the_script_uses_the_hub_and_refuses_a_model_that_cuts_the_audio(release, tmp_path):
    script = export(release, "grpo", tmp_path / "out").script
    (swift := tmp_path / "swift").write_text('#!/bin/sh\necho "$@"')
    swift.chmod(0o755)
    (tmp_path / "config.json").write_text('{"model_type": "qwen2_audio"}')

    def run(*flags):
        path = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
        return subprocess.run(["sh", script, *flags], capture_output=True, text=True, env=path)

    assert "--use_hf true" in run("--model", "Qwen/Qwen3-Omni", "--run_name", "qwen2-audio").stdout
    for flags in (
        ["--model", "Qwen/Qwen2-Audio-7B-Instruct"],
        ["--model", "mine", "--model_type=qwen2_audio"],
        ["--model", tmp_path],
        [f"--model={tmp_path}"],
    ):
        refused = run(*flags)
        assert (refused.returncode, refused.stdout) == (2, "") and "30 s" in refused.stderr


def test_the_harness_results_of_cash_are_paired_by_score(tone_builds, tmp_path, cli):
    release = shutil.copytree(tone_builds["cash"].release, tmp_path / "release")
    done = export(release, "harness", tmp_path / "out")
    assert any("hearbuild score" in note for note in done.notes)
    twins = {record.question_id for record in read_records(release) if record.swap}
    results = [
        line | {"model_id": "m", "response": json.dumps({"Answer": line["ground_truth"]})}
        for line in lines(done.index)
        if line["id"] not in twins
    ]
    (tmp_path / "results.json").write_text(json.dumps(results, indent=2))
    score = json.loads(cli("score", release, tmp_path / "results.json", "--json").stdout)
    assert score["reasoning_per_item"]["accuracy"] == 1
    assert score["reasoning_pair_strict"]["accuracy"] == 0


def test_annotations_hold_no_audio_and_no_formula(release, tmp_path):
    texts = ["=1+1", "+1", "-1", " @SUM(A1)", '<script>"é",\n</script>']
    edit_rows(release, "meta/rows.parquet", lambda row: row.update(options=texts))
    reseal(release)
    out = export(release, "annotations", tmp_path / "out").index.parent
    assert {file.suffix for file in out.iterdir()} == {".md", ".csv", ".jsonl", ".json"}
    assert lines(out / "annotations.jsonl")[0]["options"] == texts
    with (out / "annotations.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    assert rows[1][-5:] == [*(f"'{text}" for text in texts[:4]), texts[4]]
    assert len(rows) == 1 + len(read_records(release))
    assert "VoxMM" in (out / "README.md").read_text()


def test_a_second_export_replaces_the_first_and_spares_other_files(release, tmp_path):
    out = export(release, "training", tmp_path / "out").index.parent
    (out / "results.json").write_text("{}")
    export(release, "annotations", out)
    assert (out / "results.json").exists()
    assert not (out / "audio").exists() and not (out / "training.jsonl").exists()


def test_a_users_own_split_is_never_replaced(release, tmp_path):
    out = export(release, "training", tmp_path / "out").index.parent
    (out / "validation.jsonl").write_text("mine")
    export(release, "training", out)
    with pytest.raises(InputError, match=r"validation\.jsonl that no export wrote"):
        export(release, "grpo", out)
    assert (out / "validation.jsonl").read_text() == "mine"
    assert (out / "training.jsonl").exists()

    (out / "validation.jsonl").unlink()
    export(release, "grpo", out)
    export(release, "annotations", out)
    assert {file.stem for file in out.iterdir()} == {"README", "annotations", "hearbuild-export"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--format training --reply-format json", "choose plain or paper"),
        ("--format grpo --reply-format plain", "only for --format training"),
        ("--format harness --validation-share 0.1", "only for --format training, grpo or"),
        ("--format preference --without-hard-negatives", "only for --format training or grpo"),
        ("--format harness --equal-arms", "only for --format training or grpo"),
        ("--format grpo --validation-by clips", "choose speakers or recordings"),
        ("--format training --validation-by recordings", "needs a --validation-share"),
        ("--format grpo --validation-share 10", "from 0 to below 1"),
        ("--format grpo --validation-share nan", "from 0 to below 1"),
    ],
)
def test_a_flag_that_does_not_fit_is_refused(flags, message, tone_builds, tmp_path, cli):
    run = cli("export", tone_builds["cash"].release, "--out", tmp_path / "out", *flags.split())
    assert run.returncode == 2
    assert message in run.stderr
    assert not (tmp_path / "out").exists()


def test_bad_input_is_refused(release, tmp_path):
    for form, out, message in [
        ("csv", tmp_path / "out", "choose annotations, harness, training"),
        ("harness", release / "out", "inside the release"),
        ("harness", tmp_path, "holds other files"),
    ]:
        with pytest.raises(InputError, match=message):
            export(release, form, out)
    edit_rows(release, "meta/rows.parquet", lambda row: row.update(question_id="../up"))
    reseal(release)
    with pytest.raises(InputError, match="not safe as a file name"):
        export(release, "harness", tmp_path / "out")
    shard_files(release)[0].write_text("cut short")
    with pytest.raises(InputError, match="parquet: is damaged"):
        export(release, "harness", tmp_path / "out")
    assert not (tmp_path / "out/harness.jsonl").exists()
