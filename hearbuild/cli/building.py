"""Running a build from the command line, and printing how it went."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from hearbuild.api import build
from hearbuild.cli.printing import print_notes, print_table
from hearbuild.settings import Settings

if TYPE_CHECKING:
    from hearbuild.pipeline.funnel import BuildResult


def quieten_prefect() -> None:
    """Prefect still logs to its server. On the console it would bury our one-line errors."""
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")


def build_and_report(settings: Settings, out: Path) -> Path:
    quieten_prefect()
    result = build(settings, out)
    report(result)
    return result.release


def report(result: "BuildResult") -> None:
    print_notes(result.notes)
    print_table(result.funnel.lines())
    times = ", ".join(f"{stage} {seconds:.0f} s" for stage, seconds in result.seconds.items())
    print(f"Time: {times}. New takes: {result.model_calls.get('takes', 0)}.")
    print(f"Release: {result.release}")
