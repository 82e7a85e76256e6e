"""`hearbuild inspect`."""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hearbuild.cli import options

if TYPE_CHECKING:
    from hearbuild.corpora import Reading

_Rows = list[tuple[str, ...]]


def command(
    corpus: options.Corpora = None,
    split: Annotated[
        str | None, typer.Option(metavar="S", help="train, dev, test or all. Default: all.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A work folder with results of `analyse`.")
    ] = None,
    each: Annotated[bool, typer.Option("--each", help="List every recording.")] = False,
    plugins: options.Plugins = None,
    config: options.Config = None,
    assignments: options.Assignments = None,
    strict: options.Strict = False,
    as_json: options.Json = False,
) -> None:
    """Show what a corpus holds, and what would be left out and why."""
    from hearbuild.corpora import read_corpora
    from hearbuild.corpora.reading import summarise

    settings = options.settings_from(
        corpus, config, assignments, plugins=plugins, strict=strict, split=split
    )
    reading = read_corpora(settings, need_audio=False, use_preset_split=False, work=out)
    report = summarise(reading)
    if as_json:
        print(json.dumps(report, indent=2))
    else:
        _print_report(reading, report, each)
    for warning in reading.warnings:
        print(f"Warning: {warning}", file=sys.stderr)


def _print_report(reading: "Reading", report: dict[str, Any], each: bool) -> None:
    groups: dict[str, list[dict[str, Any]]] = {}
    voices: dict[str, set[str]] = {}
    barred: Counter[str] = Counter()
    for recording, entry in zip(reading.recordings, report["recordings"], strict=True):
        name = recording.key if each else f"{recording.corpus} {recording.split or ''}".strip()
        groups.setdefault(name, []).append(entry)
        speakers = {utterance.speaker for utterance in recording.utterances}
        voices.setdefault(name, set()).update(map(recording.voice_id, speakers))
        barred.update(entry["barred_seconds"])
    rows = [_totals(name, groups[name], len(voices[name])) for name in sorted(groups)]
    if len(rows) > 1:
        rows.append(_totals("all", report["recordings"], len(set().union(*voices.values()))))
    _print_table(("", "Recordings", "With audio", "Hours", "Speakers", "Words", "Overlap"), rows)
    _print_table(
        ("Left out", "Words", "Minutes kept out of clips"),
        [
            (reason, f"{report['drops'].get(reason, 0):,}", f"{barred[reason] / 60:.1f}")
            for reason in sorted({*report["drops"], *barred})
        ],
    )
    skipped = Counter(skip.reason for skip in reading.skipped)
    _print_table(("Skipped", "Recordings"), [(r, str(n)) for r, n in sorted(skipped.items())])
    if labelled := sum(recording.model_labelled for recording in reading.recordings):
        print(f"Model-labelled recordings: {labelled}")


def _totals(name: str, entries: list[dict[str, Any]], speakers: int) -> tuple[str, ...]:
    def total(field: str) -> float:
        return float(sum(entry[field] for entry in entries))

    return (
        name,
        str(len(entries)),
        f"{total('has_audio'):.0f}",
        f"{total('seconds') / 3600:.2f}",
        str(speakers),
        f"{total('words'):,.0f}",
        f"{total('overlap_seconds') / (total('speech_seconds') or 1):.1%}",
    )


def _print_table(header: tuple[str, ...], rows: _Rows) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    if not rows:
        return
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for position, title in enumerate(header):
        table.add_column(title, justify="right" if position else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    Console(markup=False, emoji=False, highlight=False).print(table)
