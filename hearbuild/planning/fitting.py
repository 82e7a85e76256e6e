"""Learning which wrong options leave no tell, from a sample of the clips."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from hearbuild.parallel import forked_map
from hearbuild.planning.candidates import TILTED_OPTIONS
from hearbuild.planning.rows import Swap
from hearbuild.planning.tells import Standings
from hearbuild.planning.tilt import Tilt, fit_tilt
from hearbuild.planning.weighing import Weigher
from hearbuild.questions.question import Task
from hearbuild.questions.scene import Scene
from hearbuild.questions.tasks import RULES
from hearbuild.storage.spill import DiskList
from hearbuild.timeline import Clip

CLIPS_A_BATCH = 16
_QUESTIONS_FITTED = 1500

Kind = tuple[Task, bool]
"""A task, and whether its question has a twin."""
Sample = Sequence[tuple[Clip, tuple[Swap, ...]]]


class _Weighed(NamedTuple):
    kind: Kind
    swap_id: str | None
    first_step: bytes | None
    questions: list[Standings]


def kinds_to_fit(tasks: Sequence[Task], twinned: Sequence[Task]) -> list[Kind]:
    return [
        (task, has_twin)
        for task in tasks
        if RULES[task].options in TILTED_OPTIONS
        for has_twin in (True, False)
        if (task in twinned if has_twin else RULES[task].leads)
    ]


def fit_tilts(
    kinds: Sequence[Kind],
    sample: Sample,
    scene_of: Callable[[Clip], Scene],
    weigher: Weigher,
    forks: int,
    single_precision: bool,
) -> dict[Kind, Tilt]:
    """Each kind is fitted on its first questions, in the sample's order."""
    found: dict[Kind, DiskList[Standings]] = defaultdict(DiskList)

    def has_room(kind: Kind) -> bool:
        return len(found[kind]) < _QUESTIONS_FITTED

    def weigh(job: tuple[int, list[Kind]]) -> list[_Weighed]:
        (clip, swaps), wanted = sample[job[0]], job[1]
        asked = [(kind, swap) for kind in wanted for swap in (swaps if kind[1] else (None,))]
        if not asked:
            return []
        scene = scene_of(clip)
        return [
            _Weighed(kind, swap.id if swap else None, *weigher.survey(kind[0], scene, swap))
            for kind, swap in asked
        ]

    jobs = ((index, list(filter(has_room, kinds))) for index in range(len(sample)))
    for (clip, _), own in zip(sample, forked_map(weigh, jobs, forks, CLIPS_A_BATCH), strict=True):
        for kind, swap_id, first_step, questions in own:
            weigher.keep(clip.id, kind[0], swap_id, first_step)
            # A fork's job may be older than the question that filled its kind.
            for standings in questions if has_room(kind) else ():
                found[kind].append(standings)
    fitted = [kind for kind in kinds if found[kind]]
    tilts = forked_map(lambda kind: fit_tilt(list(found[kind]), single_precision), fitted, forks)
    return dict(zip(fitted, tilts, strict=True))
