import json
from contextlib import suppress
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
    from hearbuild.cli.transfer import audit_and_report
    from hearbuild.evaluation.audit import audit
    from hearbuild.release.reading import benchmark_at, find_release, read_records
    from hearbuild.release.splice_audit import detect_in_release

    if benchmark_at(path):
        audit_and_report(path, seed, as_json)
        return
    records = read_records(path)
    if not records:
        raise InputError(f"{path}: holds no rows. Name a plan or a release that has some.")
    report = audit(records, seed)
    # A plan has no audio, and so nothing for the splice detector.
    has_audio = any(record.swap and record.swap.engine for record in records)
    detection = None
    with suppress(InputError):  # nor have records that came without their release
        detection = detect_in_release(find_release(path), records) if has_audio else None
    if as_json:
        found = {"splice_detector": asdict(detection) if detection else None}
        print(json.dumps(report.as_dict() | found, indent=2))
    else:
        print(report.as_text(), *([detection.as_text()] if detection else ()), sep="\n")
    if not report.passed:
        tasks = dict.fromkeys(result.task for result in report.results if result.failures)
        raise HearbuildError(f"Can be guessed without listening: {', '.join(tasks)}.")
