"""What the check against the audio finds, and what it wrongly drops, with real `lite` models.

    python benchmarks/audio_check.py faults voxmm=READERS [--trials N] [--only FAULT...]
    python benchmarks/audio_check.py sound voxmm=READERS [KEY=VALUE...]

`faults` spoils seeded excerpts, each in another place and by another amount. `sound` checks a
corpus as it is, and times that against the length of its audio.
"""

import argparse
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from random import Random

from hearbuild import load_settings
from hearbuild.corpora import read_corpora
from hearbuild.corpora.check import check_recording
from hearbuild.models.registry import find_transcriber, find_verifier, load
from hearbuild.planning.clips import cut_clips
from hearbuild.timeline import Span

sys.path.insert(0, str(Path(__file__).parents[1]))

from standins.faults import FAULTS, Trial

EXCERPT_SECONDS = 180


def seconds_in(clips):
    return sum(clip.span.seconds for clip in clips)


def models_of(settings):
    return [load(find(settings.models), "cpu", 1) for find in (find_transcriber, find_verifier)]


def measure_sound(recordings, settings, models):
    totals = Counter()
    check_recording(min(recordings, key=lambda each: each.seconds), *models)  # imports
    for recording in recordings:
        started = time.process_time()
        check = check_recording(recording, *models)
        cpu = time.process_time() - started
        before, after = (
            seconds_in(cut_clips(each, settings.clips, Counter()))
            for each in (recording, check.applied_to(recording))
        )
        totals.update(before=before, after=after, cpu=cpu, audio=recording.seconds)
        print(f"{recording.key}: {recording.seconds:.0f} s, checked in {cpu:.1f} CPU s.")
        for _, sentence in check.sentences():
            print(f"  {sentence}")
    print(
        f"Lost {1 - totals['after'] / totals['before']:.1%} of {totals['before']:.0f} s in clips. "
        f"{totals['cpu']:.0f} CPU s, or {totals['cpu'] / totals['audio']:.3f} a second of audio."
    )


def measure_fault(fault, trials, recordings, settings, models, file):
    totals = Counter()
    for number in range(trials):
        rng, source = Random(f"{fault} {number}"), recordings[number % len(recordings)]
        seconds = min(EXCERPT_SECONDS, int(source.seconds))
        start = round(rng.uniform(0, source.seconds - seconds))
        trial = Trial(source, Span(start, start + seconds), rng)
        getattr(trial, fault)()
        recording = trial.recording(file)
        check = check_recording(recording, *models)
        before, after = (
            list(cut_clips(each, settings.clips, Counter()))
            for each in (recording, check.applied_to(recording))
        )
        false = [clip for clip in after if not trial.is_true(clip)]
        true_before = seconds_in(filter(trial.is_true, before))
        true_after = seconds_in(after) - seconds_in(false)
        totals.update(clean=not false, false_before=seconds_in(before) - true_before)
        totals.update(false_after=seconds_in(false), true_before=true_before, true_after=true_after)
        totals.update(dropped=max(0, true_before - true_after))
        found = " ".join(sentence for _, sentence in check.sentences(3))
        print(f"  {fault} {number}: {len(false)} of {len(after)} false. {found}", file=sys.stderr)
    cells = [f"{totals[name]:.0f} s" for name in ("false_before", "false_after", "true_after")]
    dropped = f"{totals['dropped']:.0f} of {totals['true_before']:.0f} s"
    print(
        f"| {fault} | {totals['clean']} of {trials} | {' | '.join(cells)} | {dropped} |", flush=True
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["faults", "sound"])
    parser.add_argument("corpus", metavar="NAME=DIR")
    parser.add_argument("assignments", nargs="*")
    parser.add_argument("--trials", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=FAULTS, default=FAULTS)
    given = parser.parse_args()
    # Short clips, so that a fault in one stretch leaves others to judge.
    short = ["clips.min_seconds=15", "clips.max_seconds=50"] * (given.what == "faults")
    basics = ["models=lite", "split=all", f"corpora.{given.corpus}", *short]
    settings = load_settings(assignments=[*basics, *given.assignments])
    recordings, models = read_corpora(settings, need_audio=True).recordings, models_of(settings)
    if given.what == "sound":
        measure_sound(recordings, settings, models)
        return
    print("| Fault | No false clip | False, unchecked | False | True | True, wrongly dropped |")
    with tempfile.TemporaryDirectory() as scratch:
        for fault in given.only:
            measure_fault(fault, given.trials, recordings, settings, models, Path(scratch, "a.wav"))


if __name__ == "__main__":
    main()
