"""`hearbuild analyse`."""

from hearbuild.cli import options
from hearbuild.errors import HearbuildError
from hearbuild.storage.workfolder import WorkFolder


def command(
    out: options.Out,
    corpus: options.Corpora = None,
    preset: options.Preset = None,
    split: options.Split = None,
    plugins: options.Plugins = None,
    config: options.Config = None,
    assignments: options.Assignments = None,
    strict: options.Strict = False,
) -> None:
    """Transcribe, diarize and screen the audio that needs it, for `inspect` and `plan`."""
    from hearbuild.corpora.analysis import analyse, pending_jobs

    settings = options.settings_from(
        corpus, config, assignments, plugins=plugins, strict=strict, preset=preset, split=split
    )
    work = WorkFolder.open(out)
    with work.locked():
        wanted = {job.recording for job in pending_jobs(settings, work.root)}
        if not wanted:
            print("Nothing is left to analyse.")
            return
        analyse(settings, work.root)
        failed = {job.recording for job in pending_jobs(settings, work.root)}
    if failed == wanted:
        raise HearbuildError("No recording could be analysed. The warnings above say why.")
    print(f"Analysed {len(wanted - failed)} of {len(wanted)} recordings. Pass on --out {out}.")
