"""Starting work on a folder: which kind of dataset it holds, the checks, and a flow to run in."""

import importlib
from collections.abc import Callable, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from hearbuild.errors import InputError
from hearbuild.models.registry import ModelChoice, find_models
from hearbuild.models.tts.stock import find_stock_models
from hearbuild.models.weights import require_packages
from hearbuild.pipeline.build import Build, BuildResult
from hearbuild.pipeline.corpus_dataset import CorpusDataset
from hearbuild.pipeline.partitions import Partition
from hearbuild.pipeline.progress import Stages, Watcher
from hearbuild.pipeline.regenerate import Regeneration
from hearbuild.release.dataset import Dataset, ReleaseKind
from hearbuild.release.reading import benchmark_at, work_folder_of
from hearbuild.release.rights.takedown import Takedown, explaining_an_unfinished_takedown, take_down
from hearbuild.review.decisions import overdue_rejections
from hearbuild.settings import Settings
from hearbuild.settings.base import BENCHMARKS
from hearbuild.settings.models import ModelSettings
from hearbuild.storage.files import expand_home
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.transfer.dataset import TransferDataset

if TYPE_CHECKING:
    from hearbuild.release.publishing.sending import Publication

_DATASETS: dict[str, type[Dataset[Any]]] = {"hear": CorpusDataset, "cash": CorpusDataset}
_DATASETS |= dict.fromkeys(BENCHMARKS, TransferDataset)

Outcome = TypeVar("Outcome")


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
    with explaining_an_unfinished_takedown(work), work.locked():
        return take_down(kind_at(work.root), work, speakers, recordings, dry_run)


def publish_from(
    folder: Path,
    address: str | PathLike[str],
    plugins: Sequence[str] = (),
    replace: bool = False,
    squash_history: bool = False,
    watcher: Watcher | None = None,
) -> "Publication":
    """Publishes a release or a work folder's, whichever preset it holds."""
    from hearbuild.release.publishing.sending import publish

    with Stages(watcher)("Publishing") as progress:
        done = publish(kind_at(folder), folder, address, plugins, replace, squash_history, progress)
    done.notes.extend(overdue_rejections(folder))
    return done


def work_at(out: Path) -> WorkFolder:
    """Not yet created, so that a build which is refused leaves nothing behind."""
    return WorkFolder(expand_home(out).resolve())


def open_dataset(settings: Settings, out: Path) -> Dataset[Any]:
    """Makes the quick checks."""
    work = work_at(out)
    return dataset_class(settings, work)(settings, work)


def open_regeneration(regeneration: Regeneration, out: Path) -> CorpusDataset:
    regeneration.check_destination(out)
    return CorpusDataset(regeneration.settings, work_at(out), regeneration)


def build_step(settings: Settings, shard: str | None) -> Callable[[Build], BuildResult]:
    """The whole build, or the partition that `shard` names as I/N."""
    _refuse_an_unused_server(settings.models)
    if shard is None:
        return Build.run
    partition = Partition.parse(shard)
    if settings.is_transfer:
        raise InputError(
            f"--shard is not for {settings.preset}. Use --workers, or runner.dask_address."
        )
    return partial(Build.run_partition, partition=partition)


def _refuse_an_unused_server(models: ModelSettings) -> None:
    """Or the default engine would speak, with no word of it until the card."""
    if models.describes_a_server and "engine" not in models.model_fields_set:
        raise InputError(
            "models.engine_url and models.engine_model are for a speech server, and the engine is "
            f"{models.engine}. Add --set models.engine=server."
        )


def launch(flow_name: str, dataset: Dataset[Any], step: Callable[[Build], Outcome]) -> Outcome:
    """Runs `step` as a flow, on the configured Prefect server or an embedded one."""
    from hearbuild.pipeline.server.embedded import prefect_server

    found: list[ModelChoice] = []

    def while_the_server_starts() -> None:
        found.append(models_for(dataset.settings))
        WorkFolder.open(dataset.work.root)
        importlib.import_module("hearbuild.pipeline.flows")

    with prefect_server(meanwhile=while_the_server_starts):
        from hearbuild.pipeline.flows import run_as_flow

        return run_as_flow(flow_name, dataset, step, found[0])


def models_for(settings: Settings, *, on_cpu: bool = False) -> ModelChoice:
    """Fetches and hashes the weights. With `on_cpu`, or on Dask, this machine needs no GPU."""
    models = settings.models
    if settings.runner.dask_address and not on_cpu:
        require_packages("dask", "prefect_dask")
    if settings.runner.dask_address or on_cpu:
        models = models.model_copy(update={"device": "cpu"})
    is_stock = settings.is_transfer and not settings.transfer.voice_bank
    return find_stock_models(models) if is_stock else find_models(models)
