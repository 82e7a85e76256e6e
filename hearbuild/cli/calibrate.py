"""The command that runs a pilot."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from hearbuild.cli import options
from hearbuild.cli.printing import print_price, print_table, quieten_prefect

if TYPE_CHECKING:
    from hearbuild.pipeline.calibrate import Calibration
    from hearbuild.synthesis.yields import EngineYield


def calibrate_command(
    out: options.Out,
    preset: options.Preset = None,
    corpus: options.Corpora = None,
    models: options.Models = None,
    pilot_swaps: Annotated[
        int, typer.Option("--swaps", metavar="N", min=1, help="Swaps in the pilot.")
    ] = 24,
    split: options.Split = None,
    seed: options.Seed = None,
    limit_clips: options.LimitClips = None,
    target_rows: options.TargetRows = None,
    target_negatives: options.TargetNegatives = None,
    workers: options.Workers = None,
    plugins: options.Plugins = None,
    config: options.Config = None,
    assignments: options.Assignments = None,
    as_json: options.Json = False,
) -> None:
    """Compare models.engine and its fallback_engines in a pilot, and price the same `build`."""
    from hearbuild.pipeline.calibrate import run_pilot
    from hearbuild.pipeline.launch import prefect_for, work_at, workers_for

    settings = options.settings_from(locals())
    quieten_prefect()
    work = work_at(out)
    with prefect_for(settings, work), workers_for(settings, work) as started:
        calibration = run_pilot(settings, work, started, pilot_swaps)
    if as_json:
        print(json.dumps(asdict(calibration), indent=2))
    else:
        _print_calibration(calibration)


def _print_calibration(calibration: "Calibration") -> None:
    same, other = calibration.same_speaker, calibration.other_speaker
    spreads = [
        (label, spread.count, f"{spread.mean:.2f}", f"{spread.low:.2f} to {spread.high:.2f}")
        for label, spread in (("Same speaker", same), ("Another speaker", other))
        if spread
    ]
    print_table([("Real speech", "Trials", "Mean", "5% to 95%"), *spreads])
    if same and other:
        print(
            f"At {calibration.threshold:g}: {1 - same.above_threshold:.1%} false rejects, "
            f"{other.above_threshold:.1%} false accepts.\n"
        )
    _print_engines(calibration.engines)
    print(f"\nWith {calibration.engines[0].engine} alone:")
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
    print_price(calibration.price)
    if calibration.price.hours:
        hours = calibration.price.hours / calibration.workers
        print(f"Hours with --workers {calibration.workers}: {hours:.2f}.")
    print(f"\n{calibration.advice}\nNext: {calibration.next_command}")


def _print_engines(engines: "list[EngineYield]") -> None:
    def row(label: str, values: list[float | None], form: str) -> tuple[str, ...]:
        return label, *("-" if value is None else format(value, form) for value in values)

    print_table(
        [
            ("On the same swaps", *(each.engine for each in engines)),
            row("Mean similarity", [each.similarity for each in engines], ".2f"),
            row("Best similarity", [each.best_similarity for each in engines], ".2f"),
            ("Swaps passed", *(f"{each.swaps_passed} of {each.swaps_tried}" for each in engines)),
            row("Pass rate", [each.pass_rate for each in engines], ".0%"),
            row("Takes for a gated swap", [each.takes_a_swap for each in engines], ".1f"),
            row("Worker seconds for one", [each.seconds_a_swap for each in engines], ".1f"),
            ("Most takes lost to", *(each.lost_most_to or "-" for each in engines)),
        ]
    )
