"""Commands that make a dataset: `demo`, `plan`, `calibrate`, `build`, `pack` and `regenerate`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from hearbuild.api import pack, regenerate
from hearbuild.cli import options
from hearbuild.cli.printing import (
    build_and_report,
    print_notes,
    print_price,
    print_table,
    quieten_prefect,
    report,
)
from hearbuild.cli.release import verify_and_report
from hearbuild.corpora.demo import write_demo_corpus
from hearbuild.errors import InputError
from hearbuild.models.registry import find_models
from hearbuild.pipeline.calibrate import Calibration, run_pilot
from hearbuild.pipeline.launch import prefect_for, refuse_another_kind, work_at, workers_for
from hearbuild.pipeline.partitions import settings_to_pack
from hearbuild.pipeline.planning import plan_transcripts, price_of
from hearbuild.pipeline.regenerate import Forecast, Regeneration, forecast
from hearbuild.pipeline.rights import in_force
from hearbuild.pipeline.transfer import plan_items
from hearbuild.progress import Stages
from hearbuild.questions.question import LETTERS
from hearbuild.release.reading import Release
from hearbuild.settings import load_settings
from hearbuild.storage.files import expand_home, write_bytes
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.synthesis.yields import EngineYield, command

_DEMO_SETTINGS = (
    "preset=hear",
    "split=all",
    "clips.max_seconds=60",
    "swaps.max_takes=3",
    "release.synthetic_source=true",
)


def demo_command(
    out: options.Out = Path("hearbuild-demo"),
    models: Annotated[
        str, typer.Option(metavar="full|lite", help="full is for a GPU, and lite for a CPU.")
    ] = "lite",
    workers: options.Workers = None,
    plugins: options.Plugins = None,
    assignments: options.Assignments = None,
) -> None:
    """Build a small dataset from a synthetic meeting, on the CPU."""
    chosen = [*_DEMO_SETTINGS, *options.assignments_from(locals())]
    out = expand_home(out)  # An address is refused before any download.
    find_models(load_settings(None, chosen).models)
    work = WorkFolder.open(out)
    with Stages()("Speaking") as progress:
        corpus = write_demo_corpus(
            work.root, lambda done, total: progress(done, total, f"{done} of {total} lines")
        )
    release = build_and_report(load_settings(None, chosen, {"corpora.voxmm": corpus}), work.root)
    verify_and_report(release, plugins or ())
    save_example(release, work.example)


def save_example(release: Path, folder: Path) -> None:
    """Prints one pair of the release, and writes its two audio files into `folder`."""
    records = list((opened := Release.open(release)).records())
    twin, swap = next((record, record.swap) for record in records if record.swap)
    pair = {record.question_id: record for record in records if record.pair_id == twin.pair_id}
    turn = twin.timeline[swap.utterance]
    print(f"\nOne pair. {twin.question}")
    for letter, option in zip(LETTERS, twin.options, strict=True):
        print(f"  ({letter}) {option}")
    print(f'In the twin, "{turn.text}" at {turn.start:.0f} s is in another voice.')
    for question_id, flac in opened.audio(pair):
        path = folder / f"{pair[question_id].variant}.flac"
        write_bytes(path, flac)
        print(f"  Answer {LETTERS[pair[question_id].answer_idx]}: {path}")


def plan_command(
    out: options.Out,
    preset: options.Preset = None,
    corpus: options.Corpora = None,
    models: options.Models = None,
    split: options.Split = None,
    seed: options.Seed = None,
    limit_clips: options.LimitClips = None,
    target_rows: options.TargetRows = None,
    target_negatives: options.TargetNegatives = None,
    workers: options.Workers = None,
    strict: options.Strict = False,
    plugins: options.Plugins = None,
    config: options.Config = None,
    assignments: options.Assignments = None,
) -> None:
    """Preview a build's questions and cost, with no audio or model.

    It reads only transcripts or scripts, and writes DIR/plan.jsonl.
    """
    settings = options.settings_from(locals(), allow_transfer=True)
    work = WorkFolder.open(out)
    with work.locked(), Stages()("Planning") as progress:
        refuse_another_kind(settings, work)
        if settings.is_transfer:
            items = plan_items(in_force(settings, work, may_remove=False), work, to_build=False)
            counts, notes, price = items.counts(), items.notes, None
        else:
            planned = plan_transcripts(settings, work, progress)
            counts, notes = planned.counts(), (*planned.notes, *planned.first_choice.notes)
            price = price_of(planned, work)
    print_notes(notes)
    print_table(counts)
    if price:
        print_price(price)
        if price.gated_takes and price.hours is None:
            print(f"To measure the hours: {command('calibrate', work.settings)}")
    print(f"Plan: {work.plan}")


def calibrate_command(
    out: options.Out,
    preset: options.Preset = None,
    corpus: options.Corpora = None,
    models: options.Models = None,
    pilot_swaps: Annotated[
        int, typer.Option("--swaps", metavar="N", min=1, help="Swaps to try.")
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
    """Try a few swaps, to measure the pass rate and a build's hours.

    It compares models.engine with any models.fallback_engines. The build reuses these takes.
    """
    settings = options.settings_from(locals())
    quieten_prefect()
    work = work_at(out)
    with prefect_for(settings, work), workers_for(settings, work) as started:
        calibration = run_pilot(settings, work, started, pilot_swaps)
    if as_json:
        print(json.dumps(asdict(calibration), indent=2))
    else:
        _print_calibration(calibration)


def _print_calibration(calibration: Calibration) -> None:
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
    lines = [["Passed, by utterance length", *map(str.capitalize, bands[0].gates), "Swaps"]]
    for band in bands:
        counts = [*band.gates.values(), band.swaps]
        lines.append([band.label, *(f"{passed} of {tried}" for passed, tried in counts)])
    print_table(lines)
    print_price(calibration.price)
    if calibration.price.hours:
        hours = calibration.price.hours / calibration.workers
        print(f"Hours with --workers {calibration.workers}: {hours:.2f}.")
    print(f"\n{calibration.advice}\nNext: {calibration.next_command}")


def _print_engines(engines: list[EngineYield]) -> None:
    def row(label: str, values: list[float | None], form: str) -> tuple[str, ...]:
        return label, *("-" if value is None else format(value, form) for value in values)

    print_table(
        [
            ("On the same swaps", *(each.engine for each in engines)),
            row("Mean similarity", [each.similarity for each in engines], ".2f"),
            row("Best similarity", [each.best_similarity for each in engines], ".2f"),
            ("Swaps passed", *(f"{each.swaps_passed} of {each.swaps_tried}" for each in engines)),
            row("Pass rate", [each.pass_rate for each in engines], ".0%"),
            row("Takes per passed swap", [each.takes_a_swap for each in engines], ".1f"),
            row("Worker seconds per passed swap", [each.seconds_a_swap for each in engines], ".1f"),
            ("Most takes rejected by", *(each.lost_most_to or "-" for each in engines)),
        ]
    )


def build_command(
    out: options.Out,
    preset: options.Preset = None,
    corpus: options.Corpora = None,
    models: options.Models = None,
    split: options.Split = None,
    seed: options.Seed = None,
    limit_clips: options.LimitClips = None,
    target_rows: options.TargetRows = None,
    target_negatives: options.TargetNegatives = None,
    max_hours: Annotated[
        float | None,
        typer.Option(metavar="H", help="Stop after H hours, and release what is finished."),
    ] = None,
    workers: options.Workers = None,
    shard: Annotated[
        str | None,
        typer.Option(metavar="I/N", help="Do only part I of N. Run `pack` after all parts."),
    ] = None,
    disjoint_from: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="RELEASE_OR_DIR",
            help="Fail if a recording is also in this release. Repeatable.",
        ),
    ] = None,
    strict: options.Strict = False,
    plugins: options.Plugins = None,
    config: options.Config = None,
    assignments: options.Assignments = None,
) -> None:
    """Build a dataset into DIR/release. Run it again to resume."""
    settings = options.settings_from(locals(), allow_transfer=True)
    if disjoint_from:  # a flag adds to the settings' list, as leaving one out is never safe
        given = (expand_home(path).absolute() for path in disjoint_from)
        settings = settings.with_rights(disjoint_from=(*settings.rights.disjoint_from, *given))
    build_and_report(settings, out, shard)


def pack_command(
    out: Annotated[
        Path, typer.Argument(metavar="DIR", help="The work folder that the jobs share.")
    ],
    partial: Annotated[
        bool, typer.Option("--partial", help="Release the finished swaps, and call no model.")
    ] = False,
    workers: options.Workers = None,
    plugins: options.Plugins = None,
    assignments: options.Assignments = None,
) -> None:
    """Make the release once every `build --shard` job has finished."""
    saved = settings_to_pack(out, partial, assignments or ()).plugins if plugins else ()
    quieten_prefect()
    report(pack(out, partial, options.assignments_from(locals(), saved)))


def regenerate_command(
    source: Annotated[Path, typer.Argument(metavar="DIR", help="A finished build's work folder.")],
    recipe: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME|FILE",
            help="A name, a YAML file or FILE.py:NAME. Repeatable. Default: the first build's.",
        ),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR2", help="The new work folder.")] = None,
    new_questions: Annotated[
        bool, typer.Option("--new-questions", help="Also write questions for the new swaps.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show each recipe's twins and cost.")
    ] = False,
    models: options.OtherModels = None,
    workers: options.Workers = None,
    plugins: options.Plugins = None,
    assignments: options.Assignments = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the dry run as JSON.")] = False,
) -> None:
    """Make new hard negatives for an earlier build's questions."""
    saved = _plugins_of_build(source) if plugins else ()
    overrides = options.assignments_from(locals(), saved)
    if dry_run:
        forecasts = forecast(Regeneration.of(source, recipe or (), new_questions, overrides))
        if as_json:
            print(json.dumps([asdict(each) for each in forecasts], indent=2))
        else:
            _print_forecasts(forecasts)
        return
    if out is None:
        raise InputError("Name the new folder with --out DIR2, or add --dry-run.")
    quieten_prefect()
    report(regenerate(source, out, recipe or (), new_questions, overrides))


def _plugins_of_build(source: Path) -> tuple[str, ...]:
    return Regeneration.of(source, recipes=(), new_questions=False, assignments=()).settings.plugins


def _print_forecasts(forecasts: list[Forecast]) -> None:
    print_notes(note for each in forecasts for note in each.notes)
    tasks = sorted({task for each in forecasts for task in each.twins})
    print_table(
        [
            ("If every swap passes", *(each.recipe for each in forecasts)),
            ("Twins", *(sum(each.twins.values()) for each in forecasts)),
            *((f"  {task}", *(each.twins.get(task, 0) for each in forecasts)) for task in tasks),
            ("Swaps", *(each.swaps for each in forecasts)),
            ("  not tried yet", *(each.new_swaps for each in forecasts)),
            ("New takes, about", *(each.new_takes for each in forecasts)),
        ]
    )
