"""Measuring a finished release: running the listener, and the figures that `compare` shows."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import compress
from pathlib import Path
from typing import Any

import pyarrow as pa

from hearbuild.evaluation.listener import Listening, listen_to
from hearbuild.pipeline.kinds import kind_of
from hearbuild.planning.rows import are_twins, recipe_names
from hearbuild.progress import Stages
from hearbuild.release.audit_report import AuditReport
from hearbuild.release.card import replace_listener_section
from hearbuild.release.manifest import Manifest
from hearbuild.release.reading import Release
from hearbuild.storage.files import write_bytes
from hearbuild.storage.workfolder import WorkFolder

Figures = dict[str, int | float | str | None]
"""By label. A label that ends in "accuracy" or "rate" is a share, from 0 to 1."""


def listen_at(
    path: Path,
    assignments: Sequence[str] = (),
    threshold: float | None = None,
    plugins: Sequence[str] = (),
    keep: bool = True,
) -> Listening:
    """Runs the listener on a release. With `keep`, the work folder and the card get the result.

    A release outside its work folder, or in one that cannot be written, stays as it is.
    """
    work = (release := Release.open(path)).work
    kept_in = work if keep and work and os.access(work.root, os.W_OK) else None
    with kept_in.locked() if kept_in else nullcontext(), Stages()("Listening") as progress:
        release = Release(release.folder, work)  # read under the lock, which keeps builds out
        listening = listen_to(release, assignments, threshold, plugins, progress)
        if kept_in:
            write_bytes(kept_in.listening, listening.model_dump_json().encode())
            replace_listener_section(release.folder, listening.as_markdown())
    return listening


def figures_of(
    release: Release, listen: bool, assignments: Sequence[str], plugins: Sequence[str]
) -> dict[str, Figures]:
    """One side of `compare`, by section. Yield and cost need the release's work folder."""
    manifest, work, rows = release.manifest, release.work, release.whole_rows
    has_clips = not release.is_benchmark
    listening = None if assignments else Listening.kept_in(work, manifest)
    if listen and has_clips and not listening:
        listening = listen_at(release.folder, assignments, plugins=plugins, keep=False)
    megabytes = sum(file.stat().st_size for file in release.shards) / 1e6
    return {
        "Rows": _rows(manifest) | (_twins(rows) if has_clips else {}),
        "Yield": _yield(work) if work else {},
        "Cost": {"Release, MB": megabytes} | (_cost(work) if work else {}),
        "Blind solvers": _blind(kind_of(release).audit(rows, 0)),
        "Listener": _listener(listening) if listening else {},
    }


def _rows(manifest: Manifest) -> Figures:
    counts = manifest.counts
    tasks = {f"Rows of {task}": rows for task, rows in counts.by_task.items()}
    return {"Preset": manifest.preset, "Rows": counts.rows, **tasks, "Pairs": counts.pairs}


def _twins(rows: pa.Table) -> Figures:
    recipes = list(compress(recipe_names(rows), are_twins(rows)))
    named = {f"Hard negatives of {r}": recipes.count(r) for r in sorted(filter(None, set(recipes)))}
    return {"Hard negatives": len(recipes), **named}


def _yield(work: WorkFolder) -> Figures:
    funnel: dict[str, Any] = work.read_figures(work.funnel) or {}
    tried, passed, takes = (funnel.get(n) for n in ("swaps_tried", "swaps_passed", "takes"))
    return {
        "Swaps tried": tried,
        "Swaps passed": passed,
        "Pass rate": passed / tried if tried and passed is not None else None,
        "Takes": takes,
        "Takes for a passed swap": takes / passed if takes is not None and passed else None,
    }


def _cost(work: WorkFolder) -> Figures:
    timing: dict[str, Any] = work.read_figures(work.timing) or {}
    return {
        "Last run, seconds": float(sum(timing["seconds"].values())) if timing else None,
        "Last run, seconds in models": timing.get("model_seconds"),
        "Last run, new takes": timing["model_calls"].get("takes", 0) if timing else None,
    }


def _blind(audit: AuditReport) -> Figures:
    best: dict[str, float] = {}
    for result in audit.results:
        label = f"{next(iter(result.labels().values()))}, best accuracy"
        scores = [each.accuracy for each in (*result.hand_written, result.learned) if each]
        best[label] = max(best.get(label, 0), *scores)
    return {"Audit": audit.verdict, **best}


def _listener(listening: Listening) -> Figures:
    twins = {
        f"Mean margin of {name}": each.mean_margin for name, each in listening.by_recipe.items()
    }
    whose = " (the gate's)" if listening.is_gate_model else ""
    return {
        "Speaker model": listening.speaker_model + whose,
        "Row accuracy": listening.row_accuracy,
        "Pair accuracy": listening.pair_accuracy,
        "Mean margin": listening.mean_margin,
        **twins,
    }
