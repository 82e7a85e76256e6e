"""The speaker encoders: SpeechBrain's ECAPA-TDNN for `full`, and Resemblyzer's GE2E for `lite`."""

import importlib.util
import warnings
from pathlib import Path

import numpy as np

from hearbuild.audio.io import Samples
from hearbuild.models import Embedding, unit_length
from hearbuild.models.runtime import fetch_weights, require_packages

ECAPA_HUB_NAME = "speechbrain/spkrec-ecapa-voxceleb"
_ECAPA_FILES = (
    "hyperparams.yaml",
    "embedding_model.ckpt",
    "mean_var_norm_emb.ckpt",
    "classifier.ckpt",
    "label_encoder.txt",
)
_ECAPA_MIN_SAMPLES = 640  # five frames; with fewer, its widest convolution raises
_GE2E_DIMENSIONS = 256
_GE2E_MIN_SAMPLES = 4000


def ecapa_files(source: str | None) -> list[Path]:
    """Finds or downloads ECAPA's files, from a folder or hub name. None takes the default."""
    require_packages("full", "torch", "speechbrain")
    return fetch_weights(source or ECAPA_HUB_NAME, _ECAPA_FILES, "models.verifier_weights")


class EcapaVerifier:
    """The `Verifier` of `full`, from the files of `ecapa_files`."""

    def __init__(self, files: list[Path], device: str) -> None:
        from speechbrain.inference.speaker import EncoderClassifier
        from speechbrain.utils.fetching import LocalStrategy

        folder = str(files[0].parent)
        self._model = EncoderClassifier.from_hparams(
            source=folder,
            # The published file names the hub here, and SpeechBrain would go there.
            overrides={"pretrained_path": folder},
            overrides_must_match=False,
            local_strategy=LocalStrategy.NO_LINK,
            run_opts={"device": device},
        )

    def embed(self, samples: Samples) -> Embedding:
        if _can_be_heard(samples, _ECAPA_MIN_SAMPLES):
            return self._encode(samples)
        # Only the weights know how long a vector is.
        return np.zeros_like(self._encode(np.zeros(_ECAPA_MIN_SAMPLES, dtype=np.float32)))

    def _encode(self, samples: Samples) -> Embedding:
        import torch

        # One at a time: padding a batch moves the embeddings.
        with torch.no_grad():
            vector = self._model.encode_batch(torch.from_numpy(samples)[None])
        return unit_length(vector.flatten().float().cpu().numpy())


def ge2e_files(source: str | None) -> list[Path]:
    """Finds GE2E's weights in a folder or on the hub, or for None inside Resemblyzer."""
    require_packages("lite", "torch", "resemblyzer", "pkg_resources")
    if source is None:
        package = importlib.util.find_spec("resemblyzer")
        assert package is not None and package.origin is not None
        source = str(Path(package.origin).parent)
    return fetch_weights(source, ["pretrained.pt"], "models.verifier_weights")


class Ge2eVerifier:
    """The `Verifier` of `lite`, from the file of `ge2e_files`."""

    def __init__(self, files: list[Path], device: str) -> None:
        with warnings.catch_warnings(action="ignore"):  # it imports deprecated modules
            from resemblyzer import VoiceEncoder, preprocess_wav

        self._keep_speech = preprocess_wav
        self._encoder = VoiceEncoder(device, verbose=False, weights_fpath=files[0])

    def embed(self, samples: Samples) -> Embedding:
        if _can_be_heard(samples, _GE2E_MIN_SAMPLES):
            speech = self._keep_speech(samples).astype(np.float32)
            if len(speech) >= _GE2E_MIN_SAMPLES:
                return unit_length(self._encoder.embed_utterance(speech))
        return np.zeros(_GE2E_DIMENSIONS, dtype=np.float32)


def _can_be_heard(samples: Samples, least: int) -> bool:
    """Whether there is enough sound to embed. A take can be any length, and may be silent."""
    return len(samples) >= least and bool(samples.any())
