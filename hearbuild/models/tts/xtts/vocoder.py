"""XTTS's HiFi-GAN on a batch of takes, each at the speed that gives it its length."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import interpolate, pad

from hearbuild.audio.io import RATE, Samples, resample
from hearbuild.audio.loudness import trim_silence

SLOWEST, FASTEST = 0.7, 1.4

_GUESSED_SILENCE = 0.25  # seconds at a take's ends; a wrong guess costs a second pass, no more
_CLOSE_ENOUGH = 0.03  # less than what the fit leaves unstretched
_SHORTEST_AIM = 0.1  # seconds
_FRAME_STEP = 32  # cuDNN plans anew for each shape, so there should be few.


class Latents(NamedTuple):
    """What the vocoder makes a take from."""

    latents: Any  # one for each code
    embedding: NDArray[np.float32]  # of the speaker
    seconds: float  # to aim at, without the silence at the ends


class Vocoder:
    """`decoder` is the model's `HifiDecoder`. A take sounds as it would alone."""

    def __init__(self, decoder: Any) -> None:
        self._decoder = decoder
        self.seconds_a_code: float = decoder.ar_mel_length_compression / decoder.input_sample_rate

    def vocode(self, speeches: Sequence[Latents], batch_size: int) -> list[Samples]:
        """Only audio shows how much of a take is silence, so one that misses is made again."""
        speeds = [
            _speed(len(speech.latents) * self.seconds_a_code - _GUESSED_SILENCE, speech)
            for speech in speeches
        ]
        takes = self.at_speeds(speeches, speeds, batch_size)
        better = {}
        for n, (speech, speed, take) in enumerate(zip(speeches, speeds, takes, strict=True)):
            sounding = len(trim_silence(take)) / RATE
            wanted = _speed(sounding * speed, speech)
            if sounding and abs(wanted / speed - 1) > _CLOSE_ENOUGH:
                better[n] = wanted
        again = self.at_speeds([speeches[n] for n in better], list(better.values()), batch_size)
        for n, take in zip(better, again, strict=True):
            takes[n] = take
        return takes

    def at_speeds(
        self, speeches: Sequence[Latents], speeds: Sequence[float], batch_size: int
    ) -> list[Samples]:
        by_length = sorted(range(len(speeches)), key=lambda n: len(speeches[n].latents) / speeds[n])
        takes: dict[int, Samples] = {}
        for start in range(0, len(by_length), batch_size):
            batch = by_length[start : start + batch_size]
            with torch.inference_mode():
                frames = [self._frames(speeches[n].latents, speeds[n]) for n in batch]
                waves = self._waves(frames, [speeches[n].embedding for n in batch])
            takes.update(zip(batch, waves, strict=True))
        return [takes[n] for n in range(len(speeches))]

    def _frames(self, latents: Any, speed: float) -> Any:
        """Stretched for the speed, and then twice as `HifiDecoder` does, before any padding."""
        decoder, frames = self._decoder, latents.T[None]
        for factor in (
            1 / speed,
            decoder.ar_mel_length_compression / decoder.output_hop_length,
            decoder.output_sample_rate / decoder.input_sample_rate,
        ):
            frames = interpolate(frames, scale_factor=factor, mode="linear")
        return frames

    def _waves(self, frames: list[Any], embeddings: list[NDArray[np.float32]]) -> list[Samples]:
        generator, lengths = self._decoder.waveform_decoder, [own.shape[-1] for own in frames]
        width = max(lengths) + -max(lengths) % _FRAME_STEP
        padded = torch.cat([pad(own, (0, width - own.shape[-1])) for own in frames])
        speakers = torch.tensor(np.concatenate(embeddings), device=padded.device)
        with _silent_padding(generator, torch.tensor(lengths, device=padded.device), width):
            waves = generator(padded, g=speakers)[:, 0].cpu().numpy()
        hop, rate = waves.shape[-1] // width, self._decoder.output_sample_rate
        return [resample(wave[: n * hop], rate) for wave, n in zip(waves, lengths, strict=True)]


def _speed(natural_seconds: float, speech: Latents) -> float:
    return float(np.clip(natural_seconds / max(speech.seconds, _SHORTEST_AIM), SLOWEST, FASTEST))


@contextmanager
def _silent_padding(generator: Any, lengths: Any, width: int) -> Iterator[None]:
    """Each convolution finds zeros past a take's end, as it would if the take were alone."""

    @cache
    def padding(size: int) -> Any:
        return torch.arange(size, device=lengths.device) >= lengths[:, None, None] * (size // width)

    def silence(_: Any, inputs: tuple[Any]) -> Any:
        return inputs[0].masked_fill(padding(inputs[0].shape[-1]), 0)

    with ExitStack() as hooks:
        for layer in generator.modules():
            # The speaker goes through convolutions that are one wide, and has no padding.
            if getattr(layer, "kernel_size", (1,)) != (1,):
                hooks.enter_context(layer.register_forward_pre_hook(silence))
        yield
