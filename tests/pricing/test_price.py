"""A plan's price, against builds of tones: they test the counting, and no rate of a real model."""

import json
import shutil
from dataclasses import asdict

import pytest

from hearbuild import load_settings
from hearbuild.pipeline import planning
from hearbuild.pipeline.calibrate import run_pilot
from hearbuild.pipeline.planning import plan_transcripts
from hearbuild.pricing import (
    Disk,
    Pilot,
    Price,
    Range,
    Timing,
    conditions_of,
    find_pilot,
    save_pilot,
)
from hearbuild.release.reading import Release
from hearbuild.release.shards import shard_rows
from hearbuild.storage.files import write_bytes
from hearbuild.storage.workfolder import WorkFolder
from standins.tones import ToneModels, fake_build, faked
from tests.releases import shard_files

SMALL = "limit_clips=4"


def price_of(corpus, out, *assignments):
    with faked(corpus, [SMALL, *assignments]) as (settings, _):
        work = WorkFolder.open(out)
        return planning.price_of(plan_transcripts(settings, work), work)


def pilot_for(settings, **figures):
    usual = {"swaps": 10, "passed": 5, "takes": 30, "error": 0, "timing": None}
    return Pilot(conditions=conditions_of(settings), **usual | figures)


@pytest.mark.parametrize("chosen", ["preset=hear", "preset=cash", "swaps.matched_control=true"])
def test_after_a_pilot_the_price_is_that_of_the_build(tone_corpus, tmp_path, chosen):
    def run(**how):
        models = ToneModels(garbles=lambda line: line.attempt == 0)
        return fake_build(tone_corpus, tmp_path, SMALL, chosen, models=models, **how)

    pilot = run(driver=run_pilot, swaps=2)
    price = price_of(tone_corpus, tmp_path, chosen)
    assert price == pilot.price == Price.read(WorkFolder(tmp_path))
    assert json.loads(json.dumps(asdict(pilot)))["price"]["hours"] == price.hours > 0
    built = run()
    assert price.gated_takes == built.funnel.swaps_passed > 1
    assert (price.takes_to_draw, price.rows) == (built.funnel.takes, built.funnel.rows)

    # Of speech, zstd saves just the FLAC frames that repeat. Tones would shrink further.
    rows = [row for file in shard_files(built.release) for row in shard_rows(file)]
    flacs = {(n, row[n]["bytes"]) for row in rows for n in row if "audio" in n and row[n]}
    frames = {(name, frame) for name, flac in flacs for frame in flac.split(b"\xff\xf8\xc5\x08")}
    stored = sum(len(frame) for _, frame in frames)
    assert price.disk.release.high == pytest.approx(stored, rel=0.3)


def test_without_a_pilot_no_takes_or_hours_are_guessed(cli, tone_corpus, tmp_path):
    shutil.copytree(tone_corpus / "metadata", tmp_path / "texts" / "metadata")
    flags = ("--corpus", f"voxmm={tmp_path / 'texts'}", "--split", "all", "--limit-clips", 6)
    printed = cli("plan", *flags, "--models", "lite", "--out", tmp_path / "work").stdout
    lines = {line.strip().split("  ")[0]: line for line in printed.splitlines()}
    assert " to " in lines["release"] and lines["release"].endswith("estimate")
    for label in ("Rows", "Hours of distinct audio", "Takes that must pass"):
        assert lines[label].endswith("plan")
    assert not {"Takes to draw", "CPU worker hours"} & lines.keys()
    work = tmp_path / "work"
    assert f"hearbuild calibrate --config {work}/settings.used.json --out {work}\n" in printed
    saved = load_settings(work / "settings.used.json")
    assert (saved.models.set, saved.limit_clips) == ("lite", 6)


def test_audio_and_takes_that_clips_share_are_counted_once(tone_corpus, tmp_path):
    price = price_of(tone_corpus, tmp_path, "preset=cash", "clips.layers=3", "limit_clips=null")
    rows = list(Release.open(tmp_path, or_plan=True).records())
    tenths = {
        (row.recording_id, tenth)
        for row in rows
        for tenth in range(round(10 * row.clip_start), round(10 * row.clip_end))
    }
    assert price.distinct_hours == pytest.approx(len(tenths) / 36_000, rel=0.01)
    uses = {(row.swap.take_id, row.clip_id) for row in rows if row.swap}
    assert price.gated_takes == len({take for take, _ in uses}) < len(uses)


def test_a_build_serves_as_a_pilot_and_a_poor_one_warns(tone_corpus, tmp_path):
    funnel = fake_build(tone_corpus, tmp_path, SMALL).funnel
    price = price_of(tone_corpus, tmp_path)
    assert f"passed {funnel.swaps_passed} of {funnel.swaps_tried} swaps" in price.notes[0]
    assert (price.takes_to_draw, price.hours) == (funnel.takes, None)
    assert (
        "id9" not in (tmp_path / "pilot.json").read_text() + (tmp_path / "price.json").read_text()
    )

    settings = load_settings(tmp_path / "settings.used.json")
    save_pilot(WorkFolder(tmp_path), pilot_for(settings, swaps=100, passed=1))
    assert "spares may run out" in price_of(tone_corpus, tmp_path).notes[-1]


@pytest.mark.parametrize(
    "other",
    ["models.engine=server", "gates.similarity=0.6", "swaps.max_takes=2", "models.whisper=x"],
)
def test_a_pilot_of_other_settings_is_not_used(tmp_path, other):
    work = WorkFolder(tmp_path)
    save_pilot(work, pilot_for(load_settings()))
    pilot, (note,) = find_pilot(work, load_settings(None, [other]))
    assert not pilot and f"not used: it differs in {other.partition('=')[0]}." in note
    assert find_pilot(work, load_settings(None, ["target_rows=9", "seed=3"]))[0]


def test_a_servers_address_is_neither_stored_nor_a_condition(tmp_path):
    def at(port):
        address = f"models.engine_url=http://127.0.0.1:{port}/v1"
        return load_settings(None, ["models.engine=server", address])

    save_pilot(work := WorkFolder(tmp_path), pilot_for(at(1)))
    assert find_pilot(work, at(2))[0] and "127.0" not in work.pilot.read_text()


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:40],
        lambda text: "[]",
        lambda text: text.replace('"format_version": 1', '"format_version": 2'),
        lambda text: text.replace('"swaps": 10', '"swaps": 0'),
        lambda text: text.replace('"passed": 5', '"passed": 11'),
    ],
)
def test_a_damaged_pilot_is_not_used_and_the_next_replaces_it(tmp_path, damage):
    work, settings = WorkFolder(tmp_path), load_settings()
    save_pilot(work, pilot := pilot_for(settings))
    work.pilot.write_text(damage(work.pilot.read_text()))
    found, (note,) = find_pilot(work, settings)
    assert not found and "damaged or of another version" in note
    save_pilot(work, pilot)
    assert find_pilot(work, settings) == (pilot, [])


def test_the_larger_sample_and_the_earlier_timing_are_kept(tmp_path):
    work, settings, timing = WorkFolder(tmp_path), load_settings(), Timing.of(60, 30, "cuda")
    for figures in ({"timing": timing}, {"swaps": 99}, {"swaps": 20}):
        save_pilot(work, pilot_for(settings, **figures))
    assert find_pilot(work, settings)[0] == pilot_for(settings, swaps=99, timing=timing)
    assert len(json.loads(work.pilot.read_text())["pilots"]) == 1


def test_the_disk_check_takes_the_high_end_less_what_is_stored(tmp_path):
    work, disk = WorkFolder(tmp_path), Disk(Range(500, 1000), Range(50, 100))
    write_bytes(work.packing / "a.parquet", bytes(300))
    write_bytes(work.cache / "voices/ab/abc.npz", bytes(40))
    assert disk.still_to_store(work) == 700 + 60
    write_bytes(work.cache / "takes/ab/abc.npz", bytes(400))
    assert disk.still_to_store(work) == 700
