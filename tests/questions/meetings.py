"""Made-up meetings with the habits of real ones: turns run on, and people chip in and overlap."""

import random

from hearbuild.timeline import Recording, Sound, Utterance, Word

COMMON = ["remote", "remotes", "button", "design", "market", "colour", "the", "and"]
RARE = [f"{a}{b}{c}k" for a in "fgjlnpvz" for b in ("ab", "im", "ov", "ug") for c in "aiou"]
BACKCHANNELS = ["Yeah.", "Okay.", "Mm-hmm.", "Um, yeah, okay."]


def sentence(rng):
    words = [rng.choice(COMMON if rng.random() < 0.2 else RARE) for _ in range(rng.randint(2, 12))]
    if rng.random() < 0.2:
        words.insert(rng.randrange(len(words)), rng.choice(["um", "uh"]))
    if rng.random() < 0.03:
        words.append("[unintelligible]")
    return " ".join(words).capitalize() + rng.choice("...?")


def utterance(speaker, start, text, pace=0.35):
    words = tuple(
        Word(word, round(start + place * pace, 2), round(start + (place + 1) * pace, 2))
        for place, word in enumerate(text.split())
    )
    return Utterance(speaker, words[0].start, words[-1].end, text, words)


def meeting(seed, seconds=600, speakers=4, **fields):
    rng = random.Random(seed)
    names = [f"m{seed}-{number}" for number in range(speakers)]
    weights = [rng.uniform(1, 3) for _ in names]
    utterances, sounds = [], []
    speaker, now = names[0], 0.5
    while now < seconds - 8:
        said = utterance(speaker, now, sentence(rng), pace=rng.choice([0.3, 0.35, 0.35, 0.8]))
        utterances.append(said)
        listener = rng.choice([name for name in names if name != speaker])
        if rng.random() < 0.2:
            chips_in = rng.choice([*BACKCHANNELS, "The market design."])
            utterances.append(utterance(listener, round(now + 0.3, 2), chips_in))
        elif rng.random() < 0.03:
            sounds.append(Sound(listener, now, now + 0.5, "laugh"))
        now = round(max(said.end, utterances[-1].end) + rng.uniform(0.1, 0.8), 2)
        if rng.random() < 0.45:
            speaker = rng.choices(names, weights)[0]
    return Recording("ami", f"made{seed}", seconds, tuple(utterances), tuple(sounds), **fields)
