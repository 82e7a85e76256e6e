"""`hearbuild download`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from hearbuild.errors import HearbuildError, InputError
from hearbuild.settings import load_settings
from hearbuild.storage.files import expand_home


def command(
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
        str, typer.Option(metavar="mix|headsets|far", help="Which audio to fetch.")
    ] = "mix",
    no_audio: Annotated[bool, typer.Option("--no-audio", help="Only the transcripts.")] = False,
    mirror: Annotated[
        str | None, typer.Option(metavar="URL", help="A copy of the owners' site.")
    ] = None,
) -> None:
    """Fetch a corpus from its owners. Run it again to resume."""
    from hearbuild.corpora import CORPORA
    from hearbuild.corpora.corpus import chosen_split
    from hearbuild.corpora.download import choose_audio, downloading, fetch_annotations, fetch_audio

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
    from rich import progress
    from rich.console import Console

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
