"""Which lines to speak, round by round, until enough items are whole."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from itertools import combinations
from typing import NamedTuple

from hearbuild.gates.rules import Scores, Thresholds, speaker_rejection
from hearbuild.models.protocols import Embedding
from hearbuild.storage.hashing import digest
from hearbuild.transfer.items import Item, LineRequest
from hearbuild.transfer.planning import TransferPlan
from hearbuild.transfer.records import ItemRecord
from hearbuild.transfer.releasing import SpokenRow
from hearbuild.transfer.speaking import LineResult
from hearbuild.transfer.voices import Speaker

LINE_FAILED, NOT_DISTINCT = "a line failed the gates", "its voices were not distinct"
_MOST_NAMED = 5
_MOST_MENDS = 6


class _Fault(NamedTuple):
    reason: str
    line: LineRequest


class LineRounds:
    """`voices` has the embedding of each speaker's reference."""

    def __init__(
        self, plan: TransferPlan, voices: Mapping[Speaker, Embedding], thresholds: Thresholds
    ) -> None:
        self._plan = plan
        self._voices = voices
        self._thresholds = thresholds
        self.results: dict[LineRequest, LineResult] = {}
        self.awaited = 0  # lines of this round
        self._likeness: dict[Item, _Fault | None] = {}  # of items whose lines have all passed
        self._lost: Counter[str | None] = Counter()

    def are_distinct(self, first: Speaker, second: Speaker) -> bool:
        """The speaker gate would not take one for the other."""
        return float(self._voices[first] @ self._voices[second]) <= self._thresholds.similarity

    def run(
        self, speak: Callable[[Sequence[LineRequest]], Iterable[LineResult]]
    ) -> Iterator[LineResult]:
        """`speak` may give a round's results in any order."""
        while orders := self._next_lines():
            self.awaited = len(orders)
            for result in speak(orders):
                self.results[result.order] = result
                self.awaited -= 1
                yield result

    def rows(self) -> list[SpokenRow]:
        """Of the items that are whole."""
        whole = [item for item in self._hopeful() if self._is_spoken(item)]
        return [self._spoken(record, lines) for record, lines in self._plan.rows(whole)]

    def outcomes(self) -> Counter[str | None]:
        """How many items were lost for each reason. None counts those that passed."""
        passed = sum(map(self._is_spoken, self._hopeful()))
        return self._lost + Counter({None: passed})

    def notes_on_voices(self) -> list[str]:
        alike = [
            f"{first.name} and {second.name}"
            for first, second in combinations(self._plan.speakers, 2)
            if first.sex == second.sex and not self.are_distinct(first, second)
        ]
        named = "; ".join(alike[:_MOST_NAMED]) + ("; and more" if alike[_MOST_NAMED:] else "")
        return [f"Too alike to the verifier, so never in one item: {named}."] if alike else []

    def log(self) -> Iterator[dict[str, object]]:
        """A line for each take."""
        for order in sorted(self.results, key=lambda order: (order.speaker.id, order.text)):
            said = {"speaker": order.speaker.id, "text": order.text}
            yield from (said | asdict(take) for take in self.results[order].takes)

    def _next_lines(self) -> list[LineRequest]:
        lines = (line for item in self._hopeful() for line in item.lines)
        return [line for line in dict.fromkeys(lines) if line not in self.results]

    def _hopeful(self) -> list[Item]:
        self._lost.clear()
        candidates = self._plan.candidates(self.are_distinct)
        return self._plan.choose(mended for item in candidates if (mended := self._mended(item)))

    def _mended(self, item: Item) -> Item | None:
        """The item, or a form of it in which no fault is known."""
        tried = {item}
        while fault := self._fault(item):
            forms = item.without(fault.line, self._stand_ins(item, fault.line.speaker))
            other = next((form for form in forms if form not in tried), None)
            if other is None or len(tried) > _MOST_MENDS:
                self._lost[fault.reason] += 1
                return None
            tried.add(item := other)
        return item

    def _stand_ins(self, item: Item, replaced: Speaker) -> Iterator[Speaker]:
        """In one order for a whole cast, so that its items go on sharing their lines."""
        rest = [each for each in item.cast if each != replaced]
        for other in sorted(self._plan.speakers, key=lambda s: digest(item.cast_id, s.id)):
            is_free = other.sex == replaced.sex and other not in item.cast
            if is_free and all(self.are_distinct(other, each) for each in rest):
                yield other

    def _is_spoken(self, item: Item) -> bool:
        return all(line in self.results for line in item.lines)

    def _fault(self, item: Item) -> _Fault | None:
        for line in item.lines:
            if line in self.results and not self.results[line].winner:
                return _Fault(LINE_FAILED, line)
        if item not in self._likeness and self._is_spoken(item):
            faults = (self._too_alike(item.lines_of(twin)) for twin in (0, 1))
            self._likeness[item] = next(filter(None, faults), None)
        return self._likeness.get(item)

    def _too_alike(self, lines: Sequence[LineRequest]) -> _Fault | None:
        for count, line in enumerate(lines, start=1):
            is_like_an_earlier = self._closest(lines[:count]) > self._thresholds.similarity
            if is_like_an_earlier or speaker_rejection(self._scores(line, lines), self._thresholds):
                return _Fault(NOT_DISTINCT, line)
        return None

    def _embedding(self, line: LineRequest) -> Embedding:
        embedding = self.results[line].embedding
        assert embedding is not None, "the line has passed"
        return embedding

    def _closest(self, lines: Sequence[LineRequest]) -> float:
        pairs = ((a, b) for a, b in combinations(lines, 2) if a.speaker != b.speaker)
        return max((float(self._embedding(a) @ self._embedding(b)) for a, b in pairs), default=0.0)

    def _scores(self, line: LineRequest, lines: Sequence[LineRequest]) -> Scores:
        """The item's nearest other voice stands where a swap has the speaker who is replaced."""
        others = {each.speaker for each in lines} - {line.speaker}
        nearest = max(float(self._embedding(line) @ self._voices[other]) for other in others)
        return replace(self.results[line].takes[-1].scores, source_similarity=nearest)

    def _spoken(self, record: ItemRecord, lines: Sequence[LineRequest]) -> SpokenRow:
        turns = tuple(
            turn.model_copy(update={"scores": self._scores(line, lines)})
            for turn, line in zip(record.turns, lines, strict=True)
        )
        record = record.model_copy(update={"turns": turns, "closest_voices": self._closest(lines)})
        keys = tuple(str(self.results[line].takes[-1].fitted_key) for line in lines)
        return SpokenRow(record, keys)
