"""A plan's price, against builds of tones: they test the counting, and no rate of a real model."""

import io
import json
import shutil
from dataclasses import asdict, replace

import pytest
import soundfile

from hearbuild import load_settings
from hearbuild.pipeline import planning
from hearbuild.pipeline.calibrate import run_pilot
from hearbuild.pipeline.planning import write_plan
from hearbuild.planning.rows import Swap
from hearbuild.pricing.disk import Disk
from hearbuild.pricing.pilot import Pilot, Timing, conditions_of, find_pilot, save_pilot
from hearbuild.pricing.price import Price
from hearbuild.pricing.ranges import Range
from hearbuild.pricing.rates import Outlook, Rates
from hearbuild.pricing.takes import TakeDemand
from hearbuild.release.shards import shard_rows
from hearbuild.storage.files import write_bytes
from hearbuild.storage.workfolder import WorkFolder
from tests.fakes import ToneModels, fake_build, faked
from tests.releases import shard_files

SMALL = "limit_clips=4"


def price_of(corpus, out, *assignments):
    with faked(corpus, [SMALL, *assignments]) as (settings, _):
        work = WorkFolder.open(out)
        return planning.price_of(write_plan(settings, work, need_audio=False), work)


def bases(price):
    return {line.label.strip(): line.basis for line in price.lines()}


def pilot_for(settings, **figures):
    counts = {"swaps": 10, "passed": 5, "controls": 0, "spoken": 10, "takes": 30}
    rest = {"trial_share": 0, "error": 0, "timing": None}
    return Pilot(conditions=conditions_of(settings), **counts | rest | figures)


@pytest.fixture(scope="module")
def planned(tone_corpus, tmp_path_factory):
    with faked(tone_corpus, [SMALL]) as (settings, _):
        work = WorkFolder.open(tmp_path_factory.mktemp("priced"))
        return write_plan(settings, work, need_audio=False)


def demand_of(planned, groups=None):
    return TakeDemand(planned.plan, groups or planned.first_choice.groups, planned.recordings)


@pytest.mark.parametrize("chosen", ["preset=hear", "preset=cash", "swaps.matched_control=true"])
def test_after_a_pilot_the_price_is_that_of_the_build(tone_corpus, tmp_path, chosen):
    def run(**how):
        models = ToneModels(garbles=lambda line: line.attempt == 0)
        return fake_build(tone_corpus, tmp_path, SMALL, chosen, models=models, **how)

    pilot = run(driver=run_pilot, swaps=2)
    price = price_of(tone_corpus, tmp_path, chosen)
    assert price == pilot.price == Price.read(WorkFolder(tmp_path))
    assert json.loads(json.dumps(asdict(pilot)))["price"]["takes"] == list(price.takes)
    assert "assumed" not in bases(price).values()
    built = run()
    assert price.gated_takes == built.funnel.swaps_passed > 1
    assert price.takes == (built.funnel.takes,) * 2
    assert price.control_takes.high == (built.funnel.takes / 2 if "control" in chosen else 0)

    files = shard_files(built.release)
    prompts = (row["audio"]["bytes"] for file in files for row in shard_rows(file))
    seconds = sum(soundfile.info(io.BytesIO(flac)).duration for flac in prompts)
    assert price.audio.prompt_seconds == pytest.approx(seconds, rel=0.001)
    stored = sum(file.stat().st_size for file in files)
    assert price.disk.release.middle == pytest.approx(stored, rel=0.3)


def test_transcripts_alone_give_ranges_that_are_marked_as_assumed(cli, tone_corpus, tmp_path):
    shutil.copytree(tone_corpus / "metadata", tmp_path / "texts" / "metadata")
    flags = ("--corpus", f"voxmm={tmp_path / 'texts'}", "--split", "all", "--limit-clips", 6)
    printed = cli("plan", *flags, "--models", "lite", "--out", tmp_path / "work").stdout
    lines = {line.strip().split("  ")[0]: line for line in printed.splitlines()}
    for label in ("Takes to draw", "release", "seconds for a take"):
        assert " to " in lines[label].removeprefix(label) and lines[label].endswith("assumed")
    assert lines["Gated takes needed"].endswith("plan") and lines["Hours of audio"].endswith("plan")
    assert {"Rows", "Hard negatives", "CPU worker hours"} <= lines.keys()


def test_spares_are_tried_only_while_they_last(planned):
    demand = demand_of(planned)
    half, seldom, never = (demand.at(Rates(rate, 0, 3, 0)) for rate in (0.5, 0.01, 0))
    assert (half.tried, half.passed, half.takes) == (
        2 * demand.needed,
        demand.needed,
        3 * half.tried,
    )
    assert seldom.tried == never.tried == demand.available > half.tried
    assert (seldom.passed, never.passed) == (demand.available / 100, 0)


def test_a_take_that_serves_several_clips_is_needed_once(planned, monkeypatch):
    assert demand_of(planned).needed > 1
    monkeypatch.setattr(Swap, "take_id", property(lambda swap: "shared"))
    demand = demand_of(planned)
    assert demand.needed == demand.at(Rates(0.5, 0, 1, 0)).takes == 1


def test_real_speech_needs_no_engine(planned):
    def recorded(group):
        twins = (replace(t, swap=replace(t.swap, recorded=object())) for t in group.twins)
        return replace(group, twins=tuple(twins))

    demand = demand_of(planned, list(map(recorded, planned.first_choice.groups)))
    effort = demand.at(Rates(1, 0, 3, 1))
    assert demand.recorded == demand.needed == effort.passed > 0
    assert effort.takes == effort.reference_seconds == 0 < effort.take_seconds


def test_a_trial_costs_one_take_for_each_reference_of_a_voice(planned):
    demand = demand_of(planned)
    without, with_trials = (demand.at(Rates(1, 0, 1, share)) for share in (0, 1))
    assert without.trial_takes == 0
    assert with_trials.takes - without.takes == with_trials.trial_takes


def test_a_build_serves_as_a_pilot_and_a_poor_one_warns(tone_corpus, tmp_path):
    funnel = fake_build(tone_corpus, tmp_path, SMALL).funnel
    price = price_of(tone_corpus, tmp_path)
    assert f"passed {funnel.swaps_passed} of {funnel.swaps_tried} swaps" in price.notes[0]
    assert (bases(price)["Takes to draw"], bases(price)["CPU worker hours"]) == ("pilot", "assumed")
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
    outlook = Outlook.of(load_settings(None, [other]), work)
    assert not outlook.is_measured
    assert f"not used: it differs in {other.partition('=')[0]}." in outlook.notes[0]
    assert Outlook.of(load_settings(None, ["target_rows=9", "seed=3"]), work).is_measured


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
    outlook = Outlook.of(settings, work)
    assert not outlook.is_measured and "damaged or of another version" in outlook.notes[0]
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
