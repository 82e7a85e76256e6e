"""Which swaps to try next, given those that have passed and failed so far.

The plan ranks swaps and their spares. Each round asks for those that the release still needs, and
leaves out the engines that keep failing with a voice.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from hearbuild.planning.planner import Plan
from hearbuild.planning.released import NONE_RELEASED, ReleasedGroups
from hearbuild.planning.rows import Row, Swap
from hearbuild.planning.selection import swaps_to_make
from hearbuild.storage.hashing import rng_for
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.synthesis.requests import SwapRequest, SwapRequests
from hearbuild.synthesis.revoicing import SwapResult, make_swaps
from hearbuild.synthesis.scheduler import (
    MAX_BATCH,
    Batch,
    Funnel,
    Rounds,
    SynthesisSetup,
    Tally,
    count_takes,
)
from hearbuild.synthesis.take_log import LogLine, write_log
from hearbuild.synthesis.yields import EngineYield, reference_trials, remedy
from hearbuild.timeline import Clip, Recording

_MORE_IF_BATCHED = 4  # times as many swaps in a job, to fill the batches of such an engine

_Attempt = Callable[[Sequence[SwapRequest]], Iterable[SwapResult]]

_Key = tuple[str, str, str]  # an engine, a recording and a target voice


class SwapRounds(Rounds[SwapRequest, SwapResult]):
    """The rounds of a corpus build. Each tries the swaps that the release still needs.

    Args:
        recordings: By key.
        planned: The rows that the release would have if each first-choice swap passed.
        own: For a partition, the recordings whose swaps it makes. What the release needs of them
            depends a little on the others, which are taken to pass as often as these have.
        earlier: The log of takes that the folder's last build left.
        released_clips: Their passed takes stay in the log, for review and `verify --regate`.
        engines: Their names, in the order in which they get a swap.
        released: The questions that stay from the last release. They need no take.
    """

    unit = "swaps"

    def __init__(
        self,
        plan: Plan,
        recordings: Mapping[str, Recording],
        planned: Iterable[Row] = (),
        own: Container[str] | None = None,
        earlier: Sequence[LogLine] = (),
        released_clips: Container[str] = (),
        engines: Sequence[str] = ("",),
        released: ReleasedGroups = NONE_RELEASED,
    ) -> None:
        self._plan, self._own, self._released = plan, own, released
        self._earlier, self._released_clips = earlier, released_clips
        self._requests = SwapRequests(
            recordings,
            matched_control=plan.settings.swaps.matched_control,
            hear_slots=plan.settings.reading.check_audio,
        )
        self._planned = [(row.clip, row.swap) for row in planned if self._is_own(row.clip)]
        self._wanted = len({swap.id for _, swap in self._planned if swap})
        self._available = len(
            {s.id for each in plan.clips if self._is_own(each.clip) for s in each.swaps}
        )
        self.results: dict[str, SwapResult] = {}
        self.outcomes: dict[str, bool] = {}  # whether each swap has passed, by id
        self._passed = self._tried = 0
        self._voices = VoiceRecord(engines, plan.settings.swaps.give_up_after)

    def run(self, attempt: _Attempt) -> Iterator[SwapResult]:
        """Yields each swap's result until none is needed. One that `attempt` omits has failed."""
        while needed := swaps_to_make(self._plan, self.outcomes, self._released):
            own = (self._request(clip, swap) for clip, swap in needed if self._is_own(clip))
            requests = self._voices.ration(filter(None, own))
            # A spare serves fewer questions than the swap that it replaces, so more may be needed.
            self._wanted = max(self._wanted, self._passed + len(requests))
            for result in _results(attempt, requests):
                self._record(result)
                yield result
            for request in requests:
                self.outcomes.setdefault(request.swap_id, False)
            self._guess(swap for clip, swap in needed if not self._is_own(clip))

    def restore(self, recall: _Attempt) -> None:
        """Takes in the swaps of the earlier log, so that a resumed build makes the same choices."""
        last = {line.swap_id: line for line in self._earlier}
        passed = {line.part for line in self._earlier if line.compared}
        engines = defaultdict(set)
        for line in self._earlier:
            engines[line.swap_id].add(line.engine)
        tried: list[SwapRequest] = []
        given_up: list[SwapRequest] = []
        seen: set[str] = set()
        for each in self._plan.clips:
            for swap in each.swaps:
                if swap.id not in last or swap.id in seen:
                    continue
                seen.add(swap.id)
                if not self._is_own(each.clip):
                    self.outcomes[swap.id] = last[swap.id].part in passed
                    continue
                request = self._requests.request_for(each.clip, swap)
                if last[swap.id].attempt is None:
                    given_up.append(request)
                else:
                    tried.append(self._voices.as_made_by(request, engines[swap.id]))
        for result in _results(recall, tried):
            self._record(result)
        for request in filter(self._voices.is_given_up, given_up):
            self._record(SwapResult(request, ()))

    @staticmethod
    def batches(
        setup: SynthesisSetup, requests: Sequence[SwapRequest], workers: int
    ) -> list[Batch]:
        """Divides the requests into jobs, in the order in which to run them.

        Swaps to one voice go together, so that two workers seldom prepare the same voice.
        """
        ordered = sorted(requests, key=lambda each: (each.references[0].sources, each.swap_id))
        is_batched = any(engine.usage.batches for engine in setup.models.engines)
        # A GPU or a server wants full batches. Others shrink towards the end, to finish together.
        are_even = is_batched or setup.models.device == "cuda"
        most = MAX_BATCH * _MORE_IF_BATCHED if is_batched else MAX_BATCH
        cut, start = [], 0
        while start < len(ordered):
            left = len(ordered) if are_even else (len(ordered) - start) / 2
            size = min(most, math.ceil(left / workers))
            cut.append(Batch(setup, make_swaps, tuple(ordered[start : start + size])))
            start += size
        return sorted(cut, key=_priority)

    def progress(self) -> tuple[float, float, str]:
        """Counts swaps tried, out of as many as the pass rate so far suggests will be needed."""
        passed, tried, wanted = self.tally()
        pass_rate = (passed + 1) / (tried + 2)
        to_try = min(max(1, wanted - passed) / pass_rate, self._available - len(self.results))
        status = f"{passed:,} of {wanted:,} wanted, from {tried:,} tried"
        return tried, tried + to_try, f"{status} ({passed / tried:.0%} pass)" if tried else status

    def tally(self) -> Tally:
        return Tally(self._passed, self._tried, self._wanted)

    def funnel(self, pairs: int = 0, rows: int = 0) -> Funnel:
        results = self.results.values()
        takes, rejections = count_takes(take for result in results for take in result.all_takes)
        return Funnel(
            recordings=len({clip.recording for clip, _ in self._planned}),
            clips=len({clip.id for clip, _ in self._planned}),
            questions_planned=sum(swap is None for _, swap in self._planned),
            swaps_tried=self._tried,
            swaps_skipped=len(results) - self._tried,
            takes=takes,
            rejections=rejections,
            swaps_passed=self._passed,
            pairs=pairs,
            rows=rows,
            reference_trials=reference_trials(results),
        )

    def advice(self, setup: SynthesisSetup, seconds_a_take: float | None) -> str:
        yields = [
            EngineYield.of(engine, self.results.values(), setup.thresholds, seconds_a_take)
            for engine in setup.models.engine_names
        ]
        why, command = remedy(yields, WorkFolder(setup.cache.parent))
        return " ".join([*(each.as_text() for each in yields), why, f"Next: {command}"])

    def write_log(self, path: Path) -> None:
        passed = (line for line in self._earlier if line.compared)
        kept = [each for each in passed if any(key[0] in self._released_clips for key in each.keys)]
        write_log(path, self.results.values(), kept)

    def _is_own(self, clip: Clip) -> bool:
        return self._own is None or clip.recording in self._own

    def _request(self, clip: Clip, swap: Swap) -> SwapRequest | None:
        """The request for a swap. If no engine is left for its voice, it fails and has none."""
        request = self._requests.request_for(clip, swap)
        if self._voices.is_given_up(request):
            self._record(SwapResult(request, ()))
            return None
        return self._voices.without_failing(request)

    def _guess(self, swaps: Iterable[Swap]) -> None:
        """Draws outcomes for the swaps of other partitions, at the pass rate of this one."""
        pass_rate = (self._passed + 1) / (len(self.results) + 2)
        for swap in swaps:
            self.outcomes[swap.id] = rng_for(swap.id, "guess").random() < pass_rate

    def _record(self, result: SwapResult) -> None:
        request = result.request
        self.results[request.swap_id] = result
        self.outcomes[request.swap_id] = result.winner is not None
        self._tried += bool(result.takes)
        self._passed += result.winner is not None
        self._voices.add(result)


def _results(attempt: _Attempt, requests: Sequence[SwapRequest]) -> Iterator[SwapResult]:
    """The results of `attempt`, each with our own request in place of a worker's copy."""
    asked = {request.swap_id: request for request in requests}
    return (result.about(asked[result.request.swap_id]) for result in attempt(requests))


def _priority(batch: Batch) -> tuple[int, int, str]:
    """The sort key of a job.

    Full batches go by a hash, so that the first results are a fair sample of all the voices. Of the
    others the shortest go last, since a round waits for its last swap.
    """
    size = len(batch.requests)
    characters = sum(len(request.text) for request in batch.requests) if size < MAX_BATCH else 0
    return -size, -characters, batch.requests[0].swap_id


class VoiceRecord:
    """How each engine has fared with each voice, and so which engines a swap is given to.

    An engine is skipped for a voice once `limit` swaps to it have failed and none has passed.
    """

    def __init__(self, engines: Sequence[str], limit: int) -> None:
        self._engines, self._limit = engines, limit
        self._failed: Counter[_Key] = Counter()
        self._proven: set[_Key] = set()

    def add(self, result: SwapResult) -> None:
        """Counts a swap for or against each engine that tried it."""
        request = result.request
        # A recording that fails would fail under every engine.
        engines = self._engines if request.recorded else [each.engine for each in result.by_engine]
        if result.winner:
            self._proven.add(_key(result.engine, request))
        if result.takes and not result.is_slot_refused:
            self._failed.update(_key(engine, request) for engine in engines)

    def is_given_up(self, request: SwapRequest) -> bool:
        """Whether every engine is skipped for the request's target voice."""
        return all(self._tries_left(engine, request) <= 0 for engine in self._engines)

    def without_failing(self, request: SwapRequest) -> SwapRequest:
        """The request, marked to skip the engines that keep failing with its voice."""
        failing = (engine for engine in self._engines if self._tries_left(engine, request) <= 0)
        return replace(request, skipped_engines=frozenset(failing))

    def as_made_by(self, request: SwapRequest, logged: Collection[str | None]) -> SwapRequest:
        """The request as an earlier build made it, whose log names the engines in `logged`.

        An engine that comes after all of those is not skipped, as the user may have added it since.
        """
        unused = [engine for engine in self._engines if engine not in logged]
        later = takewhile(unused.__contains__, reversed(self._engines))
        return replace(request, skipped_engines=frozenset(unused).difference(later))

    def ration(self, requests: Iterable[SwapRequest]) -> list[SwapRequest]:
        """The requests to make in this round.

        The rest wait for these results, which may show that their first engine can be skipped.
        """
        asked: Counter[_Key] = Counter()
        now = []
        for request in requests:
            first, *later = (each for each in self._engines if each not in request.skipped_engines)
            asked[_key(first, request)] += 1
            if not later or asked[_key(first, request)] <= self._tries_left(first, request):
                now.append(request)
        return now

    def _tries_left(self, engine: str, request: SwapRequest) -> float:
        key = _key(engine, request)
        return float("inf") if key in self._proven else self._limit - self._failed[key]


def _key(engine: str, request: SwapRequest) -> _Key:
    # By recording, so that no recording's rows depend on another's.
    return engine, request.slot.recording, request.references[0].voice
