"""Which of a voice's references to give an engine."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hearbuild.audio.loudness import trim_silence
from hearbuild.models.protocols import EngineFailedError, Line
from hearbuild.storage.hashing import seed_for
from hearbuild.synthesis.references import Reference
from hearbuild.synthesis.requests import SwapRequest, VoiceStretches
from hearbuild.synthesis.synthesizer import RawTake, Synthesizer, TakeRequest

_ENOUGH_TO_RANK = 3  # two are equally near their mean


class ReferenceChooser:
    """Its choices are indexes in a request's `references`, and depend on that request alone."""

    def __init__(self, synthesizer: Synthesizer) -> None:
        self._synthesizer = synthesizer
        self._read: dict[VoiceStretches, Reference] = {}

    def read(self, request: SwapRequest, index: int) -> Reference:
        speech = request.references[index]
        if speech not in self._read:
            self._read[speech] = Reference(
                speech.read(), tuple(request.transcripts[index]), speech.sources
            )
        return self._read[speech]

    def most_typical(self, request: SwapRequest) -> int:
        """By real speech alone: a reference that is unlike the rest may hold another voice."""
        if len(request.references) < _ENOUGH_TO_RANK:
            return 0
        vectors = self._vectors(request)
        return int(np.argmax(vectors @ vectors.mean(axis=0)))

    def best(self, requests: Sequence[SwapRequest]) -> list[int]:
        """Each reference has one take of the voice's `trial`, which is stored for all its swaps."""
        trials = [self._trial(each, n) for each in requests for n in range(len(each.references))]
        takes = iter(self._synthesizer.speak_all(trials))
        best = []
        for vectors, request in ((self._vectors(each), each) for each in requests):
            # The gate compares with the reference, and the mean keeps an odd one from winning.
            aims, sources = vectors + vectors.mean(axis=0), request.references[0].sources
            best.append(int(np.argmax([self._score(next(takes), aim, sources) for aim in aims])))
        return best

    def _trial(self, request: SwapRequest, index: int) -> TakeRequest:
        assert request.trial is not None
        text, seconds = request.trial
        line = Line(text, seconds, seed_for(self._synthesizer.seed, text, "trial"), 0)
        reference = self.read(request, index)
        return TakeRequest(line, reference, reference.sources)

    def _score(self, take: RawTake, aim: NDArray[np.float32], sources: Sequence[str]) -> float:
        if isinstance(take, EngineFailedError) or not len(speech := trim_silence(take)):
            return -np.inf
        return float(self._synthesizer.gates.embed(speech, sources) @ aim)

    def _vectors(self, request: SwapRequest) -> NDArray[np.float32]:
        references = (self.read(request, n) for n in range(len(request.references)))
        embed = self._synthesizer.gates.embed
        return np.array([embed(each.samples, each.sources) for each in references])
