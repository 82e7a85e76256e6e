"""Every recipe with the real `lite` models, on a made meeting that has what each one needs.

    python benchmarks/recipes.py SCRATCH

The meeting is the demo's script in AMI's layout, with single headsets that leak, some overlap, a
speaker who is seldom heard, and a sentence that several people say.
"""

import sys
from pathlib import Path

import numpy as np
import soundfile

from hearbuild import load_settings, verify
from hearbuild.audio.io import RATE
from hearbuild.corpora.demo import script_lines, speak
from hearbuild.models.registry import find_models
from hearbuild.pipeline.build import build
from hearbuild.pipeline.regenerate import Regeneration
from hearbuild.recipes.table import SHIPPED
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.synthesis.scheduler import Workers
from hearbuild.synthesis.splice import stretch

IDS = {"john": "MEE1", "bryce": "MEE2", "kristin": "FEE3", "cori": "FEE4", "norman": "MEE5"}
REFRAIN = "That sounds like a very good plan to me."
ROOT = '<nite:root xmlns:nite="http://nite.sourceforge.net/">{}</nite:root>'


class InProcess:
    workers = 1

    def map(self, work, jobs):
        return map(work, jobs)


def lines():
    for index, (name, text) in enumerate(script_lines()):
        # Norman says one line early on, none in the middle, and enough for a reference at the end.
        if name == "norman" and 6 < index < 34:
            name = "john"
        yield ("norman" if index > 46 else name), text
        if index % 13 == 9:
            yield ("kristin", "cori")[index // 13 % 2], REFRAIN


def write_meeting(folder):
    voices = {name: np.zeros(300 * RATE, np.float32) for name in IDS}
    words = dict.fromkeys(IDS, "")
    time, last = 0.5, None
    for index, (name, text) in enumerate(lines()):
        start = time - 1.2 if index % 7 == 5 and name != last else time
        speech, tokens = speak(name, text), text.replace(",", "")[:-1].split()
        if text == REFRAIN:
            speech = stretch(speech, 2 * RATE)  # at one pace, whoever says it
        voices[name][round(start * RATE) :][: len(speech)] = speech
        edges = np.linspace(start, start + len(speech) / RATE, len(tokens) + 1)
        for number, token in enumerate([*tokens, "."]):
            times = f'starttime="{edges[number]:.3f}" endtime="{edges[: number + 2][-1]:.3f}"'
            mark = ' punc="true"' if token == "." else ""
            words[name] += f'<w nite:id="w{index}.{number}" {times}{mark}>{token}</w>'
        time, last = edges[-1] + 0.5, name
    folder.mkdir(parents=True)
    rng, listed = np.random.default_rng(0), ""
    for channel, (agent, name) in enumerate(zip("ABCDE", IDS, strict=True)):
        listed += f'<speaker nxt_agent="{agent}" channel="{channel}" global_name="{IDS[name]}"/>'
        (folder / f"ES2004a.{agent}.words.xml").write_text(ROOT.format(words[name]))
        heard = 0.97 * voices[name] + 0.03 * sum(voices.values()) + rng.normal(0, 2e-4, 300 * RATE)
        soundfile.write(folder / f"ES2004a.Headset-{channel}.wav", heard[: int(time * RATE)], RATE)
    meeting = f'<meeting observation="ES2004a">{listed}</meeting>'
    (folder / "meetings.xml").write_text(ROOT.format(meeting))


def stored(work):
    return {path.relative_to(work.cache) for path in work.cache.rglob("*.npz")}


def main():
    scratch = Path(sys.argv[1])
    if not (scratch / "ami").exists():
        write_meeting(scratch / "ami")
    settings = load_settings(
        assignments=[
            *("preset=cash", "models=lite", "split=all", f"corpora.ami={scratch / 'ami'}"),
            *("reading.microphone=headsets", "clips.max_seconds=70", "questions.mix=all"),
            *("limit_clips=2", "swaps.per_clip=1", "swaps.spares=3", "swaps.max_takes=2"),
        ]
    )
    models, first = find_models(settings.models), WorkFolder.open(scratch / "first")
    workers = Workers(models, InProcess(), InProcess())
    build(settings, first, workers)
    for recipe in SHIPPED:
        again = Regeneration.of(first.root, [recipe], True, [])
        work = WorkFolder.open(scratch / recipe)
        if recipe == "newcomer":
            # All five speak in the first build's two clips, so this one needs the others.
            again.share_cache_with(work)
            wider = again.settings.model_copy(update={"limit_clips": None})
            built = build(wider, work, workers)
        else:
            built = build(again.settings, work, workers, regeneration=again)
        # A call that was made again would replace its file, and so end the hard link.
        repeated = sum(not (first.cache / p).samefile(work.cache / p) for p in stored(first))
        print(
            f"{recipe}: {built.funnel.swaps_passed} of {built.funnel.swaps_tried} swaps, "
            f"{built.funnel.pairs} pairs, verified {verify(built.release).passed}, "
            f"{built.model_calls.get('takes', 0)} new takes, {repeated} calls repeated",
            flush=True,
        )


if __name__ == "__main__":
    main()
