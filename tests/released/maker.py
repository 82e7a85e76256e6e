"""Run by commit b0cb2bc, in its checkout: makes every folder that the tests need, in `root`.

Its imports are that commit's. Do not rename them when today's modules move.
"""

import json  # noqa: I001  Ruff takes the modules that have since moved for third parties'.
import shutil
import sys
from pathlib import Path
from typing import Literal, get_args, get_origin

import hearbuild
from hearbuild.pipeline.building import Build
from hearbuild.pipeline.parts import Part
from hearbuild.pipeline.regenerating import Regeneration
from hearbuild.pipeline.serving import DEPLOYED, DEPLOYMENT
from hearbuild.questions.question import PUBLISHED_NAMES
from hearbuild.review.server import _HANDLERS
from hearbuild.settings.loading import setting_fields
from hearbuild.workfolder import WorkFolder
from tests.fakes import InProcess, ToneModels, fake_build, faked, write_tone_corpus
from tests.released import surface, user
from tests.transfer.tones import SPEAKERS, tone_benchmark, write_tone_bank

NUMBERS_AND_SWITCHES = "-1 0 0.01 0.5 1 2 3 6 16 64 100 1000 86400 true false null"


def make_from_corpus(root, preset):
    """`PRESET-reviewed` has decisions that no build has applied. `PRESET` is built once more."""
    work, settings = root / preset, (f"preset={preset}", *user.CORPUS_SETTINGS)
    fake_build(root / "corpus", work, *settings)
    user.Reviewer(work, "first").go_through_a_clip()
    shutil.copytree(work, root / f"{preset}-reviewed")
    fake_build(root / "corpus", work, *settings)


def make_shards(root):
    def build(name, step):
        fake_build(root / "corpus", root / name, "preset=hear", *user.CORPUS_SETTINGS, step=step)

    build("shards", lambda build: build.run_part(Part(0, 2)))
    shutil.copytree(root / "shards", root / "one-shard")
    build("shards", lambda build: build.run_part(Part(1, 2)))
    shutil.copytree(root / "shards", root / "packed")
    build("packed", lambda build: build.pack(partial=False))


def make_regenerated(root, preset):
    """Gives the number of takes that were spoken for it."""
    regeneration, models = Regeneration.of(root / preset, user.RECIPES, False, ()), ToneModels()
    with faked("unused", [], models) as (_, choice):
        work = WorkFolder.open(root / f"{preset}-regenerated")
        Build(regeneration.settings, work, choice, InProcess(), regeneration).run()
    return len(models.spoken)


def make_taken_down(root, preset):
    """Gives the speaker: the first who was cloned, and whose takedown removes only some pairs."""
    names = SPEAKERS if preset in user.TRANSFER_PRESETS else (f"id9{n:04}" for n in range(8))
    source, work = root / preset, root / f"{preset}-taken-down"
    for name in names:
        shutil.copytree(source, work)
        user.output_of("takedown", work, "--speaker", name)
        if (work / "release").exists() and user.cached(work) < user.cached(source):
            left = hearbuild.verify(work / "release")
            if left.pairs and left.rows < len(user.records(source)):
                return name
        shutil.rmtree(work)
    raise AssertionError(f"Every takedown leaves all of {preset}, or none")


def make_damaged(root):
    release = shutil.copytree(root / "wdyl/release", root / "damaged/release")
    next(release.glob("data/*.parquet")).unlink()


def outputs_for(root, preset):
    scratch = root / "scratch" / preset
    work = shutil.copytree(root / preset, scratch / "work")
    found = {"score": user.scored(work, scratch / "predictions.jsonl"), "audit": user.audited(work)}
    found["taken down"] = make_taken_down(root, preset)
    if preset in user.CORPUS_PRESETS:
        found |= {form: user.exported(work, form, scratch / form) for form in user.EXPORT_FORMATS}
        dry_run = user.output_of("regenerate", work, "--recipe", "newcomer", "--dry-run", "--json")
        found["forecast"] = json.loads(dry_run)
        found["new takes"] = make_regenerated(root, preset)
        found["verdicts"] = user.verdicts(work, scratch / "verdicts.csv")
        found["review"] = user.review_again(work)
    return found


def literals(annotation):
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [value for part in get_args(annotation) for value in literals(part)]


def accepted_assignments():
    """By setting, the `--set` values that load: its literals or a name, and a range of numbers."""
    groups = {name for names in PUBLISHED_NAMES.values() for name in names}
    named = {
        "questions.mix": ["all", *(f"{{{name}: 1}}" for name in {*PUBLISHED_NAMES, *groups})],
        "corpora": [f"{{{n}: folder}}" for n in literals(setting_fields()["corpora"].annotation)],
        "models.engine": ["xtts", "voxcpm", "piper"],
        "swaps.recipes": ["newcomer", "[same_sex, nearest_voice]"],
        "split": ["train", "dev", "test", "all"],
        "transfer.conditions": ["clean,noise:-5,noise:40,babble:5,gain:-40,gain:3"],
    }
    found = {}
    for name, field in setting_fields().items():
        preset = "preset=exam" if name.startswith("transfer.") else "preset=hear"
        words = named.get(name) or literals(field.annotation) or ["some-name", "[some-name]"]
        found[name] = []
        for value in (*words, *NUMBERS_AND_SWITCHES.split()):
            assignments = [preset, f"{name}={value}"]
            try:
                loaded = surface.value_of(hearbuild.load_settings(None, assignments), name)
            except hearbuild.InputError:
                continue
            if value in words or isinstance(loaded, int | float | None):  # "0.5" names no model
                found[name].append(assignments)
    return found


def main(root):
    write_tone_corpus(root / "corpus", turns=40)
    (root / "bank").mkdir()
    bank = write_tone_bank(root / "bank")
    for preset in user.CORPUS_PRESETS:
        make_from_corpus(root, preset)
    for preset in user.TRANSFER_PRESETS:
        tone_benchmark(preset, bank, root / preset, *user.TRANSFER_SETTINGS)
    make_shards(root)
    make_damaged(root)
    outputs = {preset: outputs_for(root, preset) for preset in user.PRESETS}
    offered = {
        "commands": surface.commands(),
        "statuses": user.statuses(root, root / "scratch"),
        "defaults": surface.defaults(),
        "assignments": accepted_assignments(),
        "imports": surface.imports(),
        "flows": surface.flows(),
        "served": [f"{flow.name}/{DEPLOYMENT}" for flow in DEPLOYED],
        "routes": list(_HANDLERS),
    }
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in ("hearbuild", "tests"):
            assert Path(module.__file__).is_relative_to(root / "checkout"), module
    (root / "made.json").write_text(json.dumps({"surface": offered, "outputs": outputs}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
