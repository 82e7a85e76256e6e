"""How much of a replaced voice is left in a slot that is rebuilt from the other headsets.

    python benchmarks/leak.py

Reads `ami-headsets` in $HEARBUILD_TEST_DATA. A real overlap cannot be taken apart, so overlaps are
made: real stretches in which one speaker talks alone are added, headset by headset, to stretches
in which the other does. Half of the replaced speaker's stretches come before the slot, for the
filter to be fitted on, and the other half is measured.

Each slot is rebuilt twice, the second time with the replaced voice's sign turned. Half the
difference is what is left of that voice, and half the sum is what became of the other speaker.
All that the other microphone picked up in the replaced speaker's stretch, its own noise too,
counts as leak. Levels are taken from 200 to 4000 Hz, since hum and breath rule below that.
"""

import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
from scipy import signal

from hearbuild.audio.io import RATE, Samples, sample_at
from hearbuild.synthesis.splice import rebuild_without
from hearbuild.timeline import Span, Track

CLEAR_SECONDS = 0.2  # between a stretch and anyone else's word
MIN_SECONDS = 1.0
SPEECH_BAND = signal.butter(4, (200, 4000), "bandpass", fs=RATE, output="sos")
GAP = np.zeros((RATE // 2, 2), dtype=np.float32)


@dataclass(frozen=True)
class Solo:
    """All that one speaker says alone in one excerpt: in their own headset, then the other's."""

    meeting: str
    offset: float
    speaker: str
    listener: str
    channels: Samples


@dataclass(frozen=True)
class Overlap:
    """Each part holds the replaced speaker's headset, then the other's."""

    fitted_on: Samples
    replaced: Samples
    other: Samples


def read_solos(folder: Path) -> Iterator[Solo]:
    for excerpt in json.loads((folder / "index.json").read_text()):
        audio = soundfile.read(folder / excerpt["file"], dtype="float32")[0]
        pair = excerpt["channel_speakers"]
        for own, speaker in enumerate(pair):
            talks, disturbed = np.zeros((2, len(audio)), dtype=bool)
            for start, end, who, _ in excerpt["words"]:
                mask, margin = (talks, 0) if who == speaker else (disturbed, CLEAR_SECONDS)
                mask[max(0, sample_at(start - margin)) : sample_at(end + margin)] = True
            channels = audio[talks & ~disturbed][:, [own, 1 - own]]
            if len(channels) >= 2 * MIN_SECONDS * RATE:
                yield Solo(excerpt["meeting"], excerpt["offset"], speaker, pair[1 - own], channels)


def made_overlaps(solos: Sequence[Solo]) -> Iterator[Overlap]:
    """Two for each solo: either half is measured, under the other speaker's nearest solo."""
    for solo in solos:
        replies = [s for s in solos if (s.meeting, s.speaker) == (solo.meeting, solo.listener)]
        if replies:
            reply = min(replies, key=lambda other: abs(other.offset - solo.offset))
            halves = np.array_split(solo.channels, 2)
            for fitted_on, replaced in (halves, halves[::-1]):
                length = min(len(replaced), len(reply.channels))
                yield Overlap(fitted_on, replaced[:length], reply.channels[:length, ::-1])


def rebuilt(fitted_on: Samples, slot: Samples) -> Samples:
    """The transcript has both talk all through the slot, so nothing is muted or fitted there."""
    start = len(fitted_on) + len(GAP)
    span = Span(start / RATE, (start + len(slot)) / RATE)
    speech = {"replaced": [Span(0, len(fitted_on) / RATE), span], "other": [span]}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "headsets.wav"
        soundfile.write(path, np.concatenate([fitted_on, GAP, slot]), RATE, subtype="FLOAT")
        headsets = {"replaced": Track(path, 0), "other": Track(path, 1)}
        return rebuild_without("replaced", headsets, speech, span)


def decibels(part: Samples, whole: Samples) -> float:
    part, whole = signal.sosfilt(SPEECH_BAND, [part, whole])
    return float(10 * np.log10(np.mean(part**2) / np.mean(whole**2)))


def measure(overlap: Overlap) -> dict[str, float]:
    replaced, other = overlap.replaced, overlap.other
    plus, minus = (rebuilt(overlap.fitted_on, other + sign * replaced) for sign in (1, -1))
    left, kept = (plus - minus) / 2, (plus + minus) / 2
    in_pause = rebuilt(overlap.fitted_on, replaced)
    plain, mix, spoken = replaced[:, 1], replaced.sum(axis=1), other[:, 1]
    return {
        "Leak of the plain sum, against the mix": decibels(plain, mix),
        "Leak while the other talks, against the plain sum": decibels(left, plain),
        "Leak while the other talks, against the mix": decibels(left, mix),
        "Leak while the other talks, against their speech": decibels(left, kept),
        "Leak in an unmuted pause, against the plain sum": decibels(in_pause, plain),
        "Leak in an unmuted pause, against the mix": decibels(in_pause, mix),
        "Damage to the other's speech, against that speech": decibels(kept - spoken, spoken),
        "Change in the level of the other's speech": decibels(kept, spoken),
    }


def seconds_a_slot(solos: Sequence[Solo]) -> float:
    """Processor time for a 12 s slot with 20 s of speech before it."""
    audio = np.concatenate([solo.channels for solo in solos])
    started = time.process_time()
    rebuilt(audio[: 20 * RATE], audio[-12 * RATE :])
    return time.process_time() - started


def main() -> None:
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("HEARBUILD_TEST_DATA", default)) / "ami-headsets"
    if not folder.is_dir():
        sys.exit(f"{folder}: no such folder. Point HEARBUILD_TEST_DATA at the test data.")
    solos = list(read_solos(folder))
    overlaps = list(made_overlaps(solos))
    results = [measure(overlap) for overlap in overlaps]
    seconds = sum(len(overlap.replaced) for overlap in overlaps) / RATE
    print(f"{len(overlaps)} made overlaps, {seconds:.0f} s in all\n")
    print("| dB | Median | Lowest | Highest |\n|---|---|---|---|")
    for name in results[0]:
        figures = np.percentile([result[name] for result in results], [50, 0, 100])
        print(f"| {name} | {' | '.join(f'{figure:.1f}' for figure in figures)} |")
    print(f"\nA 12 s slot takes {seconds_a_slot(solos):.2f} s of processor time.")


if __name__ == "__main__":
    main()
