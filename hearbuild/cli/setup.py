"""Commands that set up a machine: `settings`, `doctor`, `models fetch` and `serve`."""

import json
import signal
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from hearbuild.cli import options
from hearbuild.errors import HearbuildError
from hearbuild.models.asr.checkpoint import whisper_files
from hearbuild.models.diarization import diarizer_files, overlap_files
from hearbuild.pipeline.doctor import examine, weights_summary
from hearbuild.pipeline.launch import models_for
from hearbuild.settings import Settings, load_settings
from hearbuild.settings.loading import setting_fields
from hearbuild.settings.schema import COMMON_SETTINGS
from hearbuild.storage.files import expand_home


def settings_command(
    preset: Annotated[
        str,
        typer.Option(
            metavar="hear|cash|wdyl|exam|fts|decisions", help="Show this preset's defaults."
        ),
    ] = "hear",
    models: options.Models = None,
    show_all: Annotated[
        bool, typer.Option("--all", help="Also show the settings that are seldom changed.")
    ] = False,
) -> None:
    """List the settings, with their defaults and meanings."""
    defaults = load_settings(flags={"preset": preset, "models": models})
    described = describe_settings(defaults)
    shown = [each for each in described if show_all or each.name in COMMON_SETTINGS]
    for name, value, meaning in shown:
        print(f"{name} = {value}\n    {meaning}")
    if hidden := len(described) - len(shown):
        print(f"\nChange one with --set KEY=VALUE. --all shows {hidden} more settings.")


class DescribedSetting(NamedTuple):
    """A setting as people read it."""

    name: str
    value: str  # as JSON
    meaning: str


def describe_settings(settings: Settings) -> list[DescribedSetting]:
    """Every setting with its value in `settings`, in the order of the schema."""
    values, described = settings.model_dump(mode="json"), []
    for name, field in setting_fields().items():
        value = values
        for part in name.split("."):
            value = value[part]
        meaning = " ".join((field.description or "").split())
        described.append(DescribedSetting(name, json.dumps(value), meaning))
    return described


def doctor_command(
    models: options.Models = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where builds will go.")] = Path(),
    plugins: options.Plugins = None,
    config: options.Config = None,
    assignments: options.Assignments = None,
    as_json: options.Json = False,
) -> None:
    """Check that this machine is ready to build.

    It looks at packages, device, weights, licence, disk and Prefect server, then synthesises and
    checks one sentence.
    """
    settings, checks = load_settings(config, options.assignments_from(locals())), []
    for check in examine(settings, expand_home(out)):
        checks.append(check)
        if not as_json:
            print(f"{check.status:<8} {check.name:<9} {check.detail}", flush=True)
    if as_json:
        print(json.dumps([asdict(check) for check in checks], indent=2))
    if failed := [check.name for check in checks if check.status == "failed"]:
        raise HearbuildError(f"These checks failed: {', '.join(failed)}.")


def fetch_command(
    models: options.Models = None,
    analysis: Annotated[
        bool, typer.Option("--analysis", help="Also the models that `analyse` uses.")
    ] = False,
    plugins: options.Plugins = None,
    config: options.Config = None,
    assignments: options.Assignments = None,
) -> None:
    """Download every model that a build needs, for offline machines."""
    from huggingface_hub.constants import HF_HUB_CACHE

    settings = load_settings(config, options.assignments_from(locals()))
    # A login node has no GPU, whatever the jobs will use.
    found = models_for(settings, on_cpu=True)
    for weights in (found.engine, found.verifier, found.transcriber):
        print(weights_summary(weights))
    reading = settings.reading
    if analysis or reading.screen_overlap:
        overlap_files(reading.overlap_model)
        print(f"overlap model from {reading.overlap_model}")
    if analysis:
        diarizer_files(reading.diarizer)
        whisper_files(reading.transcriber or settings.models.whisper, "reading.transcriber")
        print(f"diarizer from {reading.diarizer}")
    print(f"Downloads are in {HF_HUB_CACHE}. Give the jobs the same HF_HOME and HF_HUB_OFFLINE=1.")


def serve_command(
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", envvar="HEARBUILD_CONFIG", help="The runs' default settings."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", envvar="HEARBUILD_OUT", help="The runs' default work folder."),
    ] = None,
    publish_to: Annotated[
        str | None, typer.Option(metavar="URL", help="Publish each finished build here.")
    ] = None,
    corpus: options.Corpora = None,
    models: options.Models = None,
    plugins: options.Plugins = None,
    assignments: options.Assignments = None,
    port: Annotated[
        int,
        typer.Option(
            min=0, max=65535, metavar="N", help="The Prefect server's port, if one is started."
        ),
    ] = 4200,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="Builds at a time.")] = 1,
) -> None:
    """Offer the builds as Prefect deployments.

    It starts a local Prefect server if none is configured.
    """
    from hearbuild.pipeline.flows import DEPLOYED, DEPLOYMENT, checked_defaults, serve

    overrides = options.assignments_from(locals())
    defaults = checked_defaults(config, out, overrides, publish_to)
    settings = load_settings(config, overrides)
    lacking = [] if out else ["--param out=runs/NAME"]
    if not (settings.corpora or settings.is_transfer):
        lacking.append("""--param 'corpora={"ami": "/data/ami"}'""")

    def say_ready(url: str, is_started_here: bool) -> None:
        print(f"Serving {', '.join(f'{flow.name}/{DEPLOYMENT}' for flow in DEPLOYED)} at {url}")
        first = next(iter(defaults))
        print(f"Start one with: prefect deployment run {first}/{DEPLOYMENT} --watch", *lacking)
        if is_started_here:
            print("Your Prefect profile has this server and its password for as long as it runs.")
            print(f"Its UI is at {url.removesuffix('/api')}")
            print("For the password, see: prefect config view --show-secrets")
        print("Ctrl-C stops.", flush=True)

    # So that a service manager's stop clears up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        serve(port, limit, defaults, say_ready)
