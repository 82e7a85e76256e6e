"""A build in partitions, for `--shard I/N`: which recordings are whose, and which are done."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hearbuild.corpora.analysis import pending_jobs
from hearbuild.errors import BuildError, InputError
from hearbuild.models.tts.speech_server import address_in_environment
from hearbuild.planning.planner import Plan
from hearbuild.release.reading import Release
from hearbuild.settings import Settings, load_settings
from hearbuild.settings.base import without_addresses
from hearbuild.settings.loading import read_config
from hearbuild.settings.schema import CHOSEN, SAVED_UNDER
from hearbuild.storage.files import MEBIBYTE, expand_home, read_text, write_json
from hearbuild.storage.workfolder import WorkFolder

_MARKER_FORMAT = 1
_MAX_PARTS = 10_000
_NAMED_IN_A_MESSAGE = 20

# By work folder. A marker cannot hold a recipe that is an object, but a `pack` in this process can.
_recipes_used: dict[Path, tuple[str, ...]] = {}


class Partition(NamedTuple):
    """The recordings that one job of `--shard I/N` makes the swaps of."""

    number: int  # from 0
    total: int

    @classmethod
    def parse(cls, text: str) -> "Partition":
        """Reads `I/N`. N/N is 0/N, so that job arrays numbered from 0 or from 1 cover the build."""
        found = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)
        index, count = map(int, found.groups()) if found else (1, 0)
        if index > count or not 0 < count <= _MAX_PARTS:
            raise InputError(
                f"--shard {text}: write it as I/N, e.g. 0/8, with I at most N, "
                f"and N from 1 to {_MAX_PARTS:,}."
            )
        return cls(index % count, count)

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"

    def recordings(self, plan: Plan) -> frozenset[str]:
        """This partition's recordings. They are dealt whole, so one job prepares each voice.

        The largest go first, each to the partition with the least work so far.
        """
        sizes = Counter(each.clip.recording for each in plan.clips if each.swaps)
        loads, own = [0] * self.total, set()
        for recording in sorted(sizes, key=lambda key: (-sizes[key], key)):
            lightest = loads.index(min(loads))
            loads[lightest] += sizes[recording]
            if lightest == self.number:
                own.add(recording)
        return frozenset(own)

    def log(self, work: WorkFolder) -> Path:
        """This partition's own log of takes."""
        return work.shards / f"{self.number}-of-{self.total}.takes.jsonl"

    def begin(self, work: WorkFolder, settings: Settings) -> None:
        """Marks the partition as started, or refuses if the recordings still need labels."""
        if self.total > 1 and pending_jobs(settings, work.root):
            raise InputError(
                "Some recordings need a model's labels, which all partitions must share. "
                "Run `hearbuild analyse` with the same --out first."
            )
        _recipes_used[work.root] = settings.swaps.recipes
        self.mark(work, settings, finished=False)

    def mark(self, work: WorkFolder, settings: Settings, *, finished: bool) -> None:
        """Writes the marker that tells `pack` the settings, and whether this has finished."""
        values = {"index": self.number, "count": self.total, "finished": finished}
        saved = settings.for_saving()
        # So that `pack` has an address, even outside this job's environment.
        saved["models"]["engine_url"] = settings.models.engine_url or address_in_environment()
        write_json(
            work.shards / f"{self.number}-of-{self.total}.json",
            {"format_version": _MARKER_FORMAT, **values, "settings": saved},
        )


def settings_to_pack(
    out: Path, partial: bool, assignments: Sequence[str], recipes: Sequence[object] = ()
) -> Settings:
    """The settings of the partition, or else of the whole build, that ran last in the folder."""
    work = WorkFolder(expand_home(out).resolve())
    markers = [_read_marker(file) for file in sorted(_markers(work), key=_changed)]
    if not work.marker.is_file() or not (markers or work.settings.is_file()):
        raise InputError(
            f"{out}: no build has run in this folder. Name the --out of the --shard jobs."
        )
    work.check_version()
    Release.of(work).refuse_benchmark()
    if not partial:
        _check_finished(markers, out)
    saved = markers[-1]["settings"] if markers else read_config(work.settings)
    released = work.released_settings
    if markers and released.is_file() and _changed(released) > max(map(_changed, _markers(work))):
        saved = read_config(released)  # an earlier `pack` may have kept a voice out
    runner = {"check_disk": saved.get("runner", {}).get("check_disk", True)}
    base = _on_any_machine(saved) | {"runner": runner}
    if address_in_environment():  # The server that a job started may have ended with it.
        base["models"]["engine_url"] = None
    if (used := _recipes_used.get(work.root)) and list(used) == base["swaps"]["recipes"]:
        base["swaps"]["recipes"] = used
    return load_settings(None, assignments, {"swaps.recipes": recipes or None}, base)


def _check_finished(markers: Sequence[dict[str, Any]], out: Path) -> None:
    if not markers:
        raise InputError(
            f"{out}: no partition has run in this folder. Run its build again to finish it, or add "
            "--partial to release what is finished."
        )
    count, settings = _build_of(markers[-1])
    finished = {m["index"] for m in markers if m["finished"] and _build_of(m) == (count, settings)}
    if missing := [str(Partition(index, count)) for index in range(count) if index not in finished]:
        raise BuildError(
            f"{len(missing)} of {count} partitions have not finished with the settings of the one "
            f"that ran last: {', '.join(missing[:_NAMED_IN_A_MESSAGE])}. Run them ({count}/{count} "
            f"is 0/{count}), or add --partial to release what is finished."
        )


def forget_partitions(work: WorkFolder) -> None:
    """Deletes the partitions' markers and logs, when a whole build takes the folder over."""
    for file in (*_markers(work), *work.shards.glob("[0-9]*-of-[0-9]*.takes.jsonl")):
        file.unlink()


def _markers(work: WorkFolder) -> list[Path]:
    return [f for f in work.shards.glob("*.json") if re.fullmatch(r"\d+-of-\d+", f.stem)]


def _changed(file: Path) -> int:
    return file.stat().st_mtime_ns


def _read_marker(file: Path) -> dict[str, Any]:
    try:
        marker: dict[str, Any] = json.loads(read_text(file, MEBIBYTE))
        if marker["format_version"] != _MARKER_FORMAT:
            raise InputError(f"{file}: is from a later hearbuild. Upgrade this one.")
        _build_of(marker), marker["index"], marker["finished"]  # which fails if one is missing
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{file}: is damaged. Delete it, and run that partition again.") from error
    return marker


def _build_of(marker: dict[str, Any]) -> tuple[int, dict[str, Any]]:
    """What all partitions of one build share. Each may have a speech server of its own."""
    settings = without_addresses(_on_any_machine(marker["settings"]))
    for key in (CHOSEN, SAVED_UNDER):
        settings.pop(key, None)
    for name in ("engine_requests", "engine_timeout", "engine_wait"):
        settings["models"].pop(name, None)
    return marker["count"], settings


def _on_any_machine(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings without how one job ran: the next may have other hardware, or more time."""
    models = settings["models"] | {"device": "auto"}
    return settings | {"workers": None, "max_hours": None, "runner": {}, "models": models}
