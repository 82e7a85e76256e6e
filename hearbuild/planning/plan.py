"""What a plan is."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from hearbuild.planning.drafter import Drafter
from hearbuild.planning.groups import QuestionGroup
from hearbuild.planning.rows import Swap
from hearbuild.settings import Settings
from hearbuild.timeline import Clip

if TYPE_CHECKING:
    from hearbuild.planning.released import ReleasedGroups


@dataclass(frozen=True)
class ClipPlan:
    """A clip and the swaps to try in it."""

    clip: Clip
    swaps: tuple[Swap, ...]  # best first; those after the wanted number are spares
    wanted: int = 1
    passed_over: bool = False  # it has swaps, but none that is worth making


@dataclass(frozen=True)
class Plan:
    """The clips and their swaps. `choose_rows` turns it into rows."""

    clips: tuple[ClipPlan, ...]  # by recording, then by start
    drops: Mapping[str, int]
    notes: tuple[str, ...]
    settings: Settings = field(repr=False)
    drafter: Drafter = field(repr=False, compare=False)
    """Writes a swap's questions when they are first needed, so that spares cost next to nothing."""
    released: "ReleasedGroups | None" = field(default=None, repr=False, compare=False)

    def is_released(self, group: QuestionGroup) -> bool:
        return self.released is not None and group.id in self.released
