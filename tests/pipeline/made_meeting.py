"""A meeting of tones in AMI's layout, with what the rarer recipes need.

It has single headsets that leak, overlap, a guest who speaks once a clip, and repeated phrases.
"""

import random

import numpy as np
import soundfile

from hearbuild.audio.io import RATE
from standins.tones import NOUNS, tone

SPEAKERS = {"A": "MEE901", "B": "FEE902", "C": "MEE903", "D": "FEE904", "E": "MEE905"}
HERTZ = {"A": 300, "B": 500, "C": 900, "D": 1300, "E": 2100}
_HEAD = '<nite:root xmlns:nite="http://nite.sourceforge.net/">'


def _turns():
    rng, time, last = random.Random(1), 1.0, None
    for index in range(90):
        agent = "E" if index % 15 == 7 else rng.choice([a for a in "ABCD" if a != last])
        words = rng.sample(NOUNS, 7) if index % 10 != 4 else ["apple", "garden", "window", "lemon"]
        start = time - 1.3 if index % 6 == 3 else time
        yield agent, start, words
        time, last = start + 0.5 * len(words) + 0.5, agent


def write_meeting(folder):
    turns = list(_turns())
    length = round((turns[-1][1] + 5) * RATE)
    voices = {agent: np.zeros(length, np.float32) for agent in SPEAKERS}
    elements = {agent: [] for agent in SPEAKERS}
    for agent, start, words in turns:
        said = tone(HERTZ[agent], 0.5 * len(words))
        voices[agent][round(start * RATE) :][: len(said)] = said
        for n, word in enumerate([*words, "."]):
            end = start + min(n + 1, len(words)) / 2
            times = f'starttime="{start + n / 2:.2f}" endtime="{end:.2f}"'
            mark = ' punc="true"' if word == "." else ""
            elements[agent].append(f'<w nite:id="w{len(elements[agent])}" {times}{mark}>{word}</w>')
    for name in ("words", "corpusResources", "audio"):
        (folder / name).mkdir(parents=True)
    listed = ""
    for channel, (agent, name) in enumerate(SPEAKERS.items()):
        listed += f'<speaker nxt_agent="{agent}" channel="{channel}" global_name="{name}"/>'
        words = f"{_HEAD}{''.join(elements[agent])}</nite:root>"
        (folder / f"words/ES2004a.{agent}.words.xml").write_text(words)
        leak = 0.05 * (sum(voices.values()) - voices[agent])
        soundfile.write(folder / f"audio/ES2004a.Headset-{channel}.wav", voices[agent] + leak, RATE)
    soundfile.write(folder / "audio/ES2004a.Mix-Headset.wav", sum(voices.values()), RATE)
    meetings = f'{_HEAD}<meeting observation="ES2004a">{listed}</meeting></nite:root>'
    (folder / "corpusResources/meetings.xml").write_text(meetings)
    return folder
