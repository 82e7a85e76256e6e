"""The word gate's quick back end, which does not encode the padding of every take anew.

Whisper pads a take to 30 s, and most of its encoder's work is on that silence. Cutting it off
changes the transcript, since speech attends to it. But the padding's own states hardly depend
on the speech, so they are worked out once, and each take attends to those.
"""

from pathlib import Path
from typing import Any

import numpy as np

from hearbuild.audio.announcements import announcement
from hearbuild.audio.io import RATE, Samples
from hearbuild.models.asr.checkpoint import embedded, load_whisper
from hearbuild.models.asr.faster_whisper import FasterWhisper

_SAMPLES_A_STATE = RATE // 50
_OWN_PADDING = 30  # states after a take that are encoded with it, as they depend on it most
# The padding after a little speech is nearer to a take's than pure silence is.
_PRIMER_SAMPLES = 3 * RATE // 2
_PRIMER_GAIN = np.float32(0.2)  # between the levels of read speech and of meetings
_FEWEST_STATES = _PRIMER_SAMPLES // _SAMPLES_A_STATE + _OWN_PADDING  # no take attends to the primer

_KeysAndValues = list[tuple[Any, Any]]


class QuickWhisper(FasterWhisper):
    """Encodes with torch in full precision, and decodes with faster-whisper in int8.

    `files` are the checkpoint's, and `folder` holds its conversion.
    """

    def __init__(
        self, files: list[Path], folder: Path, device: str, threads: int, batch: int | None = None
    ) -> None:
        self._encoder = load_whisper(files, "cpu").encoder.to(device)
        super().__init__(folder, device, threads, True, batch)
        self._device, self._window = device, len(self._encoder.positional_embedding)
        primer = announcement("reference")[:_PRIMER_SAMPLES] * _PRIMER_GAIN
        self._padding, self._padding_by_layer = self._run(primer, self._window, [])

    def _encode_take(self, take: Samples) -> Any:
        own = max(len(take) // _SAMPLES_A_STATE + _OWN_PADDING, _FEWEST_STATES)
        states, _ = self._run(take, min(own, self._window), self._padding_by_layer)
        return np.concatenate([states, self._padding[:, own:]], axis=1)

    def _run(self, take: Samples, count: int, rest: _KeysAndValues) -> tuple[Any, _KeysAndValues]:
        """The first `count` states, which also attend to `rest` from there on."""
        import torch
        from torch.nn.functional import scaled_dot_product_attention

        # A little longer, so that the convolutions do not meet the edge.
        mel = self._mel(take, min(count + 2, self._window) * _SAMPLES_A_STATE).to(self._device)
        by_layer = []
        with torch.no_grad():
            states = embedded(self._encoder, mel)[:, :count]
            for layer, block in enumerate(self._encoder.blocks):
                attention, normed = block.attn, block.attn_ln(states)
                query, key, value = (
                    project(normed).unflatten(2, (attention.n_head, -1)).transpose(1, 2)
                    for project in (attention.query, attention.key, attention.value)
                )
                by_layer.append((key, value))
                if rest:
                    key, value = (
                        torch.cat([own, padding[:, :, count:]], dim=2)
                        for own, padding in zip((key, value), rest[layer], strict=True)
                    )
                attended = scaled_dot_product_attention(query, key, value)
                states = states + attention.out(attended.transpose(1, 2).flatten(2))
                states = states + block.mlp(block.mlp_ln(states))
            return self._encoder.ln_post(states).cpu().numpy(), by_layer
