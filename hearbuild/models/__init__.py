"""The models behind one set of protocols, so that no other package needs their libraries.

This file holds the protocols. All audio is 16 kHz mono. Start at `registry.py`, which finds the
models that the settings name, and loads each once a process.

- `tts/` has the engines, which speak. `engines.py` finds one by name, and is what a plug-in
  imports. `stock_voices.py` has the synthetic voices of the scripted benchmarks.
- `speaker.py` has the speaker gate's encoders, and `asr/` the word gate's Whisper.
- `diarization.py` finds who speaks when in a recording that has no labels.
- `runtime.py` has what all adapters need: weights, devices, precision and memory. `servers.py` has
  what the clients of model servers share.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from hearbuild.audio.io import Samples
from hearbuild.errors import BuildError

Voice = dict[str, NDArray[Any]]
"""What an engine keeps of a reference. Plain arrays, so that it can be cached."""

Embedding = NDArray[np.float32]


class Line(NamedTuple):
    """What an engine is asked to say. Take keys hash these fields, in this order."""

    text: str
    seconds: float  # the length to aim at, by the engine's own speed control
    seed: int
    attempt: int  # from 0; an engine may change its approach on a retry


class Transcription(NamedTuple):
    """What a transcriber makes of one take."""

    text: str
    words: tuple[str, ...]
    word_ends: tuple[float, ...]  # seconds


class EngineFailedError(BuildError):
    """The engine's worker or server failed on one call, and again when it was retried."""


class Engine(Protocol):
    """A text-to-speech model that clones the voice of a reference."""

    def prepare(self, reference: Samples) -> Voice:
        """Works out what `speak` needs of a reference. The result is cached."""

    def speak(self, line: Line, voice: Voice) -> Samples:
        """One take. The same line and voice must give the same audio; an empty array rejects it."""


class TranscriptEngine(Protocol):
    """An engine that also wants a reference's words. Its plug-in says `takes_transcript=True`."""

    def prepare(self, reference: Samples, transcript: str | None) -> Voice:
        """As `Engine.prepare`, with exactly the reference's words, or None if they are unknown."""


class BatchEngine(Protocol):
    """An engine that speaks many lines at once. Its plug-in says `batches=True`."""

    def speak(self, line: Line, voice: Voice) -> Samples:
        """One take, from a batch of one."""
        [take] = self.speak_batch([line], [voice])
        if isinstance(take, EngineFailedError):
            raise take
        return take

    def speak_batch(
        self, lines: Sequence[Line], voices: Sequence[Voice]
    ) -> Sequence[Samples | EngineFailedError]:
        """What `speak` gives, or raises, for each of the first one or more lines, in its voice.

        It is called again for the rest. A take must not depend on the other lines.
        """


class SeveralTakesEngine(Engine, Protocol):
    """An engine that draws several takes of a line. Its plug-in says `several_takes=True`."""

    def speak_several(self, line: Line, voice: Voice, count: int) -> list[Samples]:
        """So many different takes. The same line, voice and count give the same ones."""


class Verifier(Protocol):
    """The speaker encoder of the speaker gate."""

    def embed(self, samples: Samples) -> Embedding:
        """A vector of unit length, or all zeros where no speech is found."""


class Transcriber(Protocol):
    """The speech recognizer of the word gate."""

    def hear(self, samples: Samples) -> Transcription:
        """The words of a take, and when each ends."""


@runtime_checkable
class BatchTranscriber(Protocol):
    """A transcriber that can decode several takes at once."""

    def hear_batch(self, takes: Sequence[Samples]) -> list[Transcription]:
        """What `hear` gives for each of the first one or more takes."""


class Skimmer(Protocol):
    """A transcriber that can also run the screen, `models.whisper_screen`."""

    def skim(self, samples: Samples, max_tokens: int) -> str:
        """A rough transcript, far cheaper than `hear`."""


def unit_length(vector: NDArray[np.floating[Any]]) -> Embedding:
    """The vector scaled to length 1, or zeros if it has no finite length above 0."""
    norm = float(np.linalg.norm(vector))
    return (vector / norm if 0 < norm < np.inf else np.zeros_like(vector)).astype(np.float32)
