"""The work folder's takes.jsonl: one line for each take, with its scores and why it was rejected.

It is private, since it names voices. A later build resumes from it, and review and `verify
--regate` find in it what a released take was compared with.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from hearbuild.gates.gate import Scores
from hearbuild.planning.rows import SwapRecord
from hearbuild.storage.files import read_jsonl, write_jsonl
from hearbuild.synthesis.requests import VoiceStretches
from hearbuild.synthesis.revoicing import SwapResult

VOICE_GIVEN_UP = "voice_given_up"  # the reason of a swap that no engine was asked for

TakeKey = tuple[str, int, int | None, float | None]
"""A take as a row knows it: by its clip, utterance, seed and similarity."""


@dataclass(frozen=True)
class Compared:
    """The real speech that a passed take was compared with."""

    reference: VoiceStretches
    replaced: VoiceStretches
    held_out: VoiceStretches | None
    rivals: tuple[VoiceStretches, ...] = ()


@dataclass(frozen=True)
class LogLine:
    """One take of a swap, as a line of takes.jsonl."""

    swap_id: str
    clip_id: str
    utterance: int
    from_voice: str
    to_voice: str
    text: str
    attempt: int | None  # None for a swap that had no take
    seed: int | None
    reason: str | None  # None if the take passed
    scores: Scores
    fitted_key: str | None
    compared: Compared | None  # only for a take that passed
    detail: str | None = None
    engine: str | None = None
    also_in: tuple[tuple[str, int], ...] = ()  # other clips that share the take, and its utterance

    @property
    def keys(self) -> list[TakeKey]:
        """The take's key in each clip that may hold it."""
        places = ((self.clip_id, self.utterance), *self.also_in)
        return [(*place, self.seed, self.scores.similarity) for place in places]

    @property
    def part(self) -> tuple[str, str | None, str]:
        """A value that is equal for all of one engine's takes of a swap, or of its control."""
        return self.swap_id, self.engine, self.to_voice


_LINE = TypeAdapter(LogLine)


def write_log(path: Path, results: Iterable[SwapResult], kept: Iterable[LogLine] = ()) -> None:
    """Writes a line for each take of the results, in a fixed order.

    `kept` are lines of earlier builds, which stay unless the results have the same take.
    """
    lines = [line for result in results for part in result.parts for line in _lines(part)]
    passed = passed_takes(lines).keys()
    lines += (line for line in kept if not passed >= set(line.keys))
    lines.sort(key=lambda line: (line.clip_id, line.swap_id))
    write_jsonl(path, (_LINE.dump_python(line, mode="json") for line in lines))


def _lines(result: SwapResult) -> Iterator[LogLine]:
    request = result.request
    line = partial(
        LogLine,
        swap_id=request.swap_id,
        clip_id=request.clip_id,
        utterance=request.utterance,
        from_voice=request.slot.voice,
        to_voice=request.references[0].voice,
        text=request.text,
    )
    if not result.takes:
        yield line(
            attempt=None,
            seed=None,
            reason=VOICE_GIVEN_UP,
            scores=Scores(),
            fitted_key=None,
            compared=None,
        )
    for take in result.takes:
        reference = request.references[take.reference]
        compared = Compared(reference, request.replaced, request.held_out, request.rivals)
        yield line(
            attempt=take.attempt,
            seed=take.seed,
            reason=take.reason,
            scores=take.scores,
            fitted_key=take.fitted_key,
            compared=None if take.reason else compared,
            detail=take.detail,
            engine=result.engine,
            also_in=request.also_in,
        )


def read_log(path: Path) -> Iterator[LogLine]:
    """The log's lines, without any that is damaged. A folder with no log has none."""
    for line in read_jsonl(path):
        with suppress(ValidationError):
            yield _LINE.validate_python(line)


def passed_takes(lines: Iterable[LogLine]) -> dict[TakeKey, LogLine]:
    """The lines of the takes that passed, under each of their keys."""
    return {key: line for line in lines if line.compared for key in line.keys}


def take_of(clip_id: str, splice: SwapRecord) -> TakeKey:
    """The key under which `passed_takes` has the take that is spliced into a row."""
    return clip_id, splice.utterance, splice.seed, splice.similarity
