"""Running XTTS on a batch of different texts and voices, each aimed at its own length.

The library's `Xtts.inference` can do neither, so its steps are here: `Sampler` draws audio codes
from the GPT, and `Vocoder` turns them into sound. `XttsEngine` joins the two.
"""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import gelu, interpolate, pad, scaled_dot_product_attention
from torch.nn.utils.rnn import pad_sequence
from TTS.tts.configs.xtts_config import XttsConfig
from TTS.tts.models.xtts import Xtts, _legacy_safe_globals

from hearbuild.audio.clean_speech import MIN_STRETCH
from hearbuild.audio.io import RATE, Samples, resample
from hearbuild.audio.measures import trim_silence
from hearbuild.models import BatchEngine, EngineFailedError, Line, Voice
from hearbuild.models.runtime import ShrinkingBatches, free_memory
from hearbuild.models.tts import XTTS_REFERENCE_SECONDS

_REFERENCE_RATE = 22_050
_CPU_BATCH, _GPU_BATCH = 16, 128  # takes at once, if memory allows
_MEMORY_SHARE = 0.5  # of what is free, for the keys and values; the rest is for work and the gates
# The vocoder needs up to this many times the sampler's memory for a take.
_VOCODER_MEMORY = 4
_GPU_VOCODER_BATCH = 16
_SPARE_SECONDS = 2.0  # for silence at a take's ends, and in its slot

# Not cuDNN's, which builds a plan for each new length, and so at every step.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
_ALIGNMENT = 16  # CUDA's attention would copy a mask whose rows are not aligned.
_PREFIX_ID = 1  # The library stands this code in for the prefix, so it counts as a repeat.

SLOWEST, FASTEST = 0.7, 1.4  # the speeds at which the vocoder may speak

_GUESSED_SILENCE = 0.25  # seconds at a take's ends; a wrong guess costs a second pass, no more
_CLOSE_ENOUGH = 0.03  # less than what the fit leaves unstretched
_SHORTEST_AIM = 0.1  # seconds
_FRAME_STEP = 32  # cuDNN plans anew for each shape, so there should be few.


class CodeRequest(NamedTuple):
    """What decides a take's codes."""

    tokens: list[int]
    style: NDArray[np.float32]  # the voice's conditioning latents
    seed: int
    max_codes: int

    @property
    def length(self) -> int:
        """The columns that its prefix takes up."""
        return len(self.style) + len(self.tokens) + 2  # with the text's start and stop


class Drawn(NamedTuple):
    """A take before the vocoder."""

    codes: list[int]  # The last is the stop code, unless the take was cut off.
    latents: Any  # the state that each code was drawn from; the library runs the GPT again for it


class Latents(NamedTuple):
    """What the vocoder makes a take from."""

    latents: Any  # one for each code
    embedding: NDArray[np.float32]  # of the speaker
    seconds: float  # to aim at, without the silence at the ends


def load_xtts(files: Sequence[Path]) -> Any:
    """Loads the library's model on the CPU, from the files that `XTTS_FILES` names."""
    config_file, checkpoint, vocabulary = files
    config = XttsConfig()
    config.load_json(str(config_file))
    model = Xtts(config)
    model._load_checkpoint = _read_checkpoint
    model.load_checkpoint(config, checkpoint_path=checkpoint, vocab_path=str(vocabulary), eval=True)
    return model


def _read_checkpoint(path: Path) -> Any:
    """Reads the weights. Coqui's reader rewrites an old file in place, while others read it."""
    with _legacy_safe_globals():
        return torch.load(path, map_location="cpu", weights_only=True)["model"]


class XttsEngine(ShrinkingBatches, BatchEngine):
    """The `xtts` engine, which takes over the `model` of `load_xtts`.

    With `half`, its GPT multiplies in half precision.
    """

    def __init__(self, model: Any, device: str, half: bool, language: str = "en") -> None:
        self._language = language
        self.batch_size = _CPU_BATCH if device == "cpu" else _GPU_BATCH
        self.sampler = Sampler(model.gpt, model.config, torch.float16 if half else torch.float32)
        self.vocoder = Vocoder(model.hifigan_decoder)
        self._model, self._device = model.to(device), device

    def prepare(self, reference: Samples) -> Voice:
        peak = max(float(np.abs(reference).max()), 1e-6)
        # Meeting audio is far quieter than what XTTS was trained on.
        audio = torch.from_numpy(resample(reference * (0.75 / peak), RATE, _REFERENCE_RATE))[None]
        latents = self._model.get_gpt_cond_latents(
            audio,
            _REFERENCE_RATE,
            length=XTTS_REFERENCE_SECONDS,
            chunk_length=self._model.config.gpt_cond_chunk_len,
        )
        embedding = self._model.get_speaker_embedding(audio, _REFERENCE_RATE)
        return {"latents": latents.cpu().numpy(), "embedding": embedding.cpu().numpy()}

    def speak_batch(
        self, lines: Sequence[Line], voices: Sequence[Voice]
    ) -> list[Samples | EngineFailedError]:
        """Speaks as many of the first lines as memory holds."""
        asked: list[tuple[CodeRequest, Line, Voice]] = []
        for line, voice in list(zip(lines, voices, strict=True))[: self.batch_size]:
            prompt = self.prompt(line, voice)
            if len(prompt.tokens) >= self._model.args.gpt_max_text_tokens:
                break
            asked.append((prompt, line, voice))
        if not asked:  # The first text is more than XTTS can read.
            return [np.zeros(0, dtype=np.float32) for _ in lines[:1]]
        room = _MEMORY_SHARE * free_memory(self._device)
        fitting = self.sampler.count_within([prompt for prompt, _, _ in asked], room)
        return self.run_first_batch(self._speak_together, asked[: max(1, fitting)])

    def prompt(self, line: Line, voice: Voice) -> CodeRequest:
        """What the sampler needs to draw this line in this voice."""
        # XTTS babbles on quotation marks.
        text = re.sub(r'["“”«»「」『』]', "", line.text).strip().lower()
        # A take that runs on from here cannot be made to fit, and would hold up its batch.
        longest = line.seconds * FASTEST / MIN_STRETCH + _SPARE_SECONDS
        codes = math.ceil(longest / self.vocoder.seconds_a_code)
        return CodeRequest(
            tokens=self._model.tokenizer.encode(text, lang=self._language),
            style=voice["latents"][0],
            seed=line.seed,
            max_codes=min(codes, self._model.gpt.max_gen_mel_tokens),
        )

    def _speak_together(
        self, asked: Sequence[tuple[CodeRequest, Line, Voice]]
    ) -> list[Samples | EngineFailedError]:
        drawn = self.sampler.sample([prompt for prompt, _, _ in asked])
        speeches = [
            Latents(take.latents, voice["embedding"], line.seconds)
            for take, (_, line, voice) in zip(drawn, asked, strict=True)
        ]
        # On a CPU one take already keeps the vocoder's convolutions busy.
        most = 1 if self._device == "cpu" else _GPU_VOCODER_BATCH
        takes = self.vocoder.vocode(speeches, min(most, math.ceil(len(asked) / _VOCODER_MEMORY)))
        return [take if np.isfinite(take).all() else self._overflow() for take in takes]

    def _overflow(self) -> EngineFailedError:
        is_half = self.sampler.dtype == torch.float16
        remedy = "Set models.engine=xtts-fp32" if is_half else "Check its weights"
        return EngineFailedError(f"XTTS gave samples that are not numbers. {remedy}.")


# From text to audio codes.


class Sampler:
    """XTTS's GPT on a batch of texts and voices, where `gpt.generate` takes one of each.

    The GPT has no positions of its own: they are added to its inputs. So a short prefix can be
    padded in the middle, and every take writes its next code's keys and values to the same column.

    A take has a random stream of its own, and reads it as `gpt.generate` reads the global one on a
    CPU. So its companions change nothing but the rounding of its sums.

    The `gpt`'s large matrices are cast to `dtype`. Norms and running sums keep full precision.
    """

    def __init__(self, gpt: Any, config: Any, dtype: Any) -> None:
        self._gpt, self._config, self.dtype = gpt, config, dtype
        for block in gpt.gpt.h:
            block.attn.to(dtype)
            block.mlp.to(dtype)

    def count_within(self, prompts: Sequence[CodeRequest], memory: float) -> int:
        """How many of the first prompts have room for their keys and values in so many bytes."""
        column = 2 * self._gpt.layers * self._gpt.model_dim * self.dtype.itemsize
        counts = range(1, len(prompts) + 1)
        return sum(count * _columns(prompts[:count]) * column <= memory for count in counts)

    def sample(self, prompts: Sequence[CodeRequest]) -> list[Drawn]:
        """Draws each prompt's codes, up to its stop code or its `max_codes`."""
        with torch.inference_mode(), sdpa_kernel(_ATTENTION):
            return self._sample(prompts)

    def _sample(self, prompts: Sequence[CodeRequest]) -> list[Drawn]:
        gpt, rules = self._gpt, _sampling_rules(self._config)
        streams = [torch.Generator().manual_seed(prompt.seed) for prompt in prompts]
        batch = _OpenTakes(gpt, prompts, self.dtype)
        drawn: dict[int, Drawn] = {}
        while batch.takes:
            chances = rules(batch.history, gpt.mel_head(batch.advance())).softmax(dim=-1)
            # The code with the most chance for its exponential noise is a fair draw.
            noise = torch.empty(chances.shape)
            for row, take in zip(noise, batch.takes, strict=True):
                row.exponential_(generator=streams[take])
            codes = (chances / noise.to(chances.device)).argmax(dim=-1)
            batch.append(codes)
            ended = [
                row
                for row, (take, code) in enumerate(zip(batch.takes, codes.tolist(), strict=True))
                if code == gpt.stop_audio_token or batch.steps >= prompts[take].max_codes
            ]
            if ended:
                drawn |= batch.remove(ended)
        return [drawn[take] for take in range(len(prompts))]


def _sampling_rules(config: Any) -> Any:
    """The logits processors that `generate` makes of this configuration, in its order."""
    rules = [
        transformers.RepetitionPenaltyLogitsProcessor(float(config.repetition_penalty)),
        transformers.TemperatureLogitsWarper(float(config.temperature)),
    ]
    if config.top_k:
        rules.append(transformers.TopKLogitsWarper(config.top_k))
    if config.top_p < 1:
        rules.append(transformers.TopPLogitsWarper(config.top_p))
    return transformers.LogitsProcessorList(rules)


def _columns(prompts: Sequence[CodeRequest]) -> int:
    needed = max(prompt.length for prompt in prompts) + max(prompt.max_codes for prompt in prompts)
    return needed + -needed % _ALIGNMENT


class _OpenTakes:
    """The takes that have not ended. Each tensor has a row for each, in the order of `takes`."""

    def __init__(self, gpt: Any, prompts: Sequence[CodeRequest], dtype: Any) -> None:
        self._gpt, self._dtype = gpt, dtype
        self._device = device = gpt.mel_head.weight.device
        self.takes, self.steps = list(range(len(prompts))), 0
        self.history = torch.tensor(
            [[_PREFIX_ID, gpt.start_audio_token]] * len(prompts), device=device
        )
        rows, columns = len(prompts), _columns(prompts)
        longest = max(prompt.max_codes for prompt in prompts)
        self._latents = torch.empty((rows, longest, gpt.model_dim), device=device)
        shape = (rows, 2, gpt.heads, columns, gpt.model_dim // gpt.heads)
        self._keys_and_values = [torch.empty(shape, dtype=dtype, device=device) for _ in gpt.gpt.h]

        self._width = max(prompt.length for prompt in prompts)
        mask = torch.zeros((rows, 1, 1, columns), dtype=dtype)
        for own, prompt in zip(mask, prompts, strict=True):
            own[..., prompt.length : self._width] = -torch.inf
        self._mask = mask.to(device)
        self._run(pad_sequence(list(map(self._prefix, prompts)), batch_first=True), start=0)

    def advance(self) -> Any:
        """Reads each take's last code, and gives the latents from which the next is drawn."""
        gpt = self._gpt
        inputs = gpt.mel_embedding(self.history[:, -1:])
        inputs = inputs + gpt.mel_pos_embedding.emb.weight[self.steps]
        latents = gpt.final_norm(gpt.gpt.ln_f(self._run(inputs, self._width + self.steps)[:, 0]))
        self._latents[:, self.steps] = latents
        return latents

    def append(self, codes: Any) -> None:
        self.history = torch.cat([self.history, codes[:, None]], dim=1)
        self.steps += 1

    def remove(self, ended: list[int]) -> dict[int, Drawn]:
        """Takes out and gives the takes of these rows. The last rows fill the gaps."""
        codes = self.history[ended, -self.steps :].tolist()
        drawn = {
            self.takes[row]: Drawn(own, self._latents[row, : self.steps].clone())
            for row, own in zip(ended, codes, strict=True)
        }
        left = len(self.takes) - len(ended)
        gaps = [row for row in ended if row < left]
        last = [row for row in range(left, len(self.takes)) if row not in ended]
        for gap, row in zip(gaps, last, strict=True):
            self.takes[gap] = self.takes[row]
        del self.takes[left:]
        to, source = torch.tensor([gaps, last], dtype=torch.long, device=self._device)

        def closed_up(rows: Any) -> Any:
            rows[to] = rows[source]
            return rows[:left]

        self.history, self._latents = closed_up(self.history), closed_up(self._latents)
        self._mask = closed_up(self._mask)
        self._keys_and_values = list(map(closed_up, self._keys_and_values))
        return drawn

    def _prefix(self, prompt: CodeRequest) -> Any:
        gpt = self._gpt
        tokens = [gpt.start_text_token, *prompt.tokens, gpt.stop_text_token]
        text = gpt.text_embedding(torch.tensor(tokens, device=self._device))
        text = text + gpt.text_pos_embedding.emb.weight[: len(tokens)]
        return torch.cat([torch.tensor(prompt.style, device=self._device), text])

    def _run(self, states: Any, start: int) -> Any:
        """GPT-2's blocks, on the prefixes at column 0 or on one code each at a later one."""
        end = start + states.shape[1]
        # A prefix looks only back, and so never at its padding.
        sees = {"attn_mask": self._mask[..., :end]} if start else {"is_causal": True}
        for block, stored in zip(self._gpt.gpt.h, self._keys_and_values, strict=True):
            projected = block.attn.c_attn(block.ln_1(states).to(self._dtype))
            by_head = projected.unflatten(2, (3, self._gpt.heads, -1)).permute(0, 2, 3, 1, 4)
            stored[:, :, :, start:end] = by_head[:, 1:]
            keys, values = stored[:, :, :, :end].unbind(dim=1)
            attended = scaled_dot_product_attention(by_head[:, 0], keys, values, **sees)
            states = states + block.attn.c_proj(attended.transpose(1, 2).flatten(2).contiguous())
            widened = block.mlp.c_fc(block.ln_2(states).to(self._dtype))
            states = states + block.mlp.c_proj(gelu(widened, approximate="tanh"))
        return states


# From audio codes to sound.


class Vocoder:
    """XTTS's HiFi-GAN on a batch of takes, each at the speed that gives it its length.

    `decoder` is the model's `HifiDecoder`. A take sounds as it would alone.
    """

    def __init__(self, decoder: Any) -> None:
        self._decoder = decoder
        self.seconds_a_code: float = decoder.ar_mel_length_compression / decoder.input_sample_rate

    def vocode(self, speeches: Sequence[Latents], batch_size: int) -> list[Samples]:
        """Each take's audio, about as long as it aims to be.

        Only audio shows how much of a take is silence, so one that misses its length is made again.
        """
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
        """Each take's audio at the given speed. Takes of like length share a batch."""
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
        """The latents stretched for the speed, and then twice as `HifiDecoder` does, unpadded."""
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
