"""The price of a plan, as `plan`, `calibrate` and `report` show it and the disk check uses it."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Literal, NamedTuple, Self

from pydantic import TypeAdapter

from hearbuild.errors import InputError
from hearbuild.planning.selection import Selection
from hearbuild.pricing.disk import Disk
from hearbuild.pricing.pilot import Pilot, find_pilot
from hearbuild.pricing.ranges import Range
from hearbuild.settings import Settings
from hearbuild.storage.files import MEBIBYTE, read_bytes, write_json
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.timeline import Recording, Span

# A 90% interval, in standard errors.
_ERRORS_EITHER_WAY = 1.645


class PriceItem(NamedTuple):
    label: str
    figure: str
    basis: Literal["plan", "pilot", "estimate"]


@dataclass(frozen=True)
class Price:
    """Of the whole build, whatever the folder holds already. A figure that is None is not known.

    Args:
        gated_takes: That the planned rows need.
        distinct_hours: Of the recordings, counting once what several rows or clips share.
        takes_to_draw: By an engine, passed or not, at the pilot's rate.
        hours: Of one worker, at the pilot's speed.
    """

    engines: tuple[str, ...]
    gated_takes: int
    disk: Disk
    notes: tuple[str, ...]
    rows: int | None = None
    distinct_hours: float | None = None
    takes_to_draw: int | None = None
    hours: float | None = None
    on_gpu: bool = False
    format_version: Literal[1] = 1

    @classmethod
    def of(
        cls,
        planned: Selection,
        queued: int,
        recordings: Mapping[str, Recording],
        settings: Settings,
        work: WorkFolder,
    ) -> Self:
        """With the models of these settings, and the folder's pilot of them.

        Args:
            planned: The rows if each first-choice swap passes.
            queued: The plan's takes, with its spares.
            recordings: By key.
        """
        pilot, notes = find_pilot(work, settings)
        needed = len({twin.swap.id for group in planned.groups for twin in group.twins})
        takes_a_swap = pilot.takes / pilot.passed if pilot and pilot.passed else None
        to_draw = None if takes_a_swap is None else round(needed * takes_a_swap)
        timing = pilot.timing if pilot else None
        clips = ((group.clip.recording, group.clip.span) for group in planned.groups)
        return cls(
            engines=tuple(each.engine for each in settings.models.engines),
            gated_takes=needed,
            disk=Disk.of_plan(planned, recordings, settings, takes_a_swap),
            notes=tuple(notes or _on_pilot(pilot, needed, queued)) if needed else (),
            rows=len(planned.rows),
            distinct_hours=distinct_seconds(clips) / 3600,
            takes_to_draw=to_draw,
            hours=to_draw * timing.seconds_a_take / 3600 if timing and to_draw else None,
            on_gpu=bool(timing and timing.on_gpu),
        )

    def lines(self) -> list[PriceItem]:
        worker = "GPU" if self.on_gpu else "CPU worker"
        lines = [
            PriceItem("Rows", _shown(self.rows), "plan"),
            PriceItem("Hours of distinct audio", _shown(self.distinct_hours), "plan"),
            PriceItem("Gated takes needed", _shown(self.gated_takes), "plan"),
            PriceItem("Takes to draw", _shown(self.takes_to_draw), "pilot"),
            PriceItem(f"{worker} hours", _shown(self.hours), "pilot"),
            PriceItem("Disk", self.disk.total.as_bytes(), "estimate"),
            PriceItem("  release", self.disk.release.as_bytes(), "estimate"),
            PriceItem("  cache", self.disk.cache.as_bytes(), "estimate"),
        ]
        return [line for line in lines if line.figure]

    def save(self, work: WorkFolder) -> None:
        write_json(work.price, asdict(self))

    @classmethod
    def read(cls, work: WorkFolder) -> Self | None:
        """That of the folder's plan. None if there is none that this version can read."""
        try:
            return TypeAdapter(cls).validate_json(read_bytes(work.price, MEBIBYTE))
        except (InputError, ValueError):
            return None


def _shown(figure: float | None) -> str:
    if figure is None:
        return ""
    return f"{figure:,}" if isinstance(figure, int) else Range(figure, figure).as_amount()


def distinct_seconds(clips: Iterable[tuple[Hashable, Span]]) -> float:
    """Given each clip's recording and span. What several of them cover counts once."""
    spans = defaultdict[Hashable, set[Span]](set)
    for recording, span in clips:
        spans[recording].add(span)
    seconds = 0.0
    for own in spans.values():
        reached = 0.0
        for start, end in sorted(own):
            seconds += max(0, end - max(start, reached))
            reached = max(reached, end)
    return seconds


def _on_pilot(pilot: Pilot | None, needed: int, queued: int) -> list[str]:
    if pilot is None:
        return [
            "The takes and the hours are not known until `hearbuild calibrate` has run a pilot."
        ]
    text = f"The pilot passed {pilot.passed:,} of {pilot.swaps:,} swaps, in {pilot.takes:,} takes."
    if margin := _ERRORS_EITHER_WAY * pilot.error:
        text += f" By chance alone, the takes to draw may be {margin:.0%} more or fewer."
    if not pilot.timing:
        text += " It has no timing, so the hours are not known."
    if (passing := round(queued * pilot.passed / pilot.swaps)) >= needed:
        return [text]
    return [
        text,
        f"The spares may run out: of {queued:,} swaps, expect {passing:,} to pass, and the plan "
        f"needs {needed:,}. The release would then be smaller than planned.",
    ]
