"""Several engines in one build, and in one pilot. The models are fakes."""

import json
import shlex
from dataclasses import replace

import pytest

from hearbuild import BuildError, InputError, load_settings, verify
from hearbuild.models import registry
from hearbuild.pipeline.calibrate import run_pilot
from hearbuild.pricing import find_pilot
from hearbuild.release.manifest import read_manifest
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.synthesis import scheduler
from hearbuild.synthesis.take_log import read_log
from standins.tones import NOUNS, ToneModels, faked, run_driver
from tests.releases import read_records

FALLBACK = "models.fallback_engines=voxcpm"


class Deaf(ToneModels):
    """It misses the voices for which `misses` holds, by their pitch."""

    def __init__(self, misses=lambda hertz: True):
        super().__init__(garbles=lambda line: False)
        self.misses = misses

    def speak(self, line, voice):
        hertz = float(voice["hertz"])
        return super().speak(line, {"hertz": 2600 if self.misses(hertz) else hertz})


def run(corpus, out, first, second, *assignments, **options):
    with faked(corpus, assignments) as (settings, choice), pytest.MonkeyPatch.context() as patch:
        models = {"piper": first, "voxcpm": second}
        patch.setattr(registry, "load", lambda weights, *_: models.get(weights.kind, first))
        named = (each.engine for each in settings.models.fallback_engines)
        choice = replace(choice, fallbacks=tuple(replace(choice.engine, kind=n) for n in named))
        return run_driver(settings, out, choice, **options)


def good():
    return ToneModels(garbles=lambda line: False)


def splices(built):
    return [record.splice for record in read_records(built.release) if record.splice]


def test_the_fallback_completes_a_build_and_the_failing_engine_is_skipped(short_corpus, tmp_path):
    first, settings = Deaf(), (FALLBACK, "swaps.give_up_after=1", "swaps.per_clip=2")
    built = run(short_corpus, tmp_path, first, good(), *settings)
    assert verify(built.release).passed
    assert {splice.engine for splice in splices(built)} == {"voxcpm"}
    log = list(read_log(tmp_path / "takes.jsonl"))
    missed = {(line.to_voice, line.swap_id) for line in log if line.engine == "piper"}
    assert len(missed) == len({voice for voice, _ in missed}) < built.funnel.swaps_passed
    assert built.funnel.takes == len(log)
    card = (built.release / "README.md").read_text()
    assert f"`voxcpm` {len(splices(built))}." in card and "for voxcpm, Apache-2.0" in card

    again = run(short_corpus, tmp_path, None, None, *settings)
    assert (again.funnel, again.model_calls) == (built.funnel, {})


def test_a_control_is_made_by_its_twins_engine(short_corpus, tmp_path):
    first = Deaf(misses=lambda hertz: round(hertz, -2) in (300, 1100))
    built = run(short_corpus, tmp_path, first, good(), FALLBACK, "swaps.matched_control=true")
    engines = {}
    for record in (record for record in read_records(built.release) if record.splice):
        engines.setdefault(record.pair_id, set()).add(record.splice.engine)
    assert set(map(frozenset, engines.values())) == {frozenset({"piper"}), frozenset({"voxcpm"})}
    assert verify(built.release).passed


def test_rows_go_with_the_fallback_that_made_them_and_the_card_counts_lost_voices(
    short_corpus, tmp_path
):
    def first():
        return Deaf(misses=lambda hertz: hertz < 800)

    both = splices(run(short_corpus, tmp_path, first(), good(), FALLBACK))
    assert {splice.engine for splice in both} == {"piper", "voxcpm"}
    built = run(short_corpus, tmp_path, first(), None)
    assert {splice.engine for splice in splices(built)} == {"piper"}
    assert any("no longer in models.fallback_engines" in note for note in built.notes)

    log = [line for line in read_log(tmp_path / "takes.jsonl") if line.engine == "piper"]
    tried = {line.to_voice for line in log}
    passed = {line.to_voice for line in log if line.reason is None}
    *slots, voices = read_manifest(built.release).losses
    assert (voices.tried, voices.passed) == (len(tried), len(passed)) != (len(tried),) * 2
    lengths = [line for line in slots if line.group.startswith("Swaps of")]
    assert sum(line.tried for line in lengths) == built.funnel.swaps_tried
    lost = f"| {voices.tried} | {voices.passed} | {len(tried - passed)} |"
    assert lost in (built.release / "README.md").read_text()


def test_a_build_at_the_floor_gives_the_scores_and_the_next_command(
    short_corpus, tmp_path, monkeypatch
):
    monkeypatch.setattr(scheduler, "_TRIED_BEFORE_JUDGING", 3)
    with pytest.raises(BuildError, match=r"piper passed 0 of 3 swaps, at a mean simil") as stopped:
        run(short_corpus, tmp_path, Deaf(), None)
    words = shlex.split(str(stopped.value).partition("Next: ")[2])
    assert words[:2] == ["hearbuild", "calibrate"]
    then = load_settings(tmp_path / words[words.index("--config") + 1], words[-1:])
    assert [each.engine for each in then.models.engines] == ["piper", "server"]


def test_a_pilot_compares_the_engines_on_the_same_swaps(short_corpus, tmp_path):
    first, second = Deaf(), good()
    pilot = run(short_corpus, tmp_path, first, second, FALLBACK, driver=run_pilot, swaps=3)
    best, worst = pilot.engines
    assert (best.engine, best.swaps_passed, best.takes_a_swap) == ("voxcpm", 3, 1)
    assert (worst.swaps_tried, worst.swaps_passed, worst.lost_most_to) == (3, 0, "speaker gate")
    assert worst.similarity < pilot.threshold < best.similarity and best.seconds_a_swap > 0
    said = [{n.text for n in each.spoken if n.text.split()[0] in NOUNS} for each in (first, second)]
    assert said[0] == said[1]
    _, command, _, config, *_ = shlex.split(pilot.next_command)
    chosen = json.loads((tmp_path / config).read_text())["models"]
    assert (command, chosen["engine"], chosen["fallback_engines"]) == ("build", "voxcpm", [])
    assert pilot.price.engines == ("voxcpm",)
    assert pilot.price.takes_to_draw == pilot.price.gated_takes
    # The settings as they were given pay for the first engine's failures too.
    as_given, _ = find_pilot(WorkFolder(tmp_path), load_settings(tmp_path / "settings.used.json"))
    assert (as_given.swaps, as_given.passed, as_given.takes) == (3, 3, worst.takes + best.takes)


def test_a_fallback_that_is_missing_is_named_before_any_work():
    models = load_settings(assignments=["models.fallback_engines=[nobody]"]).models
    with pytest.raises(InputError, match=r"fallback_engines: .*nobody.*no such engine"):
        registry._find_fallback(models.with_engines(models.engines[1:]))
