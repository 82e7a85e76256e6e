from pathlib import Path

from hearbuild.cli import options
from hearbuild.cli.building import build_and_report
from hearbuild.cli.verifying import verify_and_report
from hearbuild.settings import load_settings
from hearbuild.workfolder import WorkFolder

_SETTINGS = {
    "preset": "hear",
    "models": "lite",
    "split": "all",
    "clips.max_seconds": 60,
    "swaps.max_takes": 3,
    "release.synthetic_source": True,
}


def command(out: options.Out = Path("hearbuild-demo"), workers: options.Workers = None) -> None:
    """Speak a small meeting in stock voices, and build a release from it on the CPU."""
    from hearbuild.cli.example import save_example
    from hearbuild.demo.corpus import write_demo_corpus
    from hearbuild.models.registry import find_models
    from hearbuild.pipeline.progress import Stages

    flags = {**_SETTINGS, "workers": workers}
    work = WorkFolder.open(out)
    find_models(load_settings(flags=flags).models)
    with Stages()("Speaking") as stage:
        corpus = write_demo_corpus(
            work.root, lambda done, total: stage.update(done, total, f"{done} of {total} lines")
        )
    release = build_and_report(load_settings(flags={**flags, "corpora.voxmm": corpus}), work.root)
    verify_and_report(release)
    save_example(release, work.root / "listen")
