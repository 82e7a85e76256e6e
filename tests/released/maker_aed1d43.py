"""Run by commit aed1d43, in its checkout. Do not rename its imports when today's modules move."""

import shutil
import sys
from pathlib import Path
from typing import Literal, get_args, get_origin

import hearbuild
from hearbuild.pipeline.flows import DEPLOYED, DEPLOYMENT
from hearbuild.pipeline.partitions import Partition
from hearbuild.questions.tasks import TASKS
from hearbuild.settings.loading import setting_fields
from tests.released import maker, surface, user

NUMBERS_AND_SWITCHES = "-1 0 0.01 0.5 1 2 3 6 16 64 100 1000 86400 true false null"


def make_damaged(root):
    release = shutil.copytree(root / "wdyl/release", root / "damaged/release")
    next(release.glob("data/*.parquet")).unlink()


def literals(annotation):
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [value for part in get_args(annotation) for value in literals(part)]


def accepted_assignments():
    """By setting, the `--set` values that load: its literals or a name, and a range of numbers."""
    tasks = {name for t in TASKS.shipped.values() for name in (t.name, t.subtaxonomy, t.taxonomy)}
    named = {
        "questions.mix": ["all", *(f"{{{name}: 1}}" for name in tasks)],
        "corpora": [f"{{{n}: folder}}" for n in ("ami", "icsi", "voxmm", "custom")],
        "models.engine": ["xtts", "xtts-fp32", "voxcpm", "piper", "server"],
        "models.engine_url": ["http://127.0.0.1:8000/v1"],
        "models.fallback_engines": ["[piper]"],
        "swaps.recipe_shares": ["{any_participant: 1}"],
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
    made = maker.make(root, lambda build, n: build.run_partition(Partition(n, 2)))
    make_damaged(root)
    offered = {
        "commands": surface.commands(),
        "statuses": user.statuses(root, root / "scratch"),
        "defaults": surface.defaults(),
        "assignments": accepted_assignments(),
        "imports": surface.imports(),
        "flows": surface.flows(),
        "served": [f"{flow.name}/{DEPLOYMENT}" for flow in DEPLOYED],
    }
    maker.finish(root, **made, surface=offered)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
