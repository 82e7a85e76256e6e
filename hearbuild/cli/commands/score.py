import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hearbuild.cli import options
from hearbuild.cli.printing import print_table
from hearbuild.settings.base import BENCHMARKS

if TYPE_CHECKING:
    from hearbuild.evaluation.scoring import Score

_MOST_LISTED = 20


def command(
    release: Annotated[Path, typer.Argument(metavar="RELEASE")],
    predictions: Annotated[Path, typer.Argument(metavar="PREDICTIONS", help="JSONL or CSV.")],
    column: Annotated[
        str | None, typer.Option(metavar="NAME", help="The field that holds the prediction.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Score a model's predictions: Ver-A, pairs, and each axis, task and condition."""
    from hearbuild.evaluation.scoring import score_release

    score = score_release(release, predictions, column)
    if as_json:
        print(json.dumps(asdict(score), indent=2))
        return
    print_table([("", "Accuracy", "95% interval", "Of"), *_lines(score)])
    print(f"Read from `{score.column}`. A pair counts once, and only if all its twins are right.")
    for label, ids in (
        ("Missing, counted wrong", score.missing),
        ("Unreadable, counted wrong", score.unreadable),
        ("Not in the release, left out", score.unknown),
    ):
        if ids:
            more = " ... (--json lists all)" if len(ids) > _MOST_LISTED else ""
            print(f"{label} ({len(ids):,}): {', '.join(ids[:_MOST_LISTED])}{more}")


def _lines(score: "Score") -> Iterator[tuple[object, ...]]:
    figures = {
        "Ver-A": score.ver_a,
        "Reasoning, per item (originals)": score.reasoning_per_item,
        "Reasoning, pair-strict": score.reasoning_pair_strict,
        "Every row on its own": score.per_row,
    }
    groups = {"Axis": score.by_axis, "Task": score.by_task, "Overlap": score.by_overlap}
    if score.by_task.keys() <= set(
        BENCHMARKS
    ):  # neither twin is an original, and there is one axis
        figures = {"Pairs": score.reasoning_pair_strict, "Every row on its own": score.per_row}
        groups = {"Benchmark": score.by_task, "Condition": score.by_condition}
    for kind, group in groups.items():
        figures |= {f"{kind}: {name}": figure for name, figure in group.items()}
    for label, figure in figures.items():
        if figure:
            interval = "{:.1%} to {:.1%}".format(*figure.interval) if figure.interval else "-"
            yield label, f"{figure.accuracy:.1%}", interval, figure.total
