"""The retry loop of swaps and of a transfer benchmark's lines."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

from hearbuild.gates.judge import Judge, Trial
from hearbuild.gates.rules import Scores
from hearbuild.models.protocols import EngineFailedError
from hearbuild.synthesis.fit import MisfitError


@dataclass(frozen=True)
class Take:
    attempt: int
    seed: int
    reference: int  # index in the order's references
    reason: str | None  # None if it passed
    scores: Scores
    fitted_key: str | None
    detail: str | None = None


class Attempts(ABC):
    """The takes of one text in one voice."""

    def __init__(self, allowed: int) -> None:
        self.allowed = allowed
        self.takes: list[Take] = []

    @property
    def is_open(self) -> bool:
        return len(self.takes) < self.allowed and all(take.reason for take in self.takes)

    @abstractmethod
    def choose(self, attempt: int) -> tuple[int, int]:
        """The take's seed, and the index of its reference."""

    @abstractmethod
    def make(self, take: Take) -> tuple[str, Trial]:
        """The fitted take's key, and what the gates are to judge."""

    @abstractmethod
    def settle(self, trial: Trial) -> None:
        """Called when the last take has its verdict."""


def record_in_step(sessions: Sequence[Attempts], judge: Judge) -> None:
    """Each session gets what it would get alone, but their takes share Whisper's batches."""
    while waiting := [session for session in sessions if session.is_open]:
        made = [(session, trial) for session in waiting if (trial := _add_take(session))]
        verdicts = judge.judge_all([trial for _, trial in made])
        for (session, trial), verdict in zip(made, verdicts, strict=True):
            session.takes[-1] = replace(session.takes[-1], **verdict._asdict())
            session.settle(trial)


def _add_take(session: Attempts) -> Trial | None:
    """None if it fails before the gates."""
    attempt, trial = len(session.takes), None
    take = Take(attempt, *session.choose(attempt), None, Scores(), None)
    try:
        key, trial = session.make(take)
        take = replace(take, fitted_key=key)
    except EngineFailedError as error:
        take = replace(take, reason="engine_failed", detail=str(error))
    except MisfitError as misfit:
        take = replace(take, reason=str(misfit))
    session.takes.append(take)
    return trial
