"""Flags that several commands share, and the settings that they stand for."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from hearbuild.errors import InputError
from hearbuild.settings import Settings, load_settings
from hearbuild.storage.files import expand_home

Corpora = Annotated[
    list[str] | None,
    typer.Option(
        "--corpus",
        metavar="NAME=DIR",
        help="ami, icsi, voxmm or custom, and its folder. Repeat for several.",
    ),
]
Preset = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="From corpora: hear (a benchmark, the default) or cash (training data). "
        "From scripts: wdyl, exam, fts or decisions.",
    ),
]
Models = Annotated[
    str | None,
    typer.Option(metavar="full|lite", help="full is for a GPU, and lite for a CPU. Default: full."),
]
OtherModels = Annotated[
    str | None, typer.Option(metavar="full|lite", help="The model set. Default: the build's.")
]
Release = Annotated[
    str,
    typer.Argument(metavar="RELEASE", help="A folder, or an address such as s3://BUCKET/NAME."),
]
Out = Annotated[
    Path,
    typer.Option(metavar="DIR", help="The work folder, which holds the plan, caches and release."),
]
Split = Annotated[
    str | None, typer.Option(metavar="S", help="train, dev, test or all. Default: the preset's.")
]
Seed = Annotated[int | None, typer.Option(metavar="N", help="Decides every random choice.")]
LimitClips = Annotated[int | None, typer.Option(metavar="N", help="Use at most N clips.")]
TargetRows = Annotated[int | None, typer.Option(metavar="N", help="Aim at N rows.")]
TargetNegatives = Annotated[int | None, typer.Option(metavar="N", help="Aim at N hard negatives.")]
Config = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A YAML, TOML or JSON file of settings.")
]
Assignments = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change one setting. Repeatable. See `hearbuild settings`.",
    ),
]
Plugins = Annotated[
    list[str] | None,
    typer.Option(
        "--plugin", metavar="FILE|MODULE", help="Your own tasks, gates or readers. Repeatable."
    ),
]
Strict = Annotated[bool, typer.Option("--strict", help="Stop at the first broken recording.")]
Workers = Annotated[
    int | None, typer.Option(metavar="N", help="Worker processes. Default: as many as fit.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def settings_from(given: Mapping[str, Any], *, allow_transfer: bool = False) -> Settings:
    """Loads the settings that a command's flags ask for.

    Args:
        given: The command's arguments by name, as `locals()` gives them. One that has the name of a
            setting sets it.
        allow_transfer: Whether the command also works for a scripted benchmark.
    """
    flags = {name: given[name] for name in given if name in Settings.model_fields}
    flags |= {"reading.strict": given.get("strict") or None, "plugins": given["plugins"] or None}
    flags |= _corpora_in(given["corpus"] or ())
    settings = load_settings(given["config"], given["assignments"] or (), flags)
    if settings.is_transfer and not allow_transfer:
        raise InputError(f"This command reads a corpus, and {settings.preset} has none. Use build.")
    if not settings.corpora and not settings.is_transfer:
        raise InputError("No corpus was named. Add --corpus NAME=DIR, e.g. ami=/data/ami.")
    return settings


def assignments_from(given: Mapping[str, Any], saved_plugins: Sequence[str] = ()) -> list[str]:
    """Turns `--set` and the shared flags into `KEY=VALUE` strings, to be loaded elsewhere.

    `given` has the command's arguments by name. `--plugin` adds to a build's `saved_plugins`, so
    that none of its gates is lost. A file takes the place of one of the same name, which may have
    moved.
    """
    flags = {"models.set": given.get("models"), "workers": given.get("workers")}
    flags |= _corpora_in(given.get("corpus") or ())
    if plugins := given.get("plugins"):
        names = {Path(each).name for each in plugins}
        kept = [each for each in saved_plugins if Path(each).name not in names]
        flags["plugins"] = json.dumps([*kept, *plugins], ensure_ascii=False)
    chosen = (f"{key}={value}" for key, value in flags.items() if value is not None)
    return [*(given.get("assignments") or ()), *chosen]


def _corpora_in(corpora: Sequence[str]) -> dict[str, Path]:
    folders = {}
    for corpus in corpora:
        name, _, folder = corpus.partition("=")
        if not name or not folder:
            raise InputError(f"--corpus {corpus}: write it as NAME=DIR, e.g. ami=/data/ami.")
        key = f"corpora.{name.strip().lower()}"
        if key in folders:
            raise InputError(f"--corpus {name} is given twice. Name one folder for each corpus.")
        folders[key] = expand_home(folder)
    return folders
