from pathlib import Path
from typing import Annotated

import typer

from hearbuild.cli import options
from hearbuild.cli.printing import build_and_report


def command(
    out: options.Out,
    preset: options.Preset = None,
    corpus: options.Corpora = None,
    models: options.Models = None,
    split: options.Split = None,
    seed: options.Seed = None,
    limit_clips: options.LimitClips = None,
    target_rows: options.TargetRows = None,
    max_hours: Annotated[
        float | None, typer.Option(metavar="H", help="Then stop, and release what is finished.")
    ] = None,
    workers: options.Workers = None,
    shard: Annotated[
        str | None,
        typer.Option(metavar="I/N", help="Make one partition's swaps; `pack` then releases."),
    ] = None,
    disjoint_from: Annotated[
        list[Path] | None,
        typer.Option(metavar="RELEASE_OR_DIR", help="Fail on sharing a recording with it."),
    ] = None,
    strict: options.Strict = False,
    plugins: options.Plugins = None,
    config: options.Config = None,
    assignments: options.Assignments = None,
) -> None:
    """Plan, re-voice, gate and pack a release into DIR/release. Run it again to resume."""
    settings = options.settings_from(
        corpus,
        config,
        assignments,
        plugins=plugins,
        strict=strict,
        allow_transfer=True,
        preset=preset,
        models=models,
        split=split,
        seed=seed,
        limit_clips=limit_clips,
        target_rows=target_rows,
        max_hours=max_hours,
        workers=workers,
    )
    if disjoint_from:  # a flag adds to the settings' list, as leaving one out is never safe
        releases = (*settings.rights.disjoint_from, *disjoint_from)
        rights = settings.rights.model_copy(update={"disjoint_from": releases})
        settings = settings.model_copy(update={"rights": rights})
    build_and_report(settings, out, shard)
