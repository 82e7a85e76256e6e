"""Weighing the ways to ask a task's questions, without doing again what the fit has done."""

import marshal
from array import array
from collections.abc import Iterator
from random import Random
from typing import NamedTuple

import numpy as np

from hearbuild.planning.candidates import Candidates, candidates_for, lead_groups, subjects
from hearbuild.planning.rows import Swap
from hearbuild.planning.tells import Standings
from hearbuild.questions.question import LETTERS, Task
from hearbuild.questions.scene import Change, Lead, Scene
from hearbuild.questions.tasks import RULES
from hearbuild.settings import Settings
from hearbuild.storage.hashing import rng_for
from hearbuild.storage.spill import Spill, Spilled
from hearbuild.timeline import many


class _Step(NamedTuple):
    """One question's candidates. A task's first step in a clip does not depend on the fit."""

    candidates: Candidates
    later_groups: list[list[Lead]]
    rng: Random

    def encode(self) -> bytes:
        leads, options, standings = self.candidates
        groups = [[lead[1:] for lead in group] for group in (leads, *self.later_groups)]
        version, state, _ = self.rng.getstate()
        arrays = (options.astype(np.int64).tobytes(), standings.tobytes(), standings.shape)
        return marshal.dumps((groups, *arrays, version, array("I", state).tobytes()))

    @classmethod
    def decode(cls, task: Task, data: bytes) -> "_Step":
        groups, options, standings, shape, version, state = marshal.loads(data)
        leads, *later = (list(many(Lead, [(task, *rest) for rest in group])) for group in groups)
        rng = Random(0)
        rng.setstate((version, tuple(array("I", state)), None))
        options = np.frombuffer(options, np.int64).reshape(-1, len(LETTERS))
        standings = np.frombuffer(standings, np.uint8).reshape(shape)
        return cls(Candidates(leads, options, standings), later, rng)


class Weigher:
    def __init__(self, settings: Settings, spill: Spill) -> None:
        self._settings = settings
        self._spill = spill
        self._first_steps: dict[tuple[str, Task, str | None], Spilled | None] = {}

    def weigh(
        self, task: Task, scene: Scene, swap: Swap | None, asked: set[object]
    ) -> Iterator[tuple[Candidates, Random]]:
        """Candidates for each question in turn. The caller may draw, and add to `asked`."""
        return ((step.candidates, step.rng) for step in self._steps(task, scene, swap, asked))

    def survey(
        self, task: Task, scene: Scene, swap: Swap | None
    ) -> tuple[bytes | None, list[Standings]]:
        """The first step, for `keep`, and the standings of every question."""
        steps = self._steps(task, scene, swap, set())
        if (first := next(steps, None)) is None:
            return None, []
        encoded = first.encode()  # before later steps draw from its generator
        return encoded, [step.candidates.standings for step in (first, *steps)]

    def keep(self, clip_id: str, task: Task, swap_id: str | None, step: bytes | None) -> None:
        self._first_steps[clip_id, task, swap_id] = self._spill.put(step) if step else None

    def forget(self) -> None:
        """Frees the first steps that forks have used."""
        self._first_steps.clear()

    def _steps(
        self, task: Task, scene: Scene, swap: Swap | None, asked: set[object]
    ) -> Iterator[_Step]:
        if swap is None and RULES[task].leads is None:
            return
        key = (scene.clip.id, task, swap.id if swap else None)
        change = Change.of(scene.timeline, swap.utterance, swap.to_speaker) if swap else None
        if key in self._first_steps and not asked:
            kept = self._first_steps.pop(key)
            step = _Step.decode(task, bytes(kept)) if kept else None
        else:
            rng = rng_for(self._settings.seed, *key)
            groups = lead_groups(task, scene, change, self._settings.questions.per_task, rng)
            step = self._next(groups, scene, change, asked, rng)
        while step:
            yield step
            step = self._next(step.later_groups, scene, change, asked, step.rng)

    def _next(
        self,
        groups: list[list[Lead]],
        scene: Scene,
        change: Change | None,
        asked: set[object],
        rng: Random,
    ) -> _Step | None:
        at_random = not self._settings.questions.balance
        for done, group in enumerate(groups, start=1):
            leads = [lead for lead in group if not asked or asked.isdisjoint(subjects(lead, scene))]
            if leads:
                candidates = candidates_for(leads, scene, change, rng, at_random=at_random)
                return _Step(candidates, groups[done:], rng)
        return None
