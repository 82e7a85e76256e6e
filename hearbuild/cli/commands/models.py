from typing import Annotated

import typer

from hearbuild.cli import options
from hearbuild.settings import load_settings

command = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Manage models' weights.")


@command.command()
def fetch(
    models: options.Models = None,
    analysis: Annotated[
        bool, typer.Option("--analysis", help="Also the models that `analyse` uses.")
    ] = False,
    config: options.Config = None,
    assignments: options.Assignments = None,
) -> None:
    """Download all that a build with these settings loads, for machines that are offline."""
    from huggingface_hub.constants import HF_HUB_CACHE

    from hearbuild.models.asr.checkpoint import whisper_files
    from hearbuild.models.diarization import diarizer_files, overlap_files
    from hearbuild.pipeline.doctor import weights_summary
    from hearbuild.pipeline.launch import models_for

    settings = load_settings(config, assignments or (), {"models": models})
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
