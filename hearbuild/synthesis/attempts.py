"""The retry loop of any text in any voice: take after take, until one passes the gates."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

from hearbuild.gates.chain import GateChain
from hearbuild.gates.gate import FittedTake, Scores
from hearbuild.models.protocols import EngineFailedError
from hearbuild.synthesis.fit import MisfitError


@dataclass(frozen=True)
class Take:
    """What is known of one attempt. Its audio is in the cache, under `fitted_key`."""

    attempt: int
    seed: int
    reference: int  # index in the request's references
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
    def make(self, take: Take) -> tuple[str, FittedTake]:
        """The fitted take's key, and what the gates are to judge."""

    @abstractmethod
    def settle(self, fitted: FittedTake) -> None:
        """Called when the last take has been through the gates."""


def run_together(attempts: Sequence[Attempts], gates: GateChain) -> None:
    """Each text gets what it would get alone, but their takes share Whisper's batches."""
    while waiting := [own for own in attempts if own.is_open]:
        made = [(own, fitted) for own in waiting if (fitted := _add_take(own))]
        results = gates.run([fitted for _, fitted in made])
        for (own, fitted), result in zip(made, results, strict=True):
            own.takes[-1] = replace(own.takes[-1], **result._asdict())
            own.settle(fitted)


def _add_take(own: Attempts) -> FittedTake | None:
    """None if it fails before the gates."""
    attempt, fitted = len(own.takes), None
    take = Take(attempt, *own.choose(attempt), None, Scores(), None)
    try:
        key, fitted = own.make(take)
        take = replace(take, fitted_key=key)
    except EngineFailedError as error:
        take = replace(take, reason="engine_failed", detail=str(error))
    except MisfitError as misfit:
        take = replace(take, reason=str(misfit))
    own.takes.append(take)
    return fitted
