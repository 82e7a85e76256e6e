"""The public Python API. `import hearbuild` gives each name without loading torch or Prefect."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from hearbuild.settings import Settings
from hearbuild.workfolder import WorkFolder

if TYPE_CHECKING:
    from hearbuild.pipeline.funnel import BuildResult
    from hearbuild.verifying import Verification


def plan(settings: Settings, out: str | PathLike[str]) -> Path:
    """Plan from transcripts alone, and return the path of `plan.jsonl`."""
    from hearbuild.pipeline.planning import write_plan

    work = WorkFolder.open(Path(out))
    with work.locked():
        write_plan(settings, work, need_audio=False)
    return work.plan


def build(settings: Settings, out: str | PathLike[str]) -> "BuildResult":
    """Run the preset's flow, on the configured Prefect server or an embedded one."""
    from hearbuild.pipeline.launching import launch

    with launch(settings, Path(out)) as work:
        from hearbuild.pipeline.flows import run_flow

        return run_flow(work.root, settings)


def verify(release: str | PathLike[str]) -> "Verification":
    """Check a release from its files alone."""
    from hearbuild.verifying import verify_release

    return verify_release(Path(release))
