"""XTTS's batched sampling against `gpt.generate` one take at a time, on one CPU thread.

    python benchmarks/xtts_batch.py

The model has XTTS-v2's size and random weights, and every take has the same number of codes.
It also checks that, decoding greedily, a mixed batch gives each line the library's codes.
"""

import argparse
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import torch

from hearbuild.models import Line
from hearbuild.models.tts.xtts import XTTS_FILES
from hearbuild.models.tts.xtts_batches import XttsEngine, load_xtts

sys.path.insert(0, str(Path(__file__).parents[1]))
from standins.checkpoints import write_xtts
from standins.xtts_library import library_codes, references

TARGET = 3
CODES = 65  # three seconds
# The random model reads letters, so these have as many tokens as sentences of three seconds.
TEXTS = (
    "who has the remote?",
    "put the green folder back.",
    "i thought that we had agreed on it.",
    "the battery is the costly part of the design.",
)


def fixed_length_xtts(folder):
    """The library's model, with each take fixed at `CODES` codes or at the small model's limit."""
    model = load_xtts([folder / name for name in XTTS_FILES])
    model.gpt.max_gen_mel_tokens = min(CODES, model.gpt.max_gen_mel_tokens)
    return model


def mixed_lines(engine, count, seconds=3.0):
    """Lines and their voices. Any eight in a row hold each text in each of two voices."""
    voices = [voice for voice in map(engine.prepare, references(2)) for _ in TEXTS]
    lines = [
        Line(text, seconds * (0.8 + 0.04 * (n % 11)), seed=n, attempt=0)
        for n, text in enumerate(islice(cycle(TEXTS), count))
    ]
    return lines, list(islice(cycle(voices), count))


def timed(work):
    started = time.process_time()
    return work(), time.process_time() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--alone", type=int, default=4, choices=range(1, 9), help="takes to time")
    alone = parser.parse_args().alone
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        model = fixed_length_xtts(write_xtts(Path(scratch), full=True))
    engine = XttsEngine(model, "cpu", half=False)
    prompts = list(map(engine.prompt, *mixed_lines(engine, engine.batch_size)))
    engine.sampler.sample([prompts[0]._replace(max_codes=2)])  # touches every weight

    plain, plain_seconds = timed(lambda: [library_codes(model, own) for own in prompts[:alone]])
    drawn, seconds = timed(lambda: engine.sampler.sample(prompts))
    assert {len(codes) for codes in plain} == {len(take.codes) for take in drawn} == {CODES}
    slow, fast = alone / plain_seconds, len(prompts) / seconds
    print(f"Takes of {CODES} codes a CPU second:")
    print(f"  gpt.generate, one at a time  {slow:.3f}")
    print(f"  in a batch of {len(prompts):<14} {fast:.3f}")
    print(f"That is {fast / slow:.1f} times as many, against a target of {TARGET}.")
    same = sum(take.codes == codes for take, codes in zip(drawn, plain, strict=False))
    print(f"Sampled with the same seed, {same} of {alone} takes have the library's codes.")

    model.config.top_k, mixed = 1, prompts[: 2 * len(TEXTS)]
    greedy = [take.codes for take in engine.sampler.sample(mixed)]
    same = sum(
        codes == library_codes(model, prompt, greedy=True)
        for prompt, codes in zip(mixed, greedy, strict=True)
    )
    distinct = len(set(map(tuple, greedy)))
    print(f"Greedily, {same} of {len(mixed)} have them, and {distinct} are different sequences.")
    return int(fast < TARGET * slow or not same == distinct == len(mixed))


if __name__ == "__main__":
    sys.exit(main())
