"""The Prefect flows, and serving them as deployments.

A flow loads its settings and hands a driver of `build.py` to `_run`, which shows the progress in
Prefect. A deployment's run differs in two ways: it has the deployment's defaults, and its errors
speak of `--param` where the command line's speak of flags.
"""

import asyncio
import contextvars
import logging
import queue
import re
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial, wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, ParamSpec, Self, TypeVar, cast
from uuid import UUID

from prefect import Flow, get_client, get_run_logger
from prefect.artifacts import (
    create_progress_artifact,
    create_table_artifact,
    update_progress_artifact,
)
from prefect.client.schemas.filters import ArtifactFilter, ArtifactFilterFlowRunId
from prefect.context import FlowRunContext
from prefect.logging.handlers import APILogHandler
from prefect.runner import Runner
from prefect.runtime import flow_run
from prefect.states import Failed
from prefect.types.entrypoint import EntrypointType
from prefect.utilities.collections import visit_collection
from pydantic import PositiveFloat, PositiveInt

from hearbuild.errors import HearbuildError, InputError
from hearbuild.pipeline import build as drivers
from hearbuild.pipeline.build import BuildResult
from hearbuild.pipeline.kinds import publish_from
from hearbuild.pipeline.launch import (
    SERVER_NOTICE,
    check_build,
    check_default_folder,
    check_for_serving,
    check_publishing,
    partition_of,
    refuse_an_unused_server,
    released_preset,
    work_at,
    workers_for,
)
from hearbuild.pipeline.regenerate import Regeneration
from hearbuild.pipeline.server import joined_server, lasting_server
from hearbuild.settings import Settings, load_settings
from hearbuild.settings.base import ADDRESS_VARIABLE, Benchmark, Preset, without_addresses
from hearbuild.settings.groups import RecipeSource, labelled
from hearbuild.settings.loading import setting_fields
from hearbuild.settings.models import ModelSet
from hearbuild.storage.files import expand_home
from hearbuild.storage.workfolder import WorkFolder

DEPLOYMENT = "default"

_UPDATE_EVERY_SECONDS = 15
_PATIENCE_SECONDS = 30  # for the last artifacts to reach a slow server

_ADVICE = re.compile(
    r"""
    (?P<command>\bhearbuild\ [a-z]+\ --[^`\n]*)  # one to type, whose flags are its own
    | --set\ (?P<assignment>\S*[^\s.,:;])
    | --(?P<flag>[a-z][a-z-]*)
      (?:\ (?P<value>\S+(?=:\ )|\d+|(?:full|lite|all|train|dev|test|hear|cash|wdyl|exam|fts)\b))?
    """,
    re.VERBOSE,
)
# `--watch` takes `[full]` for Rich's markup and drops it, and stops at `[/data]`. An escape would
# show in the UI, whereas pip and YAML read the same with a space.
_MARKUP_START = re.compile(r"\[(?=[a-z#/@])")
_SETTING_OF_FLAG = {"plugin": "plugins", "disjoint_from": "rights.disjoint_from"}

Parameters = ParamSpec("Parameters")
Outcome = TypeVar("Outcome")


class HearSettings(Settings):
    """The settings of a `hear` build."""

    preset: Literal["hear"] = "hear"


class CashSettings(Settings):
    """The settings of a `cash` build."""

    preset: Literal["cash"] = "cash"


class _DiscreetFlow(Flow[Parameters, Outcome]):
    """Gives Prefect's server neither a speech server's address nor a recipe's state."""

    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        parameters = visit_collection(parameters, labelled, return_data=True)
        shown: dict[str, Any] = without_addresses(super().serialize_parameters(parameters))
        return shown

    def validate_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """prefect.yaml gives "" for a variable that is not set, and as a path that would be `.`."""
        return super().validate_parameters({k: v for k, v in parameters.items() if v != ""})


def _flow(
    name: str, description: str | None = None
) -> Callable[[Callable[Parameters, Outcome]], Flow[Parameters, Outcome]]:
    """Like Prefect's `@flow`, with the options that all of ours share."""
    return lambda run: _DiscreetFlow(
        failing_with_reason(run),
        name,
        description=description,
        flow_run_name=_run_name,
        persist_result=False,
    )


def _run_name() -> str:
    """The work folder's name, and any partition."""
    given = flow_run.get_parameters()
    # Prefect allows none of these in a name.
    name = re.sub(r"[/%&><]", "_", Path(given["out"]).absolute().name)
    return f"{name}, shard {given['shard'].replace('/', ' of ')}" if given.get("shard") else name


def failing_with_reason(run: Callable[Parameters, Outcome]) -> Callable[Parameters, Outcome]:
    """Makes a deployment's run end with its reason and no traceback. Others get the error."""

    @wraps(run)
    def explained(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Outcome:
        try:
            return run(*arguments, **keywords)
        except HearbuildError as error:
            if _deployment_id() is None:
                raise
            get_run_logger().error("%s", reason := _worded_for_this_run(str(error)))
            APILogHandler().flush()  # `--watch` shows logs alone, and stops soon after the state
            return cast(Outcome, Failed(message=reason))

    return explained


def _build_flow(preset: Preset, typed: type[Settings], description: str) -> Flow[..., BuildResult]:
    """The flow of `hear` or `cash`. The two differ only in their name and their defaults."""

    def build(
        out: Path,
        settings: Settings | None = None,
        corpora: dict[str, Path] | None = None,
        models: ModelSet | None = None,
        split: str | None = None,
        seed: int | None = None,
        limit_clips: PositiveInt | None = None,
        target_rows: PositiveInt | None = None,
        max_hours: PositiveFloat | None = None,
        workers: PositiveInt | None = None,
        config: Path | None = None,
        overrides: list[str] | None = None,
        shard: str | None = None,
        target_negatives: PositiveInt | None = None,
        publish_to: str | None = None,
    ) -> BuildResult:
        """
        Args:
            out: The work folder. The release is written in it.
            settings: Any settings. Every other parameter overrides them.
            corpora: Each corpus's folder, by name.
            models: full is for a GPU, and lite for a CPU.
            split: train, dev, test or all.
            seed: Decides every random choice.
            limit_clips: Use at most this many clips.
            target_rows: The size of the release.
            max_hours: Stop after so many hours, and release what is finished.
            workers: Local worker processes.
            config: A YAML, TOML or JSON file of settings.
            overrides: Single settings, each as KEY=VALUE.
            shard: I/N, to do only part I of N.
            target_negatives: The size of the release, in hard negatives.
            publish_to: Then publish it at this address, such as s3://BUCKET/NAME.
        """
        flags = {
            "preset": preset,
            "corpora": corpora,
            "models": models,
            "split": split,
            "seed": seed,
            "limit_clips": limit_clips,
            "target_rows": target_rows,
            "max_hours": max_hours,
            "workers": workers,
            "target_negatives": target_negatives,
        }
        base = settings.model_dump(exclude_unset=True) if settings else None
        assignments = _with_deployment_overrides(overrides, preset, out, config)
        chosen = load_settings(config, assignments, flags, base)
        refuse_an_unused_server(chosen)
        publish_to = _address_for(out, publish_to)
        if (partition := partition_of(chosen, shard)) is None:
            return _run(drivers.build, chosen, out, publish_to)
        if publish_to:
            raise InputError("A partition makes no release to publish. Publish after `pack`.")
        return _run(partial(drivers.build_partition, partition=partition), chosen, out)

    # A deployment finds its flow by this name, and shows that preset's own defaults.
    build.__name__ = build.__qualname__ = f"build_{preset}"
    build.__annotations__["settings"] = typed | None
    return _flow(f"build-{preset}", description)(build)


build_hear = _build_flow("hear", HearSettings, "Build a benchmark in the layout of HEAR.")
build_cash = _build_flow(
    "cash", CashSettings, "Build training data with hard negatives, in the layout of CASH-60K."
)


@_flow("build-transfer")
def build_transfer(
    out: Path,
    preset: Benchmark,
    settings: dict[str, Any] | None = None,
    models: ModelSet | None = None,
    seed: int | None = None,
    target_rows: PositiveInt | None = None,
    config: Path | None = None,
    overrides: list[str] | None = None,
    publish_to: str | None = None,
) -> BuildResult:
    """Build a transfer benchmark from scripts.

    Args:
        out: The work folder. The release is written in it.
        preset: The benchmark.
        settings: Any settings. Every other parameter overrides them.
        models: full is for a GPU, and lite for a CPU.
        seed: Decides every random choice.
        target_rows: The size of the release. An item and its twin are two rows.
        config: A YAML, TOML or JSON file of settings.
        overrides: Single settings, each as KEY=VALUE.
        publish_to: Then publish it at this address, such as s3://BUCKET/NAME.
    """
    flags = {"preset": preset, "models": models, "seed": seed, "target_rows": target_rows}
    assignments = _with_deployment_overrides(overrides, preset, out, config)
    chosen = load_settings(config, assignments, flags, settings)
    return _run(drivers.build_benchmark, chosen, out, _address_for(out, publish_to))


@_flow("regenerate-negatives")
def regenerate_negatives(
    source: Path,
    out: Path,
    recipes: list[RecipeSource] | None = None,
    new_questions: bool = False,
    overrides: list[str] | None = None,
    publish_to: str | None = None,
) -> BuildResult:
    """Make new hard negatives for the questions of an earlier build.

    Args:
        source: The work folder of a finished build.
        out: The new work folder.
        recipes: Names, YAML files or FILE.py:NAME. With none, the first build's.
        new_questions: Also write questions for the new swaps.
        overrides: Single settings, each as KEY=VALUE.
        publish_to: Then publish it at this address, such as s3://BUCKET/NAME.
    """
    regeneration = Regeneration.of(source, recipes or (), new_questions, overrides or ())
    regeneration.check_destination(out)
    driver = partial(drivers.build, regeneration=regeneration)
    return _run(driver, regeneration.settings, out, publish_to)


DEPLOYED = (build_cash, build_hear, build_transfer, regenerate_negatives)


def _run(
    driver: Callable[..., BuildResult], settings: Settings, out: Path, publish_to: str | None = None
) -> BuildResult:
    """Runs a driver on workers, and shows its progress and result in the flow's run."""
    check_build(settings, work := work_at(out))
    if publish_to:
        remedy = "Add release.contact=ADDRESS to the overrides."
        check_publishing(settings, work, publish_to, remedy)
    starting, log = workers_for(settings, work), get_run_logger()
    with _Artifacts(log) as artifacts:
        with starting as workers:
            log.info("Models run on: %s", workers.models.device)
            if any(engine.server for engine in workers.models.engines):
                log.info(SERVER_NOTICE)
            result = driver(settings, work, workers, artifacts.progress)
        artifacts.summary(result)
        for note in result.notes:
            log.warning("%s", _worded_for_this_run(note))
        if publish_to:
            done = publish_from(work.root, publish_to, settings.plugins, watcher=artifacts.progress)
            log.info("Published version %d: %s", done.release_version, done.address)
            for note in done.notes:
                log.warning("%s", _worded_for_this_run(note))
    return result


class _Artifacts:
    """A build's progress and counts, as artifacts and log lines of its Prefect run.

    They are sent from a thread, since the workers would stand idle while a slow server is retried.
    """

    def __init__(self, log: "logging.Logger | logging.LoggerAdapter[Any]") -> None:
        self._log = log
        self._bars: dict[str, Any] = {}
        self._due = 0.0
        self._outbox: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        in_this_run = contextvars.copy_context().run
        self._sender = threading.Thread(target=in_this_run, args=(self._send,), daemon=True)

    def __enter__(self) -> Self:
        self._outbox.put(_delete_earlier_tries)
        self._sender.start()
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self._outbox.put(None)
        self._sender.join(0 if error_type else _PATIENCE_SECONDS)

    def progress(self, stage: str, share: float, status: str) -> None:
        if share in (0, 1) or (time.monotonic() >= self._due and self._outbox.empty()):
            self._due = time.monotonic() + _UPDATE_EVERY_SECONDS
            self._outbox.put(partial(self._move_bar, stage, round(100 * share, 1), status))

    def summary(self, result: BuildResult) -> None:
        funnel = [{"Step": step.strip(), "Count": count} for step, count in result.funnel.lines()]
        seconds = {**result.seconds, "of all these, in model calls": round(result.model_seconds, 1)}
        times = [{"Stage": stage, "Seconds": spent} for stage, spent in seconds.items()]
        self._outbox.put(partial(create_table_artifact, funnel, "funnel", "Funnel"))
        self._outbox.put(partial(create_table_artifact, times, "time-by-stage", "Time by stage"))

    def _move_bar(self, stage: str, percent: float, status: str) -> None:
        description = f"{stage}: {status}" if status else stage
        self._log.info("%s (%.0f%%)", description, percent)
        if stage in self._bars:
            update_progress_artifact(self._bars[stage], percent, description)
        else:
            self._bars[stage] = create_progress_artifact(percent, description=description)

    def _send(self) -> None:
        while send := self._outbox.get():
            try:
                send()
            except Exception as error:  # Prefect passes on whatever its HTTP client raises.
                name = type(error).__name__
                logging.getLogger(__name__).warning("A Prefect artifact was not saved (%s).", name)


def _delete_earlier_tries() -> None:
    """Deletes the bars at which an earlier try stopped, since a retried run keeps its id."""
    of_this_run = ArtifactFilter(flow_run_id=ArtifactFilterFlowRunId(any_=[flow_run.id]))
    with get_client(sync_client=True) as client:
        for artifact in client.read_artifacts(artifact_filter=of_this_run):
            client.delete_artifact(artifact.id)


def serve(
    port: int,
    limit: int,
    defaults: Mapping[str, dict[str, Any]],
    on_ready: Callable[[str, bool], None],
) -> None:
    """Serves the flows as deployments until it is interrupted.

    Args:
        port: Of the Prefect server, which is started only if none is configured.
        limit: Runs at a time.
        defaults: Each flow's default parameters, from `checked_defaults`.
        on_ready: Gets the API's URL, and whether its server was started here.
    """
    with ExitStack() as stack:
        configured = stack.enter_context(joined_server())
        url = configured or stack.enter_context(lasting_server(port))
        runner = Runner("hearbuild", limit=limit, pause_on_shutdown=False)
        for each in DEPLOYED:
            runner.add_flow(
                each,
                DEPLOYMENT,
                parameters=defaults.get(each.name, {}),
                # By module, as a file's path would count from the folder in which this was started.
                entrypoint_type=EntrypointType.MODULE_PATH,
            )
        on_ready(url, not configured)
        asyncio.run(runner.start())


def checked_defaults(
    config: Path | None, out: Path | None, overrides: list[str], publish_to: str | None
) -> dict[str, dict[str, Any]]:
    """The deployments' parameters, by flow. Refuses now what would fail each of their runs.

    They are for the preset that the settings name, or else that the folder holds. With neither,
    they are for `cash` and `hear`.
    """
    if without_addresses(overrides) != overrides:
        raise InputError(
            "--set: Prefect would store the speech server's address. Put it in "
            f"{ADDRESS_VARIABLE}, or in the --config file."
        )
    work = work_at(out) if out else None
    config = config and expand_home(config).absolute()
    settings = load_settings(config, overrides)
    preset = released_preset(work) if work else None
    if "preset" in settings.chosen:
        preset = settings.preset
    settings = load_settings(config, overrides, {"preset": preset})
    # With no folder named yet, they are checked as for a new one.
    with TemporaryDirectory(prefix="hearbuild-serve-") as new:
        folder = work or WorkFolder(Path(new))
        check_default_folder(settings.preset, folder, None)
        if publish_to:
            remedy = "Write it in the settings, or add --set release.contact=ADDRESS."
            check_publishing(settings, folder, publish_to, remedy)
        if config or settings.corpora:  # Otherwise each run brings its own settings.
            check_for_serving(settings, folder)
    root = work and WorkFolder.open(work.root).root
    given = {"out": root and str(root), "config": config and str(config)}
    parameters: dict[str, Any] = {**given, "overrides": overrides, "publish_to": publish_to}
    parameters = {name: value for name, value in parameters.items() if value}
    if settings.is_transfer:
        return {build_transfer.name: parameters | {"preset": preset}}
    defaults = {f"build-{each}": parameters for each in ([preset] if preset else ["cash", "hear"])}
    return defaults | {regenerate_negatives.name: {"source": str(root)} if root else {}}


def deployment_defaults() -> dict[str, Any]:
    """The parameters of this run's deployment, whatever the run has given in their place."""
    if (deployment := _deployment_id()) is None:
        return {}
    with get_client(sync_client=True) as client:
        return client.read_deployment(deployment).parameters


def _deployment_id() -> UUID | None:
    """The deployment that started this very flow run, if any.

    `prefect.runtime` would also give that of a user's flow which calls ours.
    """
    context = FlowRunContext.get()
    return context.flow_run.deployment_id if context and context.flow_run else None


def _with_deployment_overrides(
    overrides: list[str] | None, preset: Preset, out: Path, config: Path | None
) -> list[str]:
    """A run's overrides after its deployment's, which may keep a voice from being cloned."""
    defaults = deployment_defaults()
    assignments = [*(defaults.get("overrides") or ()), *(overrides or ())]
    if defaults.get("out") and Path(defaults["out"]) == out:
        check_default_folder(preset, work_at(out), config, assignments)
    return assignments


def _address_for(out: Path, publish_to: str | None) -> str | None:
    """Where this run publishes. A deployment's address applies only to its own folder.

    A trial in another folder lacks even the deployment's takedowns.
    """
    defaults = deployment_defaults()
    if publish_to and publish_to == defaults.get("publish_to"):
        own = work_at(Path(defaults.get("out") or out)).root
        if own != work_at(out).root:
            note = f"This run publishes nothing: the deployment's address is for {own}."
            get_run_logger().warning("%s", _worded_for_this_run(note))
            return None
    return publish_to


def _worded_for_this_run(message: str) -> str:
    """For a deployment's run, the message with parameters for flags, and safe from markup."""
    if _deployment_id() is None:
        return message
    return _MARKUP_START.sub("[ ", flags_as_parameters(list(flow_run.get_parameters()), message))


def flags_as_parameters(parameters: list[str], message: str) -> str:
    """Rewrites a message's flags as `prefect deployment run` takes them.

    With `models` among the flow's `parameters`, `--models lite` becomes `--param models=lite`.
    """

    def reworded(found: re.Match[str]) -> str:
        if found["command"]:
            return found[0]
        if found["assignment"]:
            return f"""--param 'overrides=["{found["assignment"]}"]'"""
        name, value = found["flag"].replace("-", "_"), found["value"]
        if name == "corpus":
            return f"corpora.{value}" if value else "corpora"
        name = _SETTING_OF_FLAG.get(name, name)
        if name in parameters:
            return f"--param {name}={value}" if value else f"--param {name}"
        if name in setting_fields():
            return f"{name}={value}" if value else f"`{name}` setting"
        return found[0]

    return _ADVICE.sub(reworded, message)
