import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from hearbuild.cli import options
from hearbuild.cli.printing import print_table, quieten_prefect

if TYPE_CHECKING:
    from hearbuild.pipeline.calibrate import Calibration


def command(
    out: options.Out,
    preset: options.Preset = None,
    corpus: options.Corpora = None,
    models: options.Models = None,
    swaps: Annotated[int, typer.Option(metavar="N", min=1, help="Swaps in the pilot.")] = 24,
    split: options.Split = None,
    seed: options.Seed = None,
    limit_clips: options.LimitClips = None,
    target_rows: options.TargetRows = None,
    workers: options.Workers = None,
    plugins: options.Plugins = None,
    config: options.Config = None,
    assignments: options.Assignments = None,
    as_json: options.Json = False,
) -> None:
    """Run a short pilot, and project the yield, hours and disk of the same `build`."""
    from hearbuild.pipeline.calibrate import run_pilot
    from hearbuild.pipeline.launch import launch, open_dataset

    settings = options.settings_from(
        corpus,
        config,
        assignments,
        plugins=plugins,
        preset=preset,
        models=models,
        split=split,
        seed=seed,
        limit_clips=limit_clips,
        target_rows=target_rows,
        workers=workers,
    )
    quieten_prefect()
    dataset = open_dataset(settings, out)
    calibration = launch("calibrate", dataset, lambda build: run_pilot(build, swaps))
    if as_json:
        print(json.dumps(asdict(calibration), indent=2))
    else:
        _print(calibration)


def _print(calibration: "Calibration") -> None:
    same, other = calibration.same_speaker, calibration.other_speaker
    spreads = {"Same speaker": same, "Another speaker": other}
    print_table(
        [
            ("Real speech", "Trials", "Mean", "5% to 95%"),
            *(
                (
                    label,
                    spread.count,
                    f"{spread.mean:.2f}",
                    f"{spread.low:.2f} to {spread.high:.2f}",
                )
                for label, spread in spreads.items()
                if spread
            ),
        ]
    )
    if same and other:
        print(
            f"At {calibration.threshold:g}: {1 - same.above_threshold:.1%} false rejects, "
            f"{other.above_threshold:.1%} false accepts.\n"
        )
    bands = calibration.bands
    print_table(
        [
            ("Passed, by slot length", *map(str.capitalize, bands[0].gates), "Swaps"),
            *(
                (band.label, *(f"{n} of {of}" for n, of in (*band.gates.values(), band.swaps)))
                for band in bands
            ),
        ]
    )
    whole = calibration.projection
    hours = "unknown, as no new take was timed" if whole.hours is None else f"{whole.hours:.1f}"
    print(
        f"\nThe whole build, roughly: {whole.swaps_passed:,} of the {whole.swaps_wanted:,} swaps "
        f"wanted, from {whole.swaps_tried:,} tried in {whole.takes:,} takes.\n"
        f"Disk: {whole.gigabytes:.1f} GB. Hours with --workers {calibration.workers}: {hours}."
    )
