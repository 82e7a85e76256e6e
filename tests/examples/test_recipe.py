"""A user's Python recipe, as a file and as an object. The models are fakes."""

import copy
import json
import os
import pickle
import runpy
import shutil
import subprocess
import sys
import threading
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from hearbuild import InputError, Settings, load_settings, plan, verify
from hearbuild.pipeline import partitions
from hearbuild.pipeline.kinds import take_down_in
from hearbuild.pipeline.partitions import settings_to_pack
from hearbuild.pipeline.regenerate import Regeneration, forecast
from hearbuild.recipes import Recipe
from hearbuild.recipes.table import find_recipes
from hearbuild.release.manifest import read_manifest
from standins.tones import fake_build, faked, one_partition, run_driver
from tests.faked_processes import faked_environment
from tests.pipeline.test_regenerating import regenerate
from tests.releases import read_records

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "long_turns_recipe.py"
SMALL = ("preset=cash", "limit_clips=2", "questions.per_task=1")


@dataclass
class ToSpeaker:
    """It has state, and can be neither copied nor pickled."""

    target: str
    name = "to_speaker"
    secret: str = "not to be stored"
    calls: int = 0
    lock: object = field(default_factory=threading.Lock)

    def choose(self, candidates):
        self.calls += 1
        return [candidate for candidate in candidates if candidate.target == self.target]


def with_recipes(settings, *recipes):
    return load_settings(flags={"swaps.recipes": recipes}, base=settings.for_saving())


def twins_of(path):
    twins = [record.swap for record in read_records(path) if record.swap]
    assert twins
    return twins


def test_the_example_chooses_the_longest_utterances():
    @dataclass
    class Slot:
        seconds: float

    chosen = runpy.run_path(EXAMPLE)["longest"].choose([Slot(n) for n in (5, 2, 4, 4, 3, 1.5)])
    assert [slot.seconds for slot in chosen] == [5, 4, 4, 3]


def test_a_file_is_found_from_any_folder_and_is_needed_only_to_plan(
    tone_corpus, tmp_path, monkeypatch, cli
):
    file, work = Path(shutil.copy(EXAMPLE, tmp_path / "mine.py")), tmp_path / "work"
    monkeypatch.chdir(tmp_path)
    release = fake_build(tone_corpus, work, *SMALL, "swaps.recipes=[mine.py:longest]").release
    assert {swap.recipe for swap in twins_of(release)} == {"long_turns"}
    assert read_manifest(release).settings["swaps"]["recipes"] == ["long_turns"]
    for name in ("manifest.json", "README.md"):
        assert "mine.py" not in (release / name).read_text()

    monkeypatch.chdir(work)
    again = regenerate(work, tmp_path / "again", []).release
    assert {swap.recipe for swap in twins_of(again)} == {"long_turns"}
    dry_run = cli("regenerate", work, "--recipe", "../mine.py:longest", "--dry-run", "--json")
    assert json.loads(dry_run.stdout)[0]["recipe"] == "long_turns"

    file.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    load_settings(work / "settings.released.json")
    assert cli("report", work, "--pairs", 0).returncode == 0
    assert verify(release).passed
    take_down_in(work, ["id90000"], [])
    assert not (tmp_path / "ran").exists()


def test_a_yaml_file_is_found_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = Settings(swaps={"recipes": Path("mine.yaml")})
    assert settings.for_saving()["swaps"]["recipes"] == [str(tmp_path / "mine.yaml")]


def test_two_objects_of_one_name_each_plan_with_their_own_state(tone_corpus, tmp_path):
    with faked(tone_corpus, SMALL) as (base, _):
        sweep = {target: with_recipes(base, ToSpeaker(target)) for target in ("S1", "S2")}
    for target, settings in sweep.items():
        twins = twins_of(plan(copy.deepcopy(settings), tmp_path / target))
        assert {(swap.recipe, swap.to_speaker) for swap in twins} == {("to_speaker", target)}


def test_an_object_serves_partitions_and_is_asked_for_where_it_is_gone(
    tone_corpus, tmp_path, monkeypatch, cli
):
    recipe = ToSpeaker("S2")
    with faked(tone_corpus, SMALL) as (base, choice):
        for number in range(2):
            run_driver(
                with_recipes(base, recipe), tmp_path, choice, driver=one_partition(number, 2)
            )
        settings = settings_to_pack(tmp_path, False, ())
        release = run_driver(settings, tmp_path, choice, packing="whole").release
    assert recipe.calls and {swap.to_speaker for swap in twins_of(release)} == {"S2"}
    assert read_manifest(release).settings["swaps"]["recipes"] == ["to_speaker"]
    assert not any(recipe.secret in file.read_text() for file in tmp_path.rglob("*.json"))

    monkeypatch.setattr(partitions, "_recipes_used", {})  # as in another process
    for command in (("pack", tmp_path), ("regenerate", tmp_path, "--dry-run")):
        run = cli(*command)
        assert (run.returncode, run.stderr.count("\n")) == (2, 1)
        assert "to_speaker was given as a Python object" in run.stderr
    given = settings_to_pack(tmp_path, False, (), [recipe])
    assert find_recipes(given.swaps.recipes)[0].choose == recipe.choose
    assert forecast(Regeneration.of(tmp_path, [recipe], False, ()))[0].twins
    assert cli("regenerate", tmp_path, "--recipe", "newcomer", "--dry-run").returncode == 0
    assert verify(release).passed
    assert take_down_in(tmp_path, ["id90000"], []).found


def test_pickled_settings_hold_only_the_label():
    settings = pickle.loads(pickle.dumps(Settings(swaps={"recipes": ToSpeaker("S1")})))
    assert settings.swaps.recipes == ("<object to_speaker>",)


def test_a_subclass_needs_no_arguments():
    class Everyone(Recipe):
        name, needs = "everyone", ("sex",)

        def choose(self, candidates):
            return candidates

    (found,) = find_recipes(Settings(swaps={"recipes": [Everyone()]}).swaps.recipes)
    assert (found.name, found.needs, found.slots) == ("everyone", ("sex",), "clear")


SCRIPT = """
import sys, threading, hearbuild
class Mine:
    name, lock = "mine", threading.Lock()
    def __init__(self):
        self.secret, self.lock = "not to be stored", threading.Lock()
    def choose(self, candidates):
        return [candidate for candidate in candidates if candidate.target == "S2"]
corpus, out = sys.argv[1:]
values = dict(preset="cash", models="lite", split="all", corpora={"voxmm": corpus}, workers=1)
values |= dict(limit_clips=2, clips={"max_seconds": 60}, swaps={"recipes": [Mine()]})
hearbuild.build(hearbuild.Settings(**values), f"{out}/first", shard="0/1")
hearbuild.pack(f"{out}/first")

from hearbuild.pipeline.server import prefect_server
with prefect_server():
    from hearbuild.pipeline.flows import build_cash, regenerate_negatives
    shown = str(build_cash.serialize_parameters({"settings": values}))
    assert "<object mine>" in shown and "stored" not in shown, shown
    build_cash(f"{out}/first", values)
    regenerate_negatives(f"{out}/first", f"{out}/second", [Mine()])
"""


@pytest.mark.slow
def test_an_object_with_no_file_goes_through_flows_and_workers(tone_corpus, tmp_path):
    """As in a notebook: no worker could import its class."""
    command = [sys.executable, "-c", SCRIPT, tone_corpus, tmp_path]
    environment = os.environ | faked_environment(tmp_path)
    run = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    for folder in ("first", "second"):
        twins = twins_of(tmp_path / folder / "release")
        assert {(swap.recipe, swap.to_speaker) for swap in twins} == {("mine", "S2")}


@pytest.mark.parametrize(
    ("code", "names", "message"),
    [
        (None, ":mine", r"mine.py: cannot be read"),
        ("raise ValueError('two\\nlines')", ":mine", r"two lines\) at mine.py, line 2"),
        ("def broken(:", ":mine", "failed .SyntaxError"),
        ("", ":mine", r"holds no recipe.*mine = MyRecipe\(\)"),
        ("mine = Recipe('other', list)", ":other", r"no variable of that file. Use .*mine.py:mine"),
        ("mine = Recipe('mine', list)", "", r"Use .*mine.py:mine"),
        ("class Mine: choose = list", ":Mine", r"Mine is a class.*Mine\(\)"),
        ("def mine(candidates): pass", ":mine", r"this function is no recipe.*Recipe\("),
        ("class M: choose = list\nmine = M()", ":mine", "this M is no recipe.*`name`"),
        ("class M: name, choose = '../up', list\nmine = M()", ":mine", "goes into file names"),
        ("mine = Recipe('real', list)", ":mine", "a shipped recipe's name"),
        ("mine = Recipe('mine', list, needs='sex')", ":mine", "`needs` must be a list"),
        ("mine = Recipe('mine', list, slots='any')", ":mine", "`slots` must be clear or"),
        ("a, b = Recipe('x', list), Recipe('x', set)", ":a :b", "Two of the recipes are named x"),
    ],
)
def test_a_faulty_file_gets_one_line(tmp_path, code, names, message):
    if code is not None:
        (tmp_path / "mine.py").write_text(f"from hearbuild.recipes import Recipe\n{code}")
    settings = Settings(swaps={"recipes": [f"{tmp_path}/mine.py{n}" for n in names.split(" ")]})
    with pytest.raises(InputError, match=message) as raised:
        find_recipes(settings.swaps.recipes)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("recipe", "message"), [(ToSpeaker, "ToSpeaker is a class"), (lambda c: c, "is no recipe")]
)
def test_a_faulty_object_gets_one_line(recipe, message):
    with pytest.raises(InputError, match=f"swaps.recipes: .*{message}"):
        find_recipes(Settings(swaps={"recipes": [recipe]}).swaps.recipes)


def test_a_space_after_the_colon_is_explained():
    with pytest.raises(InputError, match=r"FILE.py:NAME with no space"):
        load_settings(None, ["swaps.recipes=[mine.py: mine]"])
