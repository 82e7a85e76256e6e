from collections import Counter
from dataclasses import replace
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from hearbuild.planning.clips import cut_clips
from hearbuild.settings.groups import ClipSettings
from hearbuild.timeline import Barrier, Recording, Span
from tests.questions.meetings import meeting, utterance


@settings(max_examples=60)
@given(
    seed=st.integers(0, 1000),
    shortest=st.integers(5, 40),
    room=st.integers(3, 110),
    barriers=st.lists(st.tuples(st.floats(0, 300), st.floats(0.01, 20)), max_size=4),
)
def test_clips_cut_no_utterance_and_lose_none(seed, shortest, room, barriers):
    barriers = tuple(Barrier(round(s, 3), round(s + n, 3), "singing") for s, n in barriers)
    recording = replace(meeting(seed, seconds=300), barriers=barriers)
    limits = ClipSettings(min_seconds=shortest, max_seconds=shortest + room)
    clips = cut_clips(recording, limits, Counter())
    for clip in clips:
        assert shortest <= round(clip.span.seconds, 3) <= shortest + room
        assert clip.utterances == tuple(u for u in recording.utterances if u.span.meets(clip.span))
        assert all(clip.start <= u.start and u.end <= clip.end for u in clip.utterances)
        assert not any(clip.span.meets(Span(b.start, b.end)) for b in barriers)
        assert len(clip.labels) >= 2
    assert all(one.end <= other.start for one, other in pairwise(clips))


def test_a_meeting_is_used_whole_at_about_the_published_length():
    recording = meeting(1, seconds=900)
    clips = cut_clips(recording, ClipSettings(), Counter())
    assert sum(len(clip.utterances) for clip in clips) == len(recording.utterances)
    assert 80 < sum(clip.span.seconds for clip in clips) / len(clips) < 105


def test_a_recording_that_fits_stays_one_clip():
    assert len(cut_clips(meeting(1, seconds=140), ClipSettings(min_seconds=15), Counter())) == 1


def test_a_stride_makes_clips_overlap():
    clips = cut_clips(meeting(1), ClipSettings(stride=30), Counter())
    assert all(one.start + 29 < other.start < one.end for one, other in pairwise(clips))
    assert len(clips) > 12


def test_what_is_left_out_is_counted():
    monologue = tuple(utterance("a", 1 + 4 * i, "Word " * 10) for i in range(10))
    aside = (
        utterance("b", 100, "Too short for a clip."),
        utterance("b", 119, "Past the end of it."),
    )
    drops = Counter()
    assert not cut_clips(Recording("ami", "x", 120, monologue + aside), ClipSettings(), drops)
    assert drops == {
        "clips with too few speakers": 1,
        "utterances in talk too short for a clip": 1,
        "utterances outside the audio": 1,
    }


def test_a_layer_more_overlaps_the_others_and_moves_none():
    recording = meeting(1, seconds=900)
    cuts = [cut_clips(recording, ClipSettings(), Counter(), layers) for layers in (1, 2, 3, 4)]
    for fewer, more in pairwise(cuts):
        assert fewer.items() < more.items()
        for clip in more.keys() - fewer.keys():
            assert sum(clip.span.meets(other.span) for other in cuts[0]) >= 2
            assert clip.utterances == tuple(
                u for u in recording.utterances if u.span.meets(clip.span)
            )
