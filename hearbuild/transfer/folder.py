"""A transfer benchmark's work folder, which holds no other kind of build."""

from pathlib import Path
from typing import NamedTuple

from hearbuild.errors import InputError
from hearbuild.release.reading import benchmark_at
from hearbuild.settings import Settings
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.transfer.planning import make_plan
from hearbuild.transfer.records import ItemRecord


class WrittenPlan(NamedTuple):
    path: Path
    records: list[ItemRecord]
    notes: tuple[str, ...]


def check_same_kind(settings: Settings, work: WorkFolder) -> None:
    """A takedown reads a folder as one kind or the other, and would miss the rest."""
    if work.settings.is_file() and bool(benchmark_at(work.root)) != settings.is_transfer:
        other = "a corpus" if settings.is_transfer else "a transfer benchmark"
        raise InputError(
            f"{work.root}: is the folder of a build of {other}. Name another --out for "
            f"{settings.preset}."
        )


def write_transfer_plan(settings: Settings, out: Path) -> WrittenPlan:
    plan, work = make_plan(settings, out), WorkFolder.open(out)
    check_same_kind(settings, work)
    with work.locked():
        return WrittenPlan(work.plan, plan.write(work), plan.notes)
