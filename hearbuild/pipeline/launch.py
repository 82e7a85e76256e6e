"""Starting work on a folder: the quick checks, the models, a Prefect server and the workers.

Prefect and Dask take seconds to import, so the modules that need them load after the checks.
"""

import importlib
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from operator import attrgetter
from pathlib import Path

from hearbuild.corpora.table import CORPORA, own_language
from hearbuild.errors import InputError
from hearbuild.gates.chain import plugin_gates
from hearbuild.languages import ENGLISH
from hearbuild.models.registry import ModelChoice, check_engines_speak, find_models
from hearbuild.models.runtime import require_packages
from hearbuild.models.stock_voices import find_stock_models
from hearbuild.pipeline.partitions import Partition
from hearbuild.pipeline.rights import OtherRelease, check_permission
from hearbuild.planning.drafter import asks_for_pairs
from hearbuild.recipes.table import find_recipes
from hearbuild.release.publish import check_contact, destination
from hearbuild.release.reading import Release
from hearbuild.rights.lists import Withdrawals, listed
from hearbuild.settings import Settings
from hearbuild.settings.loading import read_config
from hearbuild.storage.files import expand_home
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.synthesis.scheduler import Workers
from hearbuild.transfer.plan import make_plan

SERVER_NOTICE = (
    "For each new take, a reference voice, its words and the line to say go to the speech server. "
    "hearbuild stores no voice there, but whoever runs the server can."
)
_FLAGS_THAT_REPLACE = {"preset": "--preset", "split": "--split", "models.set": "--models"}


def work_at(out: Path) -> WorkFolder:
    """The work folder at `out`, not yet created, so that a refused build leaves nothing behind."""
    return WorkFolder(expand_home(out).resolve())


@contextmanager
def prefect_for(settings: Settings, work: WorkFolder) -> Iterator[None]:
    """Runs the quick checks, and then the block, with a configured or embedded Prefect server."""
    check_build(settings, work)
    from hearbuild.pipeline.server import prefect_server

    with prefect_server(meanwhile=partial(_load_ahead, settings, work)):
        yield


def _load_ahead(settings: Settings, work: WorkFolder) -> None:
    """Does the flow's first slow steps while the server starts."""
    models_for(settings)
    WorkFolder.open(work.root)
    importlib.import_module("hearbuild.pipeline.flows")


def workers_for(settings: Settings, work: WorkFolder) -> AbstractContextManager[Workers]:
    """Finds the models, and opens the work folder. The workers need a Prefect server."""
    models = models_for(settings)
    WorkFolder.open(work.root)
    if any(engine.server for engine in models.engines):
        print(f"Note: {SERVER_NOTICE}", file=sys.stderr)
    if settings.runner.dask_address:
        from hearbuild.pipeline.dask_runner import dask_workers

        return dask_workers(settings, models, work)
    from hearbuild.pipeline.runners import local_workers

    return local_workers(settings, models)


def models_for(settings: Settings, *, on_cpu: bool = False) -> ModelChoice:
    """Fetches and hashes the weights. With `on_cpu`, or on Dask, this machine needs no GPU."""
    models = settings.models
    if settings.runner.dask_address and not on_cpu:
        require_packages("dask", "prefect_dask")
    if settings.runner.dask_address or on_cpu:
        models = models.model_copy(update={"device": "cpu"})
    is_stock = settings.is_transfer and not settings.transfer.voice_bank
    return find_stock_models(models, settings.spoken) if is_stock else find_models(models)


def partition_of(settings: Settings, shard: str | None) -> Partition | None:
    """The partition that `shard` names as I/N, or None for the whole build."""
    partition = None if shard is None else Partition.parse(shard)
    if partition and settings.is_transfer:
        raise InputError(
            f"--shard is not for {settings.preset}. Use --workers, or runner.dask_address."
        )
    return partition


def check_build(settings: Settings, work: WorkFolder) -> None:
    """Refuses all that can be refused before a model or a server starts. It writes nothing."""
    refuse_another_kind(settings, work)
    refuse_a_forgotten_flag(settings, work)
    plugin_gates(settings.plugins)
    if settings.is_transfer:
        make_plan(settings, Withdrawals.of(work.root))  # which checks the scripts and the bank
        if settings.transfer.voice_bank:
            check_engines_speak(settings)
        return
    if not settings.corpora:
        raise InputError("No corpus was named. Set corpora.NAME to its folder.")
    for name, folder in settings.corpora.items():
        CORPORA.find(name, settings.plugins)
        if not expand_home(folder).exists():
            raise InputError(f"--corpus {name}={folder}: there is no such folder. Check the path.")
    find_recipes(settings.swaps.recipes)
    asks_for_pairs(settings)  # which checks the mix
    check_permission(settings)
    check_engines_speak(settings.in_language(own_language(settings, work.root)))


def refuse_another_kind(settings: Settings, work: WorkFolder) -> None:
    """Refuses to put a scripted benchmark in a corpus build's folder, or the reverse.

    A takedown reads a folder as one or the other, and would miss the rest.
    """
    if work.settings.is_file() and Release.of(work).is_benchmark != settings.is_transfer:
        other = "a corpus" if settings.is_transfer else "a transfer benchmark"
        raise InputError(
            f"{work.root}: is the folder of a build of {other}. Name another --out for "
            f"{settings.preset}."
        )


def refuse_a_forgotten_flag(settings: Settings, work: WorkFolder) -> None:
    """Refuses to replace a release only because a flag that built it was left out this time."""
    manifest = Release.of(work).manifest_if_sound
    if not (manifest and settings.release.keep_rows):
        return
    for name, flag in _FLAGS_THAT_REPLACE.items():
        was, now = manifest.setting(name), attrgetter(name)(settings)
        if was != now and name not in settings.chosen:
            raise InputError(
                f"{work.root}: holds a release that was built with {flag} {was}, and without "
                f"that flag its rows would be replaced. Add it, or name another --out. To "
                f"replace them, add --set {name}={now or 'null'}."
            )
    was = manifest.setting("language")
    if settings.is_transfer and not settings.language and was not in (None, ENGLISH.name):
        raise InputError(
            f"{work.root}: holds a release in another language. Add --set language={was}, or "
            "name another --out. To replace its rows, add --set language=en."
        )


def refuse_an_unused_server(settings: Settings) -> None:
    """Refuses a speech server's address when `models.engine` was left at its default.

    The default engine would otherwise speak, and nothing would say so until the card.
    """
    if settings.models.describes_a_server and "models.engine" not in settings.chosen:
        raise InputError(
            "models.engine_url and models.engine_model are for a speech server, and the engine is "
            f"{settings.models.engine}. Add --set models.engine=server."
        )


def check_publishing(settings: Settings, work: WorkFolder, address: str, remedy: str) -> None:
    """Refuses a bad address or a missing contact before the hours that a build takes.

    `remedy` tells this kind of caller how to give a contact.
    """
    check_contact(settings.release.contact, remedy)
    destination(address, work.root)


def check_for_serving(settings: Settings, work: WorkFolder) -> None:
    """Refuses settings that would fail each run of a deployment. Runs may add the corpora.

    It fetches the weights, and writes nothing in the folder.
    """
    refuse_an_unused_server(settings)
    if settings.corpora or settings.is_transfer:
        check_build(settings, work)
    rights = settings.rights
    for entries in (
        rights.do_not_clone,
        rights.exclude_speakers,
        rights.exclude_recordings,
        rights.blocklist,
    ):
        list(listed(entries))  # which refuses a file that cannot be read
    for path in rights.disjoint_from:
        OtherRelease.at(path)
    models_for(settings, on_cpu=True)  # A GPU's memory is for the runs.


def check_default_folder(
    preset: str, work: WorkFolder, config: Path | None, overrides: Sequence[str] = ()
) -> None:
    """Refuses a deployment's default folder if it is meant for another preset.

    A run that is started with no parameter must never replace another preset's rows.
    """
    released, stated = released_preset(work), _stated_preset(config, overrides)
    if (meant := released or stated) not in (None, preset):
        raise InputError(
            f"{work.root}: is the folder for {meant}, and so cannot be the default for {preset}. "
            "Name another --out."
        )


def released_preset(work: WorkFolder) -> str | None:
    """The preset of the folder's release, or None if it has no sound one."""
    manifest = Release.of(work).manifest_if_sound
    return manifest.setting("preset") if manifest else None


def _stated_preset(config: Path | None, overrides: Sequence[str]) -> str | None:
    """The preset that the last override or else the file names, or None if neither does."""
    stated: str | None = read_config(expand_home(config)).get("preset") if config else None
    for assignment in overrides:
        key, _, value = assignment.partition("=")
        if key.strip() == "preset":
            stated = value.strip()
    return stated
