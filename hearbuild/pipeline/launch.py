"""What comes before any flow that is started from this machine."""

import importlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from hearbuild.errors import InputError
from hearbuild.models.registry import ModelChoice, find_models
from hearbuild.models.tts.stock import find_stock_models
from hearbuild.models.weights import require_packages
from hearbuild.parallel import seldom_collecting
from hearbuild.recipes.finding import find_recipes
from hearbuild.release.rights.checks import check_permission
from hearbuild.settings import Settings
from hearbuild.settings.models import ModelSettings
from hearbuild.storage.files import expand_home
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.transfer.folder import check_same_kind
from hearbuild.transfer.planning import make_plan

if TYPE_CHECKING:
    from hearbuild.pipeline.runners.base import Workers


def preflight(settings: Settings) -> ModelChoice:
    """Stop before any work if a folder, a licence or a model is missing."""
    _check_inputs(settings)
    return models_for(settings)


def _check_inputs(settings: Settings) -> None:
    if settings.is_transfer:
        make_plan(settings)  # reads the scripts and the bank
        return
    if not settings.corpora:
        raise InputError("No corpus was named. Set corpora.NAME to its folder.")
    for name, folder in settings.corpora.items():
        if not expand_home(folder).exists():
            raise InputError(f"--corpus {name}={folder}: there is no such folder. Check the path.")
    find_recipes(settings.swaps.recipes)
    check_permission(settings)


def models_for(settings: Settings) -> ModelChoice:
    if not settings.runner.dask_address:
        return _find(settings, settings.models)
    require_packages("dask", "prefect_dask")
    # The GPUs are the cluster's, and this machine need have none.
    return models_on_cpu(settings)


def models_on_cpu(settings: Settings) -> ModelChoice:
    return _find(settings, settings.models.model_copy(update={"device": "cpu"}))


def _find(settings: Settings, models: ModelSettings) -> ModelChoice:
    if settings.is_transfer and not settings.transfer.voice_bank:
        return find_stock_models(models)
    return find_models(models)


def workers_for(
    settings: Settings, models: ModelChoice, work: WorkFolder
) -> "AbstractContextManager[Workers]":
    if settings.runner.dask_address:
        from hearbuild.pipeline.runners.dask import dask_workers

        return dask_workers(settings, models, work)
    from hearbuild.pipeline.runners.local import local_workers

    return local_workers(settings, models)


@contextmanager
def launch(settings: Settings, out: Path) -> Iterator[WorkFolder]:
    """The quick checks come first. The models are found and hashed while the server starts."""
    _check_inputs(settings)

    from hearbuild.pipeline.server.embedded import prefect_server

    def prepare() -> None:
        models_for(settings)
        check_same_kind(settings, WorkFolder.open(out))
        importlib.import_module(f"{__package__}.flows")

    with prefect_server(meanwhile=seldom_collecting()(prepare)):
        yield WorkFolder.open(out)
