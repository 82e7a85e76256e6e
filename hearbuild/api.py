"""The public Python API. `import hearbuild` gives each name without loading torch or Prefect."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from hearbuild.errors import InputError
from hearbuild.settings import Settings
from hearbuild.storage.workfolder import WorkFolder

if TYPE_CHECKING:
    from hearbuild.release.verify import Verification
    from hearbuild.synthesis.funnel import BuildResult


def plan(settings: Settings, out: str | PathLike[str]) -> Path:
    """Plan from transcripts or scripts alone, and return the path of `plan.jsonl`."""
    from hearbuild.pipeline.planning import write_plan
    from hearbuild.transfer.folder import check_same_kind, write_transfer_plan

    if settings.is_transfer:
        return write_transfer_plan(settings, Path(out)).path
    work = WorkFolder.open(Path(out))
    check_same_kind(settings, work)
    with work.locked():
        write_plan(settings, work, need_audio=False)
    return work.plan


def build(settings: Settings, out: str | PathLike[str], shard: str | None = None) -> "BuildResult":
    """Run the preset's flow, on the configured Prefect server or an embedded one."""
    from hearbuild.pipeline.launch import launch
    from hearbuild.pipeline.partitions import Partition

    if shard is not None:
        Partition.parse(shard)
        if settings.is_transfer:
            raise InputError(
                f"--shard is not for {settings.preset}. Use --workers, or runner.dask_address."
            )
    with launch(settings, Path(out)) as work:
        from hearbuild.pipeline.flows import run_flow

        return run_flow(work.root, settings, shard)


def pack(
    out: str | PathLike[str], partial: bool = False, assignments: Sequence[str] = ()
) -> "BuildResult":
    """Make the release from what the shards of a build have stored."""
    from hearbuild.pipeline.launch import launch
    from hearbuild.pipeline.partitions import settings_to_pack

    settings = settings_to_pack(Path(out), partial, assignments)
    with launch(settings, Path(out)) as work:
        from hearbuild.pipeline import flows

        return flows.pack(work.root, settings, partial)


def verify(release: str | PathLike[str], plugins: Sequence[str] = ()) -> "Verification":
    """Check a release from its files alone."""
    from hearbuild.release.reading import benchmark_at
    from hearbuild.release.verify import verify_release
    from hearbuild.transfer.checking import verify_benchmark

    path = Path(release)
    return verify_benchmark(path) if benchmark_at(path) else verify_release(path, plugins)
