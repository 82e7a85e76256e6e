"""Running a build from the command line, and printing how it went."""

import os
import time
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING

import psutil

from hearbuild.api import build
from hearbuild.cli.printing import print_notes, print_table
from hearbuild.settings import Settings

if TYPE_CHECKING:
    from hearbuild.synthesis.funnel import BuildResult


def quieten_prefect() -> None:
    """Prefect still logs to its server. On the console it would bury our one-line errors."""
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")


def build_and_report(settings: Settings, out: Path, shard: str | None = None) -> Path:
    quieten_prefect()
    result = build(settings, out, shard)
    report(result, shard)
    return result.release


def report(result: "BuildResult", shard: str | None = None) -> None:
    print_notes(result.notes)
    lines = result.funnel.lines()
    print_table([line for line in lines if line[0] not in ("Pairs", "Rows")] if shard else lines)
    total = max(time.time() - psutil.Process().create_time(), sum(result.seconds.values()))
    seconds = {**result.seconds, "the rest": total - sum(result.seconds.values())}
    times = ", ".join(f"{stage} {spent:.0f} s" for stage, spent in seconds.items())
    print(
        f"Time: {times}; {result.model_seconds / total:.0%} in model calls. "
        f"New takes: {result.model_calls.get('takes', 0)}."
    )
    if shard:
        print(f"When every shard has finished: hearbuild pack {quote(str(result.release.parent))}")
    else:
        print(f"Release: {result.release}")
