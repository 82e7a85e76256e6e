"""Which kind of dataset a preset builds, or a folder holds."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hearbuild.errors import InputError
from hearbuild.pipeline.corpus_dataset import CorpusDataset
from hearbuild.release.dataset import Dataset
from hearbuild.release.kind import ReleaseKind
from hearbuild.release.reading import benchmark_at, work_folder_of
from hearbuild.release.rights.takedown import Takedown, take_down
from hearbuild.settings import Settings
from hearbuild.settings.base import BENCHMARKS
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.transfer.dataset import TransferDataset

_DATASETS: dict[str, type[Dataset[Any]]] = {"hear": CorpusDataset, "cash": CorpusDataset}
_DATASETS |= dict.fromkeys(BENCHMARKS, TransferDataset)


def kind_at(path: Path) -> ReleaseKind[Any]:
    """Of a work folder, a release, its records, or a plan."""
    return _DATASETS[benchmark_at(path) or "hear"].kind


def dataset_class(settings: Settings, work: WorkFolder) -> type[Dataset[Any]]:
    """Refuses a folder of the other kind, since a takedown reads a folder as one or the other."""
    dataset = _DATASETS[settings.preset]
    if work.settings.is_file() and kind_at(work.root) is not dataset.kind:
        other = "a corpus" if settings.is_transfer else "a transfer benchmark"
        raise InputError(
            f"{work.root}: is the folder of a build of {other}. Name another --out for "
            f"{settings.preset}."
        )
    return dataset


def take_down_in(
    folder: Path, speakers: Sequence[str], recordings: Sequence[str], dry_run: bool = False
) -> Takedown:
    """Takes the speakers and recordings out of a work folder, whichever preset it holds."""
    if (work := work_folder_of(folder)) is None:
        raise InputError(f"{folder}: is not a hearbuild work folder. Name a build's --out.")
    with work.locked():
        return take_down(kind_at(work.root), work, speakers, recordings, dry_run)
