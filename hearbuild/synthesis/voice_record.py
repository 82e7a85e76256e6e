"""How each engine has fared with each voice, and so which engines a swap is given to."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import takewhile

from hearbuild.synthesis.requests import SwapRequest
from hearbuild.synthesis.swaps import SwapResult

_Key = tuple[str, str, str]


class VoiceRecord:
    """An engine is skipped for a voice once `limit` swaps have failed, and none has passed."""

    def __init__(self, engines: Sequence[str], limit: int) -> None:
        self._engines, self._limit = engines, limit
        self._failed: Counter[_Key] = Counter()
        self._proven: set[_Key] = set()

    def add(self, result: SwapResult) -> None:
        request = result.request
        # A recording that fails would fail under every engine.
        engines = self._engines if request.recorded else [each.engine for each in result.by_engine]
        if result.winner:
            self._proven.add(_key(result.engine, request))
        if result.takes and not result.is_slot_refused:
            self._failed.update(_key(engine, request) for engine in engines)

    def is_given_up(self, request: SwapRequest) -> bool:
        return all(self._tries_left(engine, request) <= 0 for engine in self._engines)

    def without_failing(self, request: SwapRequest) -> SwapRequest:
        failing = (engine for engine in self._engines if self._tries_left(engine, request) <= 0)
        return replace(request, skipped_engines=frozenset(failing))

    def as_made_by(self, request: SwapRequest, logged: Collection[str | None]) -> SwapRequest:
        """As an earlier build asked for it. An engine after those that it had is not skipped."""
        unused = [engine for engine in self._engines if engine not in logged]
        later = takewhile(unused.__contains__, reversed(self._engines))
        return replace(request, skipped_engines=frozenset(unused).difference(later))

    def ration(self, requests: Iterable[SwapRequest]) -> list[SwapRequest]:
        """Those to make now. The rest wait to learn whether an engine can be skipped for them."""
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
