"""How often a build's word gate disagrees with openai-whisper on the whole 30 s window.

    python benchmarks/word_gate.py DIR

DIR is the work folder of a build. Each take that its Whisper heard is judged again, on every core,
and nothing in DIR changes.
"""

import multiprocessing
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

from hearbuild import load_settings
from hearbuild.cache import Cache
from hearbuild.gates.gate import FittedTake, GateContext, Thresholds
from hearbuild.gates.words import WORD_GATE
from hearbuild.models.registry import GateModels, find_transcriber, on_demand
from hearbuild.parallel import usable_cores
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.synthesis.splice import FITTED_STAGE, within_slot
from hearbuild.synthesis.take_log import read_log


def judge_again(work, weights, thresholds, line):
    take = within_slot(Cache(work.cache).read_audio(FITTED_STAGE, line.fitted_key))
    with tempfile.TemporaryDirectory() as scratch:
        models = GateModels(None, on_demand(weights, "cpu", 1))
        context = GateContext(models, thresholds, Cache(Path(scratch)))
        return WORD_GATE.run([FittedTake(take, line.text)], context)[0]


def main(folder):
    work = WorkFolder(Path(folder))
    settings = load_settings(work.settings, ["models.whisper_backend=openai-whisper"])
    heard = (line for line in read_log(work.takes) if line.scores.wer is not None)
    lines = list({line.fitted_key: line for line in heard}.values())
    again = partial(judge_again, work, find_transcriber(settings.models), Thresholds.of(settings))
    counts = Counter()
    with multiprocessing.get_context("spawn").Pool(usable_cores()) as pool:
        for line, exact in zip(lines, pool.imap(again, lines), strict=True):
            counts[line.reason is None, exact.reason is None] += 1
            if (line.reason is None) != (exact.reason is None):
                print(line.text)
                for name, verdict in (("the build", line), ("openai-whisper", exact)):
                    print(f"  {name}, {verdict.reason or 'passed'}: {verdict.scores.heard_text}")
    print(f"\nOf {len(lines)} takes, both passed {counts[True, True]}", end="")
    print(f" and both rejected {counts[False, False]}.")
    print(
        f"Only the build passed {counts[True, False]}; only openai-whisper {counts[False, True]}."
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
