"""What the pipeline asks of a model. All audio is 16 kHz mono."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from hearbuild.audio.io import Samples
from hearbuild.errors import BuildError

# MERGED models.protocols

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

    def prepare(self, reference: Samples) -> Voice: ...

    def speak(self, line: Line, voice: Voice) -> Samples: ...


class TranscriptEngine(Protocol):
    """For a plug-in that says `takes_transcript=True`."""

    def prepare(self, reference: Samples, transcript: str | None) -> Voice:
        """`transcript` has exactly the reference's words, or is None where they are not known."""


class BatchEngine(Engine, Protocol):
    """For a plug-in that says `batches=True`."""

    def speak_batch(
        self, lines: Sequence[Line], voices: Sequence[Voice]
    ) -> Sequence[Samples | EngineFailedError]:
        """What `speak` gives, or raises, for each of the first one or more lines, in its voice."""


class SeveralTakesEngine(Engine, Protocol):
    """For a plug-in that says `several_takes=True`."""

    def speak_several(self, line: Line, voice: Voice, count: int) -> list[Samples]:
        """So many different takes. The same line, voice and count give the same ones."""


class Verifier(Protocol):
    """The speaker encoder of the speaker gate."""

    def embed(self, samples: Samples) -> Embedding:
        """A vector of unit length, or all zeros where no speech is found."""


class Transcriber(Protocol):
    """The speech recognizer of the word gate."""

    def hear(self, samples: Samples) -> Transcription: ...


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
    norm = float(np.linalg.norm(vector))
    return (vector / norm if 0 < norm < np.inf else np.zeros_like(vector)).astype(np.float32)


# MERGED models
# One adapter a model, behind the protocols in `protocols`. Only this package imports torch.
