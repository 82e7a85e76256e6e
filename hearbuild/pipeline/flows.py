"""The Prefect flows."""

from pathlib import Path
from typing import Literal

from prefect import flow

from hearbuild.pipeline.building import Build
from hearbuild.pipeline.calibrating.pilot import Calibration, run_pilot
from hearbuild.pipeline.funnel import BuildResult
from hearbuild.pipeline.launching import preflight
from hearbuild.pipeline.regenerating import Regeneration
from hearbuild.pipeline.runner import local_workers
from hearbuild.settings import Settings
from hearbuild.workfolder import WorkFolder


class HearSettings(Settings):
    preset: Literal["hear"] = "hear"


class CashSettings(Settings):
    preset: Literal["cash"] = "cash"


@flow(name="build-hear", persist_result=False)
def build_hear(out: Path, settings: HearSettings) -> BuildResult:
    """Build a benchmark in the layout of HEAR."""
    return _build(out, settings)


@flow(name="build-cash", persist_result=False)
def build_cash(out: Path, settings: CashSettings) -> BuildResult:
    """Build training data with hard negatives, in the layout of CASH-60K."""
    return _build(out, settings)


@flow(name="regenerate-negatives", persist_result=False)
def regenerate_negatives(
    source: Path,
    out: Path,
    recipes: list[str],
    new_questions: bool = False,
    overrides: list[str] | None = None,
) -> BuildResult:
    """Make new hard negatives for the questions in `source`. `overrides` are KEY=VALUE settings."""
    regeneration = Regeneration.of(source, recipes, new_questions, overrides or ())
    regeneration.check_destination(out)
    return _build(out, regeneration.settings, regeneration)


@flow(name="calibrate", persist_result=False)
def calibrate(out: Path, settings: Settings, swaps: int = 24) -> Calibration:
    """Make a few of a build's swaps, and project its yield and cost."""
    models = preflight(settings)
    with local_workers(settings.workers, models) as runner:
        return run_pilot(settings, WorkFolder.open(out), models, runner, swaps)


def run_flow(out: Path, settings: Settings) -> BuildResult:
    values = settings.model_dump()
    if settings.preset == "hear":
        return build_hear(out, HearSettings.model_validate(values))
    return build_cash(out, CashSettings.model_validate(values))


def _build(out: Path, settings: Settings, regeneration: Regeneration | None = None) -> BuildResult:
    models = preflight(settings)
    work = WorkFolder.open(out)
    with local_workers(settings.workers, models) as runner:
        return Build(settings, work, models, runner, regeneration).run()
