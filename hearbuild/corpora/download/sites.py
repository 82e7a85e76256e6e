"""What the owners' site offers, and where each file goes in the user's folder."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from hearbuild.corpora.ami import ami_signals
from hearbuild.corpora.documents import quoted, read_xml
from hearbuild.corpora.folders import FileIndex
from hearbuild.corpora.icsi.mrt import read_mrt
from hearbuild.corpora.splits import ami_split, chosen_split, icsi_split
from hearbuild.errors import HearbuildError, InputError
from hearbuild.settings.reading import Microphone, ReadingSettings

Downloadable = Literal["ami", "icsi"]

OWNERS_SITE = "https://groups.inf.ed.ac.uk/ami"
ARCHIVES: dict[Downloadable, tuple[str, ...]] = {
    "ami": ("AMICorpusAnnotations/ami_public_manual_1.6.2.zip",),
    "icsi": (
        "ICSICorpusAnnotations/ICSI_core_NXT.zip",
        "ICSICorpusAnnotations/ICSI_original_transcripts.zip",
    ),
}
VOXMM_ADVICE = """\
hearbuild cannot fetch VoxMM: its authors hand it out themselves.
Follow the instructions at https://github.com/kaistmm/VoxMM, and lay it out as

    DIR/metadata/NAME.json
    DIR/wav/NAME.wav
    DIR/split/train.txt and test.txt

The videos and face tracks are not needed. Then: hearbuild inspect --corpus voxmm=DIR"""

_PLAIN_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9-]{0,30}")


class Remote(NamedTuple):
    address: str  # below the site
    place: str  # below the user's folder


def audio_files(
    corpus: Downloadable,
    folder: Path,
    reading: ReadingSettings,
    split: str | None,
    meetings: Sequence[str],
) -> list[Remote]:
    """The annotations, which are in the folder by now, say which files there are."""
    files = FileIndex(folder)
    if corpus == "ami":
        offered = _ami_audio(files, reading.microphone)
        splits = {name: ami_split(name, reading.ami_partition) for name in offered}
    else:
        offered = _icsi_audio(files, reading.microphone)
        splits = {name: icsi_split(name) for name in offered}
    if not offered:
        raise HearbuildError(f"{folder}: the annotations list no meeting. Check --mirror.")
    known = {name.lower(): name for name in offered}
    for name in meetings:
        if name.lower() not in known:
            raise InputError(
                f"--meetings {name}: {corpus} has none such. Write it as {min(offered)}."
            )
    names = sorted({known[name.lower()] for name in meetings} or offered)
    names = [name for name in names if chosen_split(split) in (None, "all", splits[name])]
    if not names:
        raise InputError(f"--split {split}: none of these meetings is in it. Leave it out.")
    return [remote for name in names for remote in offered[name]]


def _plain(name: str | None) -> str:
    """Names from a downloaded file become paths, so they may hold nothing that leaves a folder."""
    if not name or not _PLAIN_NAME.fullmatch(name):
        raise HearbuildError(
            f"The annotations hold the unsafe name {quoted(name)}. Check --mirror."
        )
    return name


def _ami_audio(files: FileIndex, microphone: Microphone) -> dict[str, list[Remote]]:
    listing = files.named("meetings.xml")
    offered = {}
    for meeting in read_xml(listing).iter("meeting") if listing else ():
        name = _plain(meeting.get("observation"))
        signals = ami_signals(meeting.findall("speaker"), microphone)
        places = [f"amicorpus/{name}/audio/{name}.{_plain(signal)}.wav" for signal in signals]
        offered[name] = [Remote(f"AMICorpusMirror/{place}", place) for place in places]
    return offered


def _icsi_audio(files: FileIndex, microphone: Microphone) -> dict[str, list[Remote]]:
    offered = {}
    for path in files.ending(".mrt"):
        if path.stem == "preambles":
            continue
        name = _plain(path.stem)
        places = [f"ICSIsignals/NXT/{name}.interaction.wav"]
        if microphone != "mix":
            channels = read_mrt(path).channels_of(microphone)
            places = [f"ICSIsignals/SPH/{name}/{_plain(channel)}.sph" for channel in channels]
        offered[name] = [Remote(place, place) for place in places]
    return offered
