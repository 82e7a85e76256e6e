from collections import Counter
from dataclasses import replace
from itertools import cycle, islice

import pytest

from hearbuild.languages import ENGLISH
from hearbuild.planning import ranking
from hearbuild.planning.planner import make_plan
from hearbuild.planning.ranking import chance_heard, has_rare_word, slot_chance
from hearbuild.settings import load_settings
from hearbuild.timeline import Utterance
from tests.planning.plans import meetings, plan_of

PLAIN = "I think we should put it on the table"


def chance(text, seconds=None, spoken=None):
    seconds = seconds or len(text.split()) / 3
    return slot_chance(Utterance("A", 0, seconds, text, spoken=spoken), ENGLISH)


def test_a_short_slot_has_less_chance_but_some():
    short, middling, long = (chance("we want it to work", s) for s in (1.5, 1.9, 2.25))
    assert 0.4 < short < middling < long


@pytest.mark.parametrize(
    "poorer",
    [
        chance(PLAIN.replace("table", "Valliere")),
        chance(PLAIN.replace("table", "thermometer")),
        chance(PLAIN.replace("think", "um")),
        chance(PLAIN.replace("think", "I")),
        chance(PLAIN, seconds=8),
    ],
)
def test_rare_words_stumbles_and_an_odd_pace_lower_the_chance(poorer):
    assert 0 < poorer < 0.95 * chance(PLAIN)


@pytest.mark.parametrize(
    "word", ["remote's", "user-friendly", "1250", "we'll", "colour", "o'clock"]
)
def test_a_form_of_common_words_is_not_taken_for_a_rare_one(word):
    assert chance_heard([word], ENGLISH) > 0.9 > 0.6 > chance_heard(["neverbend"], ENGLISH)


def test_a_name_is_a_rare_word_and_a_filler_is_not():
    said = (Utterance("A", 0, 2, f"well {word} agrees") for word in ("Neverbend", "erm", "she"))
    assert [has_rare_word(each, ENGLISH) for each in said] == [True, False, False]


def test_letters_are_judged_as_they_are_spoken():
    assert chance("we use the QZK chip", 2, spoken="we use the Q Z K chip") > 1.4 * chance(
        "we use the QZK chip", 2
    )


def first_choices(plan):
    return [(each.clip, each.swaps[0]) for each in plan.clips if each.swaps]


def test_a_slot_with_a_rare_name_becomes_a_spare():
    def plan_with(named):
        def in_english(utterance):  # a made-up meeting's words are all rare
            words = [*islice(cycle(PLAIN.split()), len(utterance.text.split()))]
            words[0] = "Neverbend" if utterance.text in named else words[0]
            return replace(utterance, spoken=" ".join(words))

        english = [replace(m, utterances=tuple(map(in_english, m.utterances))) for m in meetings(2)]
        clips = make_plan(english, load_settings()).clips
        return [[each.clip.utterances[s.utterance].text for s in each.swaps] for each in clips]

    named = {slots[0] for slots in plan_with(()) if slots}
    after = [slots for slots in plan_with(named) if slots]
    assert sum(slots[0] in named for slots in after) < len(named) / 2
    assert sum(not named.isdisjoint(slots) for slots in after) > 0.8 * len(named)


def test_short_slots_are_still_chosen_and_spares_vary():
    plan = plan_of()
    seconds = [clip.utterances[swap.utterance].span.seconds for clip, swap in first_choices(plan)]
    assert min(seconds) < 2.5
    full = [each.swaps for each in plan.clips if len(each.swaps) == 12]
    assert all(len({swap.utterance for swap in swaps}) > 3 for swaps in full)
    # In a rare clip, just one voice flips anything.
    assert sum(len({swap.target for swap in swaps}) > 1 for swaps in full) > 0.9 * len(full)


def test_only_a_clip_with_several_other_slots_counts_on_its_spares():
    assert any(swap.has_spares for _, swap in first_choices(plan_of()))
    assert not any(swap.has_spares for _, swap in first_choices(plan_of("swaps.spares=2")))


def test_first_choices_are_spread_over_a_recordings_voices(monkeypatch):
    def voices(plan):
        return {swap.target for _, swap in first_choices(plan)}

    spread = voices(plan_of())
    monkeypatch.setattr(ranking, "_NEW_VOICE", 1)
    assert len(spread) > len(voices(make_plan(meetings(), load_settings())))


def test_swaps_are_chosen_for_the_tasks_that_the_mix_wants():
    def flipped(mix):
        plan = plan_of(f"questions.mix={mix}")
        groups = (plan.drafter.groups(clip, (swap,)) for clip, swap in first_choices(plan))
        return Counter(group.task[:2] for own in groups for group in own)

    for_qr, for_tr = flipped("{QR: 9, TR: 1}"), flipped("{QR: 1, TR: 9}")
    assert for_qr["QR"] > for_tr["QR"] and for_tr["TR"] > for_qr["TR"]


def test_the_first_spare_is_mostly_another_slot():
    clips = [each.swaps for each in plan_of().clips if len(each.swaps) == 12]
    other = sum(second.utterance != first.utterance for first, second, *_ in clips)
    assert other > 0.8 * len(clips) > 0
