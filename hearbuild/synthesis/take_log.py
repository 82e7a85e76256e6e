"""The private log of takes."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from hearbuild.gates.gate import Scores
from hearbuild.planning.rows import SwapRecord
from hearbuild.storage.files import read_jsonl, write_jsonl
from hearbuild.synthesis.requests import VoiceStretches
from hearbuild.synthesis.revoicing import SwapResult

VOICE_GIVEN_UP = "voice_given_up"


TakeKey = tuple[str, int, int | None, float | None]


@dataclass(frozen=True)
class Compared:
    """The real speech that a passed take was compared with."""

    reference: VoiceStretches
    replaced: VoiceStretches
    held_out: VoiceStretches | None
    rivals: tuple[VoiceStretches, ...] = ()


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
    engine: str | None = None
    also_in: tuple[tuple[str, int], ...] = ()  # other clips that share the take, and its utterance

    @property
    def keys(self) -> list[TakeKey]:
        """One for each clip that may hold the take."""
        places = ((self.clip_id, self.utterance), *self.also_in)
        return [(*place, self.seed, self.scores.similarity) for place in places]

    @property
    def part(self) -> tuple[str, str | None, str]:
        """Equal for one engine's takes of a swap, or of its control."""
        return self.swap_id, self.engine, self.to_voice


def take_of(clip_id: str, splice: SwapRecord) -> TakeKey:
    """Finds the log's line for a row's splice."""
    return clip_id, splice.utterance, splice.seed, splice.similarity


def passed_takes(lines: Iterable[LogLine]) -> dict[TakeKey, LogLine]:
    return {key: line for line in lines if line.compared for key in line.keys}


_LINE = TypeAdapter(LogLine)


def write_log(path: Path, results: Iterable[SwapResult], kept: Iterable[LogLine] = ()) -> None:
    """`kept` are lines of earlier builds, which stay unless the results have the same take."""
    lines = [line for result in results for part in result.parts for line in _lines(part)]
    passed = passed_takes(lines).keys()
    lines += (line for line in kept if not passed >= set(line.keys))
    lines.sort(key=lambda line: (line.clip_id, line.swap_id))
    write_jsonl(path, (_LINE.dump_python(line, mode="json") for line in lines))


def read_log(path: Path) -> Iterator[LogLine]:
    """Without any line that is damaged. A folder with no log has no lines."""
    for line in read_jsonl(path):
        with suppress(ValidationError):
            yield _LINE.validate_python(line)


def _lines(result: SwapResult) -> Iterator[LogLine]:
    request = result.request
    voices = (request.slot.voice, request.references[0].voice)
    swap = (request.swap_id, request.clip_id, request.utterance, *voices, request.text)
    if not result.takes:
        yield LogLine(*swap, None, None, VOICE_GIVEN_UP, Scores(), None, None)
    for take in result.takes:
        reference = request.references[take.reference]
        compared = Compared(reference, request.replaced, request.held_out, request.rivals)
        yield LogLine(
            *swap,
            *(take.attempt, take.seed, take.reason, take.scores, take.fitted_key),
            None if take.reason else compared,
            *(take.detail, result.engine, request.also_in),
        )
