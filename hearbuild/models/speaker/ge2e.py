"""Resemblyzer's GE2E speaker encoder: the `lite` verifier."""

import importlib.util
import warnings
from pathlib import Path

import numpy as np

from hearbuild.audio.io import Samples
from hearbuild.models.protocols import Embedding, unit_length
from hearbuild.models.weights import fetch_weights, require_packages

_DIMENSIONS = 256
_MIN_SAMPLES = 4000


def ge2e_files(source: str | None) -> list[Path]:
    """`source` is a folder or hub name. None takes the weights inside Resemblyzer."""
    require_packages("lite", "torch", "resemblyzer", "pkg_resources")
    if source is None:
        package = importlib.util.find_spec("resemblyzer")
        assert package is not None and package.origin is not None
        source = str(Path(package.origin).parent)
    return fetch_weights(source, ["pretrained.pt"], "models.verifier_weights")


class Ge2eVerifier:
    """A `Verifier` from the file of `ge2e_files`."""

    def __init__(self, files: list[Path], device: str) -> None:
        with warnings.catch_warnings(action="ignore"):  # it imports deprecated modules
            from resemblyzer import VoiceEncoder, preprocess_wav

        self._keep_speech = preprocess_wav
        self._encoder = VoiceEncoder(device, verbose=False, weights_fpath=files[0])

    def embed(self, samples: Samples) -> Embedding:
        if len(samples) >= _MIN_SAMPLES and samples.any():
            speech = self._keep_speech(samples).astype(np.float32)
            if len(speech) >= _MIN_SAMPLES:
                return unit_length(self._encoder.embed_utterance(speech))
        return np.zeros(_DIMENSIONS, dtype=np.float32)
