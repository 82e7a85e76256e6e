"""Which recording belongs to which standard split."""

import re
from pathlib import PurePosixPath

from hearbuild.corpora.documents import MAX_TRANSCRIPT_BYTES
from hearbuild.corpora.folders import AUDIO_SUFFIXES, FileIndex, plain_name
from hearbuild.errors import InputError
from hearbuild.settings.base import Preset
from hearbuild.settings.reading import AmiPartition
from hearbuild.storage.files import read_text

SPLITS = ("train", "dev", "test")

_AMI_HELD_OUT: dict[str, tuple[str, ...]] = {
    "dev": ("ES2011", "IS1008", "TS3004", "IB"),
    "test": ("ES2004", "IS1009", "TS3003", "EN2002"),
}
# The partition for speech recognition trains on these too.
_AMI_ALSO_HELD_OUT = {"dev": ("ES2003", "TS3006"), "test": ("ES2014", "TS3007")}
_AMI_IN_NO_SPLIT = "IB4005"  # It shares speakers with both train and dev.
_ICSI_HELD_OUT = {"dev": ("bmr021", "bns001"), "test": ("bmr013", "bmr018", "bro021")}


def ami_split(meeting: str, partition: AmiPartition) -> str | None:
    meeting = meeting.upper()
    is_scenario = meeting.startswith(("ES", "IS", "TS"))
    if meeting == _AMI_IN_NO_SPLIT or (partition == "scenario-only" and not is_scenario):
        return None
    for split, series in _AMI_HELD_OUT.items():
        if partition != "full-corpus-asr":
            series += _AMI_ALSO_HELD_OUT[split]
        if meeting.startswith(series):
            return split
    return "train"


def icsi_split(meeting: str) -> str:
    return next((s for s, held in _ICSI_HELD_OUT.items() if meeting.lower() in held), "train")


def listed_splits(files: FileIndex) -> dict[str, tuple[str, str]]:
    """From split/train.txt and its like: each name as it is compared, to (name, split)."""
    listed: dict[str, tuple[str, str]] = {}
    for split in SPLITS:
        path = files.named(f"{split}.txt", inside="split")
        lines = read_text(path, MAX_TRANSCRIPT_BYTES).split("\n") if path else []
        for number, line in enumerate(lines, start=1):
            name = re.sub(r'^"(.*)"$', r"\1", line.strip())
            suffix = PurePosixPath(name).suffix
            name = name.removesuffix(suffix) if suffix in (*AUDIO_SUFFIXES, ".json") else name
            if not name or name.startswith("#"):
                continue
            _, first = listed.setdefault(plain_name(name), (name, split))
            if first != split:
                raise InputError(
                    f"{path}, line {number}: {name} is in {first}.txt too. Keep it in one split."
                )
    return listed


def chosen_split(given: str | None) -> str | None:
    if given is not None and given.lower() not in ("all", *SPLITS):
        raise InputError(f"--split {given}: choose train, dev, test or all.")
    return given and given.lower()


def preset_splits(preset: Preset, corpus: str) -> tuple[str, ...]:
    if preset == "cash":
        return ("train",)
    return ("dev", "test") if corpus == "icsi" else ("test",)
