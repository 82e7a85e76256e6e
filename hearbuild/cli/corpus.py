"""Commands that prepare corpora: `download`, `inspect` and `analyse`."""

import json
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from rich import progress
from rich.console import Console

from hearbuild.cli import options
from hearbuild.cli.printing import print_table
from hearbuild.corpora import CORPORA, Reading, read_corpora
from hearbuild.corpora.analysis import analyse, pending_jobs
from hearbuild.corpora.check.findings import Check, lines_of
from hearbuild.corpora.corpus import chosen_split
from hearbuild.corpora.download import choose_audio, downloading, fetch_annotations, fetch_audio
from hearbuild.corpora.table import summarise
from hearbuild.errors import HearbuildError, InputError
from hearbuild.pipeline.checking import check_here, with_stored_checks
from hearbuild.pipeline.rights import in_force
from hearbuild.progress import Stages
from hearbuild.settings import Settings, load_settings
from hearbuild.storage.files import expand_home
from hearbuild.storage.workfolder import WorkFolder


def download_command(
    corpus: Annotated[str, typer.Argument(metavar="ami|icsi|voxmm", show_default=False)],
    folder: Annotated[Path | None, typer.Argument(metavar="DIR", show_default=False)] = None,
    more_meetings: Annotated[
        list[str] | None, typer.Argument(hidden=True, metavar="MEETING")
    ] = None,
    split: Annotated[
        str | None, typer.Option(metavar="S", help="train, dev, test or all. Default: all.")
    ] = None,
    meetings: Annotated[
        list[str] | None, typer.Option(metavar="NAME...", help="Only these meetings' audio.")
    ] = None,
    microphone: Annotated[
        str, typer.Option(metavar="mix|headsets|far", help="Which microphones' audio to download.")
    ] = "mix",
    no_audio: Annotated[bool, typer.Option("--no-audio", help="Only the transcripts.")] = False,
    mirror: Annotated[
        str | None, typer.Option(metavar="URL", help="Download from this copy of the owners' site.")
    ] = None,
) -> None:
    """Download a public corpus from its owners.

    Run it again to resume.
    """
    known = {c.name: c for c in CORPORA.shipped.values() if c.site or c.download_advice}
    if (name := corpus.lower()) not in known:
        *others, last = known
        raise InputError(f"download {corpus}: choose {', '.join(others)} or {last}.")
    site, credit = known[name].site, known[name].credit
    if site is None:
        print(f"{known[name].download_advice}\n\nLicence: {credit.licence}.")
        return
    if folder is None or (more_meetings and not meetings):
        raise InputError(f"Name one folder to download to: hearbuild download {name} DIR.")
    folder = expand_home(folder)
    split = chosen_split(split)
    reading = load_settings(flags={"reading.microphone": microphone}).reading
    wanted = " ".join([*(meetings or ()), *(more_meetings or ())]).replace(",", " ").split()
    print(f"{credit.title}. Licence: {credit.licence} ({site.licence_address}).")
    print(f"Cite: {credit.citation}.")
    print("The licence covers the recordings. It is not consent to have a voice cloned.")
    with downloading(mirror or site.address, folder, _watch) as get:
        fetch_annotations(get, site, folder)
        remotes = [] if no_audio else choose_audio(name, site, folder, reading, split, wanted)
        absent = fetch_audio(get, remotes)
    for remote in absent:
        print(f"Warning: the server has no {remote.address}.", file=sys.stderr)
    if absent and len(absent) == len(remotes):
        raise HearbuildError("The server has none of that audio. Check --microphone and --mirror.")
    print(f"The transcripts and {len(remotes) - len(absent)} audio files are in {folder}.")
    choice = "" if microphone == "mix" else f" --set reading.microphone={microphone}"
    print(f"Next: hearbuild inspect --corpus {name}={folder}{choice}")


@contextmanager
def _watch(title: str) -> Iterator[Callable[[int, int | None], None]]:
    """A progress bar for one download. Yields a function of the bytes done and the bytes in all."""
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=12),
        progress.DownloadColumn(),
        progress.TransferSpeedColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True)) as display:
        task = display.add_task(title, total=None)
        yield lambda done, total: display.update(task, completed=done, total=total)


def inspect_command(
    corpus: options.Corpora = None,
    split: Annotated[
        str | None, typer.Option(metavar="S", help="train, dev, test or all. Default: all.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A work folder, whose stored labels and checks are used."),
    ] = None,
    each: Annotated[bool, typer.Option("--each", help="List every recording.")] = False,
    listen: Annotated[
        bool, typer.Option("--listen", help="Also check the transcripts against the audio.")
    ] = False,
    models: options.Models = None,
    plugins: options.Plugins = None,
    config: options.Config = None,
    assignments: options.Assignments = None,
    strict: options.Strict = False,
    as_json: options.Json = False,
) -> None:
    """Show what a corpus holds, and what would be left out and why."""
    settings = options.settings_from(locals())
    reading = _listened(settings, out) if listen else _read(settings, out)
    report = summarise(reading)
    if as_json:
        print(json.dumps(report, indent=2))
    else:
        _print_report(reading, report, each)
    for warning in reading.warnings:
        print(f"Warning: {warning}", file=sys.stderr)


def _read(settings: Settings, out: Path | None) -> Reading:
    reading = read_corpora(settings, need_audio=False, use_preset_split=False, work=out)
    return with_stored_checks(reading, settings, WorkFolder(expand_home(out))) if out else reading


def _listened(settings: Settings, out: Path | None) -> Reading:
    """Reads the corpora and checks them against their audio. With no `out`, nothing is stored."""
    with tempfile.TemporaryDirectory(prefix="hearbuild-listen-") as scratch:
        work = WorkFolder.open(out or Path(scratch))
        with work.locked(), Stages()("Checking") as progress:
            settings = in_force(settings, work, may_remove=False)
            reading = read_corpora(
                settings, need_audio=True, use_preset_split=False, work=work.root
            )
            return check_here(reading, settings, work, progress)


def _print_report(reading: Reading, report: dict[str, Any], each: bool) -> None:
    groups: dict[str, list[dict[str, Any]]] = {}
    voices: dict[str, set[str]] = {}
    barred: Counter[str] = Counter()
    for recording, entry in zip(reading.recordings, report["recordings"], strict=True):
        name = recording.key if each else f"{recording.corpus} {recording.split or ''}".strip()
        groups.setdefault(name, []).append(entry)
        speakers = {utterance.speaker for utterance in recording.utterances}
        voices.setdefault(name, set()).update(map(recording.voice_id, speakers))
        barred.update(entry["barred_seconds"])
    rows = [_totals(name, groups[name], len(voices[name])) for name in sorted(groups)]
    if len(rows) > 1:
        rows.append(_totals("all", report["recordings"], len(set().union(*voices.values()))))
    _print_section(("", "Recordings", "With audio", "Hours", "Speakers", "Words", "Overlap"), rows)
    _print_section(
        ("Left out", "Words", "Minutes kept out of clips"),
        [
            (reason, f"{report['drops'].get(reason, 0):,}", f"{barred[reason] / 60:.1f}")
            for reason in sorted({*report["drops"], *barred})
        ],
    )
    _print_noise(report["recordings"])
    markup = [(form, f"{count:,}") for form, count in report["unknown_markup"].items()]
    _print_section(("Commonest unknown markup", "Times"), markup)
    skipped = Counter(skip.reason for skip in reading.skipped)
    _print_section(("Skipped", "Recordings"), [(r, str(n)) for r, n in sorted(skipped.items())])
    if reading.language:
        print(f"Language: {reading.language}")
    if labelled := sum(recording.model_labelled for recording in reading.recordings):
        print(f"Model-labelled recordings: {labelled}")
    if checks := reading.checks:
        sound = sum(each == Check() for each in checks.values())
        print(f"Checked against the audio: {len(checks)} recordings, of which {sound} fit in full.")
        for recording_key, sentence in lines_of(checks):
            print(f"{recording_key}: {sentence}")


def _print_noise(entries: list[dict[str, Any]]) -> None:
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for entry in entries:
        counts = ("noisy_utterances", "noisy_seconds", "speech_seconds")
        totals[entry["corpus"]].update({name: entry[name] for name in counts})
    rows = {
        corpus: (
            f"{total['noisy_utterances']:,}",
            f"{total['noisy_seconds'] / 60:.1f}",
            f"{total['noisy_seconds'] / (total['speech_seconds'] or 1):.1%}",
        )
        for corpus, total in totals.items()
        if total["noisy_utterances"]
    }
    header = ("Too noisy to swap or clone from", "Utterances", "Minutes", "Of speech")
    _print_section(header, [(corpus, *cells) for corpus, cells in rows.items()])
    if "voxmm" in rows:
        print(
            "To use VoxMM's segments with background_noise: --set reading.voxmm_allow_noise=true\n"
        )


def _totals(name: str, entries: list[dict[str, Any]], speakers: int) -> tuple[str, ...]:
    def total(field: str) -> float:
        return float(sum(entry[field] for entry in entries))

    return (
        name,
        str(len(entries)),
        f"{total('has_audio'):.0f}",
        f"{total('seconds') / 3600:.2f}",
        str(speakers),
        f"{total('words'):,.0f}",
        f"{total('overlap_seconds') / (total('speech_seconds') or 1):.1%}",
    )


def _print_section(header: tuple[str, ...], rows: Sequence[tuple[str, ...]]) -> None:
    """One table of the report and a blank line, or nothing if it has no rows."""
    if rows:
        print_table([header, *rows])
        print()


def analyse_command(
    out: options.Out,
    corpus: options.Corpora = None,
    preset: options.Preset = None,
    split: options.Split = None,
    models: options.Models = None,
    plugins: options.Plugins = None,
    config: options.Config = None,
    assignments: options.Assignments = None,
    strict: options.Strict = False,
) -> None:
    """Transcribe and diarize the recordings that lack labels.

    `build` does this itself. Run it first so that `inspect`, `plan` and `build --shard` can use the
    labels.
    """
    settings = options.settings_from(locals())
    work = WorkFolder.open(out)
    with work.locked():
        settings = in_force(settings, work, may_remove=False)
        wanted = {job.recording for job in pending_jobs(settings, work.root)}
        if not wanted:
            print("Nothing is left to analyse.")
            return
        analyse(settings, work.root)
        failed = {job.recording for job in pending_jobs(settings, work.root)}
    if failed == wanted:
        raise HearbuildError("No recording could be analysed. The warnings above say why.")
    analysed = len(wanted - failed)
    print(f"Analysed {analysed} of {len(wanted)} recordings. Give later commands --out {out}.")
