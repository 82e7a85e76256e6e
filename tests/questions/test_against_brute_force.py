import random
from dataclasses import replace

import pytest

from hearbuild.questions import answer
from hearbuild.questions.question import Question
from hearbuild.questions.tasks import TASKS
from hearbuild.timeline import Span, Turn
from tests.questions.brute_force import brute_force
from tests.questions.meetings import BACKCHANNELS, COMMON, sentence

SPEAKERS = ["S1", "S2", "S3", "S4"]


def random_timeline(rng):
    """Rougher than a meeting, and on a coarse grid, so that margins are often met exactly."""
    speakers = SPEAKERS[: rng.randint(2, 4)]
    turns, now = [], 0.0
    for _ in range(rng.randint(8, 16)):
        text = rng.choice(BACKCHANNELS) if rng.random() < 0.1 else sentence(rng)
        if turns and rng.random() < 0.03:
            text = rng.choice(turns).text
        start = max(
            now + rng.choice([-1, -0.5, 0, 0, 0, 0, 0.3, 0.5]), turns[-1].start if turns else 0
        )
        now = start + rng.choice([0.3, 0.5, 1, 2, 3, 4, 6])
        turns.append(Turn(rng.choice(speakers), round(start, 1), round(now, 1), text))
    return tuple(turns)


def random_question(task, timeline, rng):
    indexes = rng.sample(range(len(timeline)), 7)
    if task.name == "TR2":
        indexes[1:] = sorted(indexes[1:])
    details = {"reference_speaker": SPEAKERS, "phrase": COMMON[:4], "rank": [1, 2, 3]}
    fields = {task.detail: rng.choice(details[task.detail])} if task.detail else {}
    if task.options == "utterances":
        fields["option_utterances"] = tuple(indexes[2:])
    elif task.options == "voices":
        fields["option_speakers"] = tuple(rng.sample([*SPEAKERS, "X1", "X2"], 5))
    elif task.options == "ranges":
        length = rng.choice([1, 2, 2.5])
        starts = rng.sample(range(max(int(timeline[-1].end / length), 5)), 5)
        fields["option_ranges"] = tuple(Span(s * length, (s + 1) * length) for s in starts)
    return Question(task, "", tuple("12345"), tuple(indexes[: task.anchors]), **fields)


@pytest.mark.parametrize("task", TASKS.shipped.values(), ids=str)
def test_answer_agrees_with_brute_force(task):
    rng = random.Random(task.name)
    answered = refused = 0
    while answered < 25 or refused < 25:
        timeline = random_timeline(rng)
        for _ in range(4):
            question = random_question(task, timeline, rng)
            expected = brute_force(question, timeline)
            assert answer(question, timeline) == expected, (question, timeline)
            answered += expected is not None
            refused += expected is None


def test_ranges_that_overlap_or_differ_in_length_have_no_answer():
    timeline = (Turn("S1", 0, 20, "One long remark."), Turn("S2", 1, 2, "Yeah."))
    ranges = tuple(Span(start, start + 3) for start in range(0, 15, 3))
    question = Question(TASKS.shipped["VCD_overlap"], "", tuple("12345"), option_ranges=ranges)
    assert answer(question, timeline) == 0
    for last in (Span(11, 14), Span(12, 16)):
        assert answer(replace(question, option_ranges=(*ranges[:4], last)), timeline) is None
