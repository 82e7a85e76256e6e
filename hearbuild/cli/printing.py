"""Output that several commands share. Nothing here reads markup, so users' text stays as it is."""

import os
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from shlex import quote

import psutil

from hearbuild.api import build
from hearbuild.pipeline.build import BuildResult
from hearbuild.pricing import Price
from hearbuild.settings import Settings
from hearbuild.table import text_table


def print_notes(notes: Iterable[str]) -> None:
    """Prints each distinct note once, on standard error."""
    for note in dict.fromkeys(notes):
        print(f"Note: {note}", file=sys.stderr)


def print_table(rows: Sequence[Sequence[object]]) -> None:
    """Prints rows in columns: the first set left, and the others right."""
    if rows:
        print(text_table(rows))


def print_price(price: Price) -> None:
    """Prints a build's estimated cost, and where each figure comes from."""
    print()
    print_table([(f"Price with {', then '.join(price.engines)}", "", "Source"), *price.lines()])
    for note in price.notes:
        print(note)


def quieten_prefect() -> None:
    """Keeps Prefect's log off the console, where it would bury our one-line errors."""
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")


def build_and_report(settings: Settings, out: Path, shard: str | None = None) -> Path:
    """Builds, prints the result, and returns the release's folder."""
    quieten_prefect()
    result = build(settings, out, shard)
    report(result, shard)
    return result.release


def report(result: BuildResult, shard: str | None = None) -> None:
    """Prints a build's notes, counts and times. A `shard` has no rows or release to show."""
    print_notes(result.notes)
    lines = result.funnel.lines()
    print_table([line for line in lines if line[0] not in ("Pairs", "Rows")] if shard else lines)
    total = max(time.time() - psutil.Process().create_time(), sum(result.seconds.values()))
    seconds = {**result.seconds, "the rest": total - sum(result.seconds.values())}
    times = ", ".join(f"{stage} {spent:.0f} s" for stage, spent in seconds.items())
    print(
        f"Time: {times}; {result.model_seconds / total:.0%} in model calls. "
        f"New takes, with the sound check: {result.model_calls.get('takes', 0)}."
    )
    if shard:
        print(
            f"When every partition has finished: hearbuild pack {quote(str(result.release.parent))}"
        )
    else:
        print(f"Release: {result.release}")
