"""All that the released commits offered is still there, and accepts what it did.

The latest passed these tests against the first, so its surface stands for both.
"""

import json
import pkgutil
import re
from pathlib import Path

import pydantic
import pytest
import yaml

import hearbuild
from tests.released import COMMITS, FIRST, LATEST, internals, surface, user
from tests.released.changes import changes, newly_required

PAGES = {
    FIRST: "python engines recipes questions",
    LATEST: "python engines recipes new-task new-gate new-corpus training word-gate evaluating",
}
both_commits = pytest.mark.parametrize("commit", COMMITS)


def page(released, name):
    return (released.root / f"checkout/docs/{name}.md").read_text()


def example(released, name):
    """Runs a page's Python example, and gives the names that it defines."""
    names = {"__name__": "example"}
    exec(re.search(r"```python\n(.*?)```", page(released, name), re.DOTALL)[1], names)
    return names


def test_a_loss_or_a_change_is_noticed_and_an_addition_is_not():
    then = {"kept": [{"a": 1}], "lost": 1, "short": [1, 2]}
    assert changes(then, then | {"kept": [{"a": 1, "b": 2}], "new": 1}) == []
    assert changes(then, {"kept": [{"a": 2}], "short": [1]}) == [
        "/lost: is gone",
        "/kept/0/a: was 1, is 2",
        "/short: was [1, 2], is [1]",
    ]
    added = {"old": {"required": True}, "a": {"required": True}, "b": {"required": False}}
    assert newly_required({"f": {"old": {}}}, {"f": added, "g": added}) == ["f: a"]


@pytest.mark.parametrize(
    ("part", "witness"),
    [("commands", "hearbuild review"), ("imports", "hearbuild.plan"), ("flows", "build-cash")],
)
def test_every_flag_and_parameter_keeps_its_kind_and_default(released, part, witness):
    then, now = released.surface[part], getattr(surface, part)()
    assert then[witness]
    assert changes(then, now) == []
    assert newly_required(then, now) == []


def test_exit_statuses_are_the_same(released, tmp_path):
    then = released.surface["statuses"]
    assert set(then.values()) == {0, 1, 2}
    assert user.statuses(released.root, tmp_path) == then


def test_every_setting_keeps_its_default_for_each_preset_and_model_set(released):
    assert changes(released.surface["defaults"], surface.defaults()) == []


def test_every_setting_is_listed_and_accepts_what_it_did(released):
    accepted, refused = released.surface["assignments"], []
    listing = user.output_of("settings", "--all")
    assert accepted.keys() <= set(re.findall(r"^(\S+) = ", listing, re.M))
    assert all(accepted.values())
    for assignments in (each for values in accepted.values() for each in values):
        try:
            hearbuild.load_settings(assignments=assignments)
        except hearbuild.InputError as error:
            refused.append(str(error))
    assert refused == []


@both_commits
@pytest.mark.parametrize("preset", user.PRESETS)
@pytest.mark.parametrize("name", ["settings.used.json", "settings.released.json"])
def test_saved_settings_load_as_they_were(released, preset, name):
    file = released.root / preset / name
    loaded = hearbuild.load_settings(file).model_dump(mode="json")
    assert changes(json.loads(file.read_text()), loaded) == []


def test_every_deployment_is_served_and_its_entry_point_gives_its_flow(released):
    def deployed(checkout):
        """Prefect stores the entry point, so one that was deployed earlier must still import."""
        listed = yaml.safe_load((checkout / "flows/prefect.yaml").read_text())["deployments"]
        return {f"{pkgutil.resolve_name(d['entrypoint']).name}/{d['name']}": d for d in listed}

    then = deployed(released.root / "checkout")
    assert then.keys() == set(released.surface["served"]) <= set(internals.served())
    assert changes(then, deployed(Path(__file__).parents[2])) == []


@pytest.mark.parametrize("preset", user.PRESETS)
def test_a_flow_accepts_the_documented_parameters(released, preset):
    from hearbuild.pipeline import flows

    saved = json.loads((released.root / preset / "settings.released.json").read_text())
    given = {"out": "work", "settings": saved, "models": "lite", "seed": 1, "target_rows": 8}
    given |= {"config": "settings.yaml", "overrides": ["swaps.max_takes=2"], "publish_to": "copy"}
    if preset in user.TRANSFER_PRESETS:
        flow, given = flows.build_transfer, given | {"preset": preset}
    else:
        flow = getattr(flows, f"build_{preset}")
        given |= {"corpora": {"ami": "data"}, "split": "test", "limit_clips": 2}
        given |= {"max_hours": 0.5, "workers": 1, "shard": "0/2", "target_negatives": 4}
    assert given.keys() == released.surface["flows"][flow.name].keys()
    assert flow.validate_parameters(given)["out"] == Path("work")


@both_commits
def test_the_list_of_documented_imports_is_whole(released, commit):
    text = "\n".join(page(released, name) for name in PAGES[commit].split())
    named = set(re.findall(r"`(hearbuild(?:\.\w+)+)[`(]", text))
    for module, names in re.findall(r"^from (hearbuild\S*) import (.+)", text, re.M):
        named |= {f"{module}.{name}" for name in names.split(", ")}
    modules_and_groups = {*surface.DOCUMENTED, "hearbuild.engines"}
    assert set() < named - modules_and_groups <= surface.imports().keys()


@both_commits
def test_the_documented_engine_still_loads(released):
    engine = example(released, "engines")
    assert engine["MINE"].load is engine["MyEngine"]


@pytest.mark.parametrize("commit", [FIRST])
def test_the_documented_recipe_still_chooses(released):
    from hearbuild.recipes import Candidate

    recipe = example(released, "recipes")["questions"]
    asking, telling = (
        Candidate(0, text, 2.0, False, "S1", "S2", True, True, similarity=0.5)
        for text in ("Is it?", "It is.")
    )
    assert list(recipe.choose([asking, telling])) == [asking]


def test_the_documented_plug_ins_still_plan(released, tmp_path):
    examples = ("same_speaker_task", "levels_gate", "debates_corpus", "long_turns_recipe")
    *plugins, recipe = (released.root / f"checkout/examples/{name}.py" for name in examples)
    user.output_of(
        *("plan", "--preset", "cash", "--corpus", f"voxmm={released.root / 'corpus'}"),
        *("--out", tmp_path, "--models", "lite", "--split", "all", "--limit-clips", 2),
        *("--set", "questions.mix={same_speaker: 1}", "--set", f"swaps.recipes={recipe}:longest"),
        *(word for plugin in plugins for word in ("--plugin", plugin)),
    )
    assert {row["subtaxonomy"] for row in user.lines_of(tmp_path / "plan.jsonl")} == {
        "same_speaker"
    }


def test_the_python_api_plans_and_refuses_as_documented(released, tmp_path):
    corpora = {"voxmm": str(released.root / "corpus")}
    settings = hearbuild.Settings(
        preset="cash", corpora=corpora, models="lite", split="all", limit_clips=2
    )
    plan = hearbuild.plan(settings, str(tmp_path))
    assert plan == tmp_path / "plan.jsonl"
    assert (
        user.lines_of(plan)[0].keys() >= user.lines_of(released.root / "cash" / plan.name)[0].keys()
    )
    with pytest.raises(pydantic.ValidationError):
        hearbuild.Settings(limit_clips=0)
    with pytest.raises(hearbuild.BuildError):
        hearbuild.pack(released.root / "one-shard")
