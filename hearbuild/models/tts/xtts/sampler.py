"""XTTS's GPT on a batch of different texts and voices. `gpt.generate` takes one of each.

The GPT has no positions of its own: they are added to its inputs. So a short prefix can be padded
in the middle, and every take writes its next code's keys and values to the same column.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import gelu, scaled_dot_product_attention
from torch.nn.utils.rnn import pad_sequence

# Not cuDNN's, which builds a plan for each new length, and so at every step.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
_ALIGNMENT = 16  # CUDA's attention would copy a mask whose rows are not aligned.
_PREFIX_ID = 1  # The library stands this code in for the prefix, so it counts as a repeat.


class CodeRequest(NamedTuple):
    """What decides a take's codes."""

    tokens: list[int]
    style: NDArray[np.float32]  # the voice's conditioning latents
    seed: int
    max_codes: int

    @property
    def length(self) -> int:
        return len(self.style) + len(self.tokens) + 2  # with the text's start and stop


class Drawn(NamedTuple):
    """A take before the vocoder."""

    codes: list[int]  # The last is the stop code, unless the take was cut off.
    latents: Any  # the state that each code was drawn from; the library runs the GPT again for it


class Sampler:
    """Casts the `gpt`'s large matrices to `dtype`. Norms and running sums keep full precision.

    A take has a random stream of its own, and reads it as `gpt.generate` reads the global one on a
    CPU. So its companions change nothing but the rounding of its sums.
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
    """Those that `generate` makes of these values, in its order."""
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
        self._run(pad_sequence(list(map(self._prefix, prompts)), batch_first=True), 0)

    def advance(self) -> Any:
        """Read each take's last code, and give the latents from which the next is drawn."""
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
        """The takes of these rows. The last rows fill the gaps, so that the others stay put."""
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
