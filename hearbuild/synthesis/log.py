"""The private log of takes: one line a take, with its scores and why it was rejected."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from hearbuild.gates.rules import Scores
from hearbuild.storage.files import write_jsonl
from hearbuild.synthesis.requests import Speech
from hearbuild.synthesis.swaps import SwapResult

VOICE_GIVEN_UP = "voice_given_up"


@dataclass(frozen=True)
class Compared:
    """The real speech that a passed take was compared with."""

    reference: Speech
    replaced: Speech
    held_out: Speech | None


@dataclass(frozen=True)
class LogLine:
    swap_id: str
    clip_id: str
    utterance: int
    from_voice: str
    to_voice: str
    text: str
    attempt: int | None
    seed: int | None
    reason: str | None  # None if the take passed
    scores: Scores
    fitted_key: str | None
    compared: Compared | None
    detail: str | None = None


_LINE = TypeAdapter(LogLine)


def write_log(path: Path, results: Iterable[SwapResult]) -> None:
    ordered = sorted(results, key=lambda result: (result.order.clip_id, result.order.swap_id))
    lines = (line for result in ordered for line in _lines(result))
    write_jsonl(path, (_LINE.dump_python(line, mode="json") for line in lines))


def read_log(path: Path) -> Iterator[LogLine]:
    with path.open("rb") as lines:
        yield from map(_LINE.validate_json, lines)


def _lines(result: SwapResult) -> Iterator[LogLine]:
    order = result.order
    voices = (order.slot.voice, order.references[0].voice)
    swap = (order.swap_id, order.clip_id, order.utterance, *voices, order.text)
    if not result.takes:
        yield LogLine(*swap, None, None, VOICE_GIVEN_UP, Scores(), None, None)
    for take in result.takes:
        compared = Compared(order.references[take.reference], order.replaced, order.held_out)
        yield LogLine(
            *swap,
            *(take.attempt, take.seed, take.reason, take.scores, take.fitted_key),
            None if take.reason else compared,
            take.detail,
        )
    if result.control:
        yield from _lines(result.control)
