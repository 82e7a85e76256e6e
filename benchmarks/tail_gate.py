"""How much short babble the word gate catches, and how much clean speech its tail check rejects.

    python benchmarks/tail_gate.py --corpus voxmm=READERS [--real N] [--cache DIR] WORK_FOLDER...

Each take that passed in a work folder is judged as it is, and with 0.15 to 0.45 s of the corpus's
speech after it. So are N of the corpus's own utterances. Whisper small gives the word times.
"""

import argparse
import random
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from hearbuild import load_settings, word_error_rate
from hearbuild.audio.io import RATE, read_span
from hearbuild.audio.measures import FRAME, active_frames, frame_decibels, speech_level
from hearbuild.cache import Cache
from hearbuild.corpora import read_corpora
from hearbuild.gates.gate import FittedTake, GateContext, Thresholds
from hearbuild.gates.words import tail_seconds, transcribe
from hearbuild.languages import ENGLISH
from hearbuild.models.registry import GateModels, find_transcriber, on_demand
from hearbuild.storage.files import read_jsonl
from hearbuild.synthesis.splice import FITTED_STAGE, room_tone, within_slot

PAUSES = (0, 0, 0.05, 0.1, 0.2, 0.35)


def passed_takes(folders):
    takes = {}
    for folder in folders:
        for line in read_jsonl(folder / "takes.jsonl"):
            if line["reason"] is None:
                audio = Cache(folder / "cache").read_audio(FITTED_STAGE, line["fitted_key"])
                audio = within_slot(audio) if "swap_id" in line else audio
                takes[line["fitted_key"]] = FittedTake(audio, line["text"])
    return list(takes.values())


def clean_utterances(settings):
    return [
        FittedTake(read_span(recording.audio, one.span), one.spoken or one.text)
        for recording in read_corpora(settings, need_audio=True).recordings
        for one in recording.utterances
        if 1.5 < one.span.seconds < 7 and len(one.text.split()) >= 5 and not one.marks
        if sum(other.span.meets(one.span) for other in recording.utterances) == 1
    ]


def fragment(utterances, rng):
    length = int(rng.uniform(0.15, 0.45) * RATE)
    while True:
        speech = rng.choice(utterances).samples
        start = rng.randrange(len(speech) - length)
        if active_frames(speech, 20)[start // FRAME : (start + length) // FRAME].mean() > 0.85:
            ramp = np.minimum(1, np.arange(length, dtype=np.float32) / FRAME)
            return speech[start : start + length] * ramp * ramp[::-1]


def with_babble(take, utterances, rng):
    """Up to 9 dB below the take's level, from where its own sound ends or after a pause."""
    levels = frame_decibels(take.samples)
    floor, loud = np.percentile(levels, [5, 95])
    end = (np.flatnonzero(levels > max(loud - 30, min(floor + 6, loud - 10)))[-1] + 1) * FRAME
    babble = fragment(utterances, rng)
    babble *= rng.uniform(0.35, 1) * speech_level(take.samples) / speech_level(babble)
    tail = np.pad(babble, (int(rng.choice(PAUSES) * RATE), 0))
    tail += room_tone(take.samples, len(tail), 0)
    return take._replace(samples=np.concatenate([take.samples[:end], tail]))


def measure(name, takes, context, is_babbled=False):
    limit, counts = context.thresholds.max_tail_seconds, Counter()
    for take, heard in zip(takes, transcribe(takes, context), strict=True):
        if word_error_rate(take.text, heard.text) == 0:
            ends = (*heard.word_ends[:-1], len(take.samples) / RATE)
            counts["heard"] += 1
            for key, times in (("as timed", heard), ("stretched", heard._replace(word_ends=ends))):
                counts[key] += tail_seconds(take.samples, take.text, times, ENGLISH) > limit
    print(f"{name}: {counts['heard']} of {len(takes)} have no word error;", end=" ")
    print(f"the tail check rejects {counts['as timed']}.", flush=True)
    if is_babbled:
        print(f"  With the last word's end moved over the babble: {counts['stretched']}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="*")
    parser.add_argument("--corpus", action="append", required=True)
    parser.add_argument("--real", type=int, default=50)
    parser.add_argument("--cache", type=Path, help="keeps the transcripts for the next run")
    given = parser.parse_args()
    corpora = [f"corpora.{corpus}" for corpus in given.corpus]
    settings = load_settings(assignments=["models=lite", "split=all", *corpora])
    models = GateModels(None, on_demand(find_transcriber(settings.models), "cpu", 1))
    utterances = clean_utterances(settings)
    real = random.Random(0).sample(utterances, min(given.real, len(utterances)))
    with tempfile.TemporaryDirectory() as scratch:
        context = GateContext(models, Thresholds.of(settings), Cache(given.cache or Path(scratch)))
        for name, takes in (("Takes", passed_takes(given.folders)), ("Real speech", real)):
            rng = random.Random(name)
            measure(name, takes, context)
            babbled = [with_babble(take, utterances, rng) for take in takes]
            measure(f"{name} with babble", babbled, context, is_babbled=True)


if __name__ == "__main__":
    main()
