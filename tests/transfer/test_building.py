import json
import shutil

import datasets
import numpy as np
import pyarrow.parquet as pq
import pytest

from hearbuild import BuildError, InputError, plan, verify
from hearbuild.audio.io import decode_flac, sample_at
from hearbuild.audio.measures import speech_level
from hearbuild.transfer.items import SPEECH_LEVEL, rms
from hearbuild.transfer.voices import read_bank
from standins.tones import InProcess, pitch_of
from tests.faked_processes import faked_environment
from tests.releases import prompts
from tests.transfer.tones import (
    SPEAKERS,
    Mumbling,
    records_in,
    settings_for,
    tone_benchmark,
    write_tone_bank,
)

COLUMNS = [
    *("question_id", "benchmark", "audio", "question", "options", "answer_idx", "answer"),
    "instruction",
]


def audio_of(work):
    ids = {record.question_id for record in records_in(work)}
    return {name: decode_flac(flac) for name, flac in prompts(work / "release", ids)}


def hashes(work):
    return json.loads((work / "release/manifest.json").read_text())["files"]


@pytest.mark.parametrize("preset", ["wdyl", "exam", "fts"])
def test_a_release_loads_and_verifies(preset, built, tmp_path):
    release = built[preset] / "release"
    assert verify(release).problems == ()
    assert len(list(release.glob("data/*"))) > 1
    rows = datasets.load_dataset(str(release), split="test", cache_dir=tmp_path)
    assert (rows.column_names, len(rows)) == (COLUMNS, 16)
    assert isinstance(rows.features["audio"], datasets.Audio)


def test_datasets_does_not_give_one_release_for_another(built, tmp_path):
    for preset, work in built.items():
        rows = datasets.load_dataset(str(work / "release"), split="test", cache_dir=tmp_path)
        assert set(rows["benchmark"]) == {preset}


def test_each_turn_is_heard_in_the_voice_that_its_record_names(built, bank):
    hertz = {each.id: SPEAKERS[each.name][1] for each in read_bank(bank).speakers}
    audio = audio_of(built["fts"])
    for record in records_in(built["fts"]):
        for turn in record.turns:
            heard = audio[record.question_id][sample_at(turn.start) : sample_at(turn.end)]
            assert record.condition == "babble" or abs(pitch_of(heard) - hertz[turn.speaker]) < 30


def test_conditions_have_their_stated_levels(built, bank, tmp_path):
    tone_benchmark("wdyl", bank, tmp_path)
    clean, mixed, seen = audio_of(tmp_path), audio_of(built["wdyl"]), set()
    for record in records_in(built["wdyl"]):
        before, after = clean[record.question_id], mixed[record.question_id]
        assert speech_level(before) == pytest.approx(SPEECH_LEVEL, rel=0.02)
        ratios = {"clean": 1, "gain": rms(after) / rms(before)}
        ratio = ratios.get(record.condition) or SPEECH_LEVEL / rms(after - before)
        assert 20 * np.log10(ratio) == pytest.approx(record.level_db or 0, abs=0.1)
        seen.add(record.condition)
    assert len(seen) == 4


def test_nothing_of_the_bank_is_in_the_release(built, bank):
    release = built["wdyl"] / "release"
    public = str(pq.read_table(release / "meta/rows.parquet").to_pylist())
    public += (release / "README.md").read_text() + (release / "manifest.json").read_text()
    for private in ("Private Person", "secret", "Signed form", bank.name, str(bank.parent.parent)):
        assert private not in public


def test_a_second_run_speaks_nothing_and_order_changes_nothing(bank, tmp_path):
    def mumbles(line, _):
        return line.seed % 3 == 0

    first, second = tmp_path / "first", tmp_path / "second"
    small, models = ("target_rows=4", "swaps.max_takes=2"), Mumbling(mumbles=mumbles)
    for out, runner in ((first, InProcess()), (second, InProcess(workers=3, backwards=True))):
        tone_benchmark("exam", bank, out, *small, models=models, runner=runner)
    assert any(line.attempt == 1 and mumbles(line, None) for line in models.spoken)  # a line lost
    assert hashes(first) == hashes(second)
    assert not tone_benchmark("exam", bank, first, *small).model_calls


def test_an_item_with_a_failed_line_goes_whole_and_is_replaced(bank, tmp_path):
    def mumbles(line, hertz):
        return line.attempt == 0 or (line.text.startswith("My") and hertz < 2000)

    result = tone_benchmark("wdyl", bank, tmp_path, models=Mumbling(mumbles=mumbles))
    assert result.funnel.items_lost["a line failed the gates"] > 0
    assert (result.funnel.pairs, result.notes, verify(tmp_path).problems) == (8, (), ())
    assert {turn.scores.wer for record in records_in(tmp_path) for turn in record.turns} == {0}


def test_a_game_rewords_a_failed_line_and_keeps_its_others(bank, tmp_path):
    small = ("target_rows=8", "swaps.max_takes=1", "transfer.max_players=3")
    tone_benchmark("fts", bank, tmp_path / "clear", *small)
    before = records_in(tmp_path / "clear")[0]
    lost = {before.turns[0].text, before.turns[before.deciding_turn].text}
    models = Mumbling(mumbles=lambda line, _: line.text in lost)
    assert not tone_benchmark(
        "fts", bank, tmp_path / "out", *small, models=models
    ).funnel.items_lost
    after = records_in(tmp_path / "out")[0]
    assert {turn.text for turn in before.turns} - {turn.text for turn in after.turns} == lost
    assert verify(tmp_path / "out").problems == ()


def test_a_dialogue_recasts_only_the_speaker_who_failed(bank, tmp_path):
    tone_benchmark("exam", bank, tmp_path / "clear", "target_rows=2")
    kept, lost = records_in(tmp_path / "clear")[0].turns[:2]
    name = next(each.name for each in read_bank(bank).speakers if each.id == lost.speaker)
    models = Mumbling(mumbles=lambda _, hertz: abs(hertz - SPEAKERS[name][1]) < 30)
    tone_benchmark("exam", bank, tmp_path / "out", "target_rows=2", models=models)
    first, second = records_in(tmp_path / "out")[0].turns[:2]
    assert (first.speaker, second.text) == (kept.speaker, lost.text)
    assert second.speaker != lost.speaker
    assert verify(tmp_path / "out").problems == ()


def test_scripts_that_run_out_are_not_repeated(bank, tmp_path):
    models = Mumbling(mumbles=lambda line, _: "ladder" in line.text)
    result = tone_benchmark(
        "exam", bank, tmp_path, "target_rows=56", "swaps.max_takes=1", models=models
    )
    assert result.funnel.pairs == 26
    assert "Only 26 of the 28 items" in result.notes[0]


def test_a_build_in_which_nothing_passes_stops_early(bank, tmp_path):
    models = Mumbling(mumbles=lambda *_: True)
    with pytest.raises(BuildError, match="Stopped early: only 0 of"):
        tone_benchmark("wdyl", bank, tmp_path, "swaps.max_takes=1", models=models)
    assert not (tmp_path / "release").exists()


def test_voices_that_are_alike_never_share_an_item(tmp_path):
    voices = {"Ann": ("f", 500), "Twin": ("f", 510), "Bea": ("f", 1000)}
    bank = write_tone_bank(tmp_path, voices)
    result = tone_benchmark("exam", bank, tmp_path / "out", "target_rows=8")
    assert "never cast together" in result.notes[0]
    bea = next(each.id for each in read_bank(bank).speakers if each.name == "Bea")
    assert all(bea in {turn.speaker for turn in r.turns} for r in records_in(tmp_path / "out"))
    with pytest.raises(BuildError, match=r"No item had all its lines pass.*Too alike"):
        tone_benchmark("fts", bank, tmp_path / "game")


def test_lines_that_are_alike_drop_their_item_though_the_references_differ(tmp_path):
    class Converging(Mumbling):
        def speak(self, line, voice):
            return super().speak(line, {"hertz": 550 + (float(voice["hertz"]) - 550) / 5})

    bank = write_tone_bank(tmp_path, {"Ann": ("f", 500), "Bea": ("f", 600)})
    with pytest.raises(BuildError, match="as its voices were not distinct"):
        tone_benchmark("exam", bank, tmp_path / "out", models=Converging())


@pytest.mark.slow
def test_the_command_builds_through_prefect(built, bank, cli, tmp_path):
    config, out = built["exam"] / "settings.released.json", tmp_path / "out"
    run = cli(
        "build", "--config", config, "--out", out, "--workers", 1, env=faked_environment(tmp_path)
    )
    assert run.returncode == 0, run.stderr
    assert "Lines passed" in run.stdout
    assert hashes(out) == hashes(built["exam"])


@pytest.mark.parametrize(
    "command",
    [
        *("review DIR", "report DIR", "pack DIR", "verify DIR --regate"),
        *("export DIR --format harness --out NEW", "regenerate DIR --out NEW"),
        *("calibrate --preset fts --out NEW", "analyse --preset fts --out NEW"),
        *("build --preset fts --shard 0/2 --out NEW", "takedown DIR --recording one"),
    ],
)
def test_other_commands_refuse_in_one_line(command, built, cli, tmp_path):
    places = {"DIR": built["fts"], "NEW": tmp_path / "new"}
    run = cli(*(places.get(word, word) for word in command.split()))
    assert run.returncode == 2
    [line] = run.stderr.splitlines()
    assert "fts" in line or "transfer benchmark" in line


def test_a_folder_holds_one_kind_of_build(built, tmp_path):
    out = shutil.copytree(built["wdyl"], tmp_path / "copy")
    with pytest.raises(InputError, match="build of a transfer benchmark"):
        plan(settings_for("hear", f"corpora.ami={tmp_path}"), out)
    shutil.rmtree(out / "release")
    (out / "settings.used.json").write_text('{"preset": "hear"}')
    with pytest.raises(InputError, match="build of a corpus"):
        plan(settings_for("wdyl"), out)
