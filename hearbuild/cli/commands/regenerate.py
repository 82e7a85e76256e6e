import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hearbuild.cli import options
from hearbuild.cli.printing import print_notes, print_table, quieten_prefect, report
from hearbuild.errors import InputError

if TYPE_CHECKING:
    from hearbuild.pipeline.regenerate import Forecast


def command(
    source: Annotated[Path, typer.Argument(metavar="DIR", help="A finished build's work folder.")],
    recipe: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME|FILE", help="Repeat for several. Default: the first build's."),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR2", help="The new work folder.")] = None,
    new_questions: Annotated[
        bool, typer.Option("--new-questions", help="Also write questions for the new swaps.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what each recipe can flip, and its cost.")
    ] = False,
    workers: options.Workers = None,
    assignments: options.Assignments = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the dry run as JSON.")] = False,
) -> None:
    """Make new hard negatives for the questions of an earlier build, reusing its takes."""
    from hearbuild.pipeline.corpus_dataset import CorpusDataset
    from hearbuild.pipeline.launch import launch, work_at
    from hearbuild.pipeline.regenerate import Regeneration, forecast

    overrides = [*(assignments or ()), *([] if workers is None else [f"workers={workers}"])]
    regeneration = Regeneration.of(source, recipe or (), new_questions, overrides)
    if dry_run:
        forecasts = forecast(regeneration)
        if as_json:
            print(json.dumps([asdict(each) for each in forecasts], indent=2))
        else:
            _print(forecasts)
        return
    if out is None:
        raise InputError("Name the new folder with --out DIR2, or add --dry-run.")
    regeneration.check_destination(out)
    quieten_prefect()
    dataset = CorpusDataset(regeneration.settings, work_at(out), regeneration)
    report(launch("regenerate-negatives", dataset, lambda build: build.run()))


def _print(forecasts: "list[Forecast]") -> None:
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
