"""SpeechBrain's ECAPA-TDNN speaker encoder: the `full` verifier."""

from pathlib import Path

from hearbuild.audio.io import Samples
from hearbuild.models.protocols import Embedding, unit_length
from hearbuild.models.weights import fetch_weights, require_packages

ECAPA_HUB_NAME = "speechbrain/spkrec-ecapa-voxceleb"
_FILES = (
    "hyperparams.yaml",
    "embedding_model.ckpt",
    "mean_var_norm_emb.ckpt",
    "classifier.ckpt",
    "label_encoder.txt",
)


def ecapa_files(source: str | None) -> list[Path]:
    require_packages("full", "torch", "speechbrain")
    return fetch_weights(source or ECAPA_HUB_NAME, _FILES, "models.verifier_weights")


class EcapaVerifier:
    """A `Verifier` from the files of `ecapa_files`."""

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
        import torch

        # One at a time: padding a batch moves the embeddings.
        with torch.no_grad():
            vector = self._model.encode_batch(torch.from_numpy(samples)[None])
        return unit_length(vector.flatten().float().cpu().numpy() * float(samples.any()))
