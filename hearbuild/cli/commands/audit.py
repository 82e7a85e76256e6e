import json
from dataclasses import asdict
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
    from hearbuild.pipeline.presets import kind_at
    from hearbuild.release.splice_audit import detect_at

    kind = kind_at(path)
    if not (records := kind.read(path)):
        raise InputError(f"{path}: holds no rows. Name a plan or a release that has some.")
    report, detection = kind.audit(records, seed), detect_at(path, records)
    if as_json:
        found = {"splice_detector": asdict(detection) if detection else None}
        print(json.dumps(report.as_dict() | found, indent=2))
    else:
        print(report.as_text(), *([detection.as_text()] if detection else ()), sep="\n")
    if not report.passed:
        failed = (each for each in report.as_dict()["results"] if not each["passed"])
        names = dict.fromkeys(str(each.get("task", each["view"])) for each in failed)
        raise HearbuildError(f"Can be guessed without listening: {', '.join(names)}.")
