from typing import Annotated

import typer

from hearbuild.cli import options
from hearbuild.cli.building import build_and_report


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
    strict: options.Strict = False,
    config: options.Config = None,
    assignments: options.Assignments = None,
) -> None:
    """Plan, re-voice, gate and pack a release into DIR/release. Run it again to resume."""
    settings = options.settings_from(
        corpus,
        config,
        assignments,
        strict=strict,
        preset=preset,
        models=models,
        split=split,
        seed=seed,
        limit_clips=limit_clips,
        target_rows=target_rows,
        max_hours=max_hours,
        workers=workers,
    )
    build_and_report(settings, out)
