import json
from pathlib import Path
from typing import Annotated

import typer

from hearbuild.cli import options
from hearbuild.errors import HearbuildError, InputError


def command(
    path: Annotated[
        Path,
        typer.Argument(metavar="PLAN_OR_RELEASE", help="A work folder, plan.jsonl or a release."),
    ],
    as_json: options.Json = False,
    seed: Annotated[
        int, typer.Option(metavar="N", min=0, max=2**31, help="Decides the folds.")
    ] = 0,
) -> None:
    """Try to answer without listening. Exits 1 if a solver is right too often."""
    from hearbuild.audit import audit
    from hearbuild.release.reading import read_records

    records = read_records(path)
    if not records:
        raise InputError(f"{path}: holds no rows. Name a plan or a release that has some.")
    report = audit(records, seed)
    print(json.dumps(report.as_dict(), indent=2) if as_json else report.as_text())
    if not report.passed:
        tasks = dict.fromkeys(result.task for result in report.results if result.failures)
        raise HearbuildError(f"Can be guessed without listening: {', '.join(tasks)}.")
