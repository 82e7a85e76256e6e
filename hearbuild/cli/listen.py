"""The `listen` and `compare` commands."""

import json
from pathlib import Path
from typing import Annotated

import typer

from hearbuild.api import compare, listen
from hearbuild.cli import options
from hearbuild.cli.printing import print_table
from hearbuild.settings import load_settings

_MOST_DISPUTES_LISTED = 10


def _with_verifier_of(models: str | None, assignments: list[str] | None) -> list[str]:
    """The listener needs no other model of a set."""
    if models is None:
        return assignments or []
    verifier = load_settings(flags={"models": models}).models.verifier
    return [f"models.verifier={verifier}", *(assignments or ())]


def listen_command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A work folder, or a release.")],
    threshold: Annotated[
        float | None,
        typer.Option(metavar="COSINE", help="Voices that are nearer than this are one speaker."),
    ] = None,
    as_json: options.Json = False,
    models: options.OtherModels = None,
    plugins: options.Plugins = None,
    assignments: options.Assignments = None,
) -> None:
    """Answer every row by ear, with the speaker model of the build, or of --models."""
    listening = listen(folder, _with_verifier_of(models, assignments), threshold, plugins or ())
    if as_json:
        print(listening.model_dump_json(indent=2))
        return
    print_table(listening.lines())
    print(listening.legend)
    if disputed := listening.disputed:
        print(f"It disputes {len(disputed):,} rows (--json has every row). The surest:")
        print_table(
            [(row.question_id, f"{row.margin:.2f}") for row in disputed[:_MOST_DISPUTES_LISTED]]
        )


def compare_command(
    first: Annotated[Path, typer.Argument(metavar="A", help="A work folder, or a release.")],
    second: Annotated[Path, typer.Argument(metavar="B")],
    listen: Annotated[
        bool, typer.Option(help="Run the listener where `listen` has left no result.")
    ] = True,
    as_json: options.Json = False,
    models: options.OtherModels = None,
    plugins: options.Plugins = None,
    assignments: options.Assignments = None,
) -> None:
    """Two releases side by side: rows, yield, cost, blind solvers and the listener."""
    sides = compare(first, second, listen, _with_verifier_of(models, assignments), plugins or ())
    if as_json:
        print(json.dumps(sides, indent=2))
        return
    lines = [("", str(first), str(second))]
    for section in sides["a"]:
        a, b = sides["a"][section], sides["b"][section]
        lines += [(section, "", "")] if a or b else []
        lines += [
            (f"  {n}", _comparison_cell(n, a.get(n)), _comparison_cell(n, b.get(n))) for n in a | b
        ]
    print_table(lines)


def _comparison_cell(label: str, value: float | str | None) -> str:
    if isinstance(value, float):
        return f"{value:.1%}" if label.endswith(("accuracy", "rate")) else f"{value:,.2f}"
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else value
