from hearbuild.audio.clean_speech import CleanSpeech
from hearbuild.planning.rows import Swap
from hearbuild.synthesis.requests import SwapRequests
from hearbuild.timeline import Clip, Mark, Recording, Sound, Span, Utterance, Word


def turns(count):
    return tuple(Utterance("ab"[n % 2], 6 * n, 6 * n + 5, f"turn {n}") for n in range(count))


def request(utterances, in_clip):
    recording = Recording("voxmm", "talk", utterances[-1].end, utterances)
    clip = Clip("voxmm", "talk", 0, utterances[in_clip - 1].end, utterances[:in_clip])
    swap = Swap("id", "any_participant", 0, "S1", "S2", recording.key, "b")
    return SwapRequests({recording.key: recording}).request_for(clip, swap), clip


def test_references_come_from_outside_the_clip_and_leave_speech_held_out():
    made, clip = request(turns(80), in_clip=10)
    given = [span for reference in made.references for span in reference.spans]
    assert len(made.references) == 4
    assert all(sum(s.seconds for s in reference.spans) >= 10 for reference in made.references)
    assert all(span.start >= clip.end and span.start % 12 == 6 for span in given)
    assert set(given).isdisjoint(made.held_out.spans)
    assert (made.held_out.voice, made.replaced.voice) == ("voxmm/b", "voxmm/a")


def test_a_reference_comes_from_the_clip_only_where_the_rest_has_too_little():
    made, _ = request(turns(6), in_clip=5)
    assert [reference.spans for reference in made.references] == [
        (Span(6, 11), Span(18, 23), Span(30, 35))
    ]
    assert made.held_out is None


def test_clean_speech_leaves_out_overlap_laughter_and_other_sounds():
    words = tuple(Word("word", n, n + 1) for n in range(5))
    utterances = (
        Utterance("a", 0, 5, "five words", words),
        Utterance("b", 2.2, 2.6, "yeah"),
        Utterance("a", 10, 14, "laughing", marks=frozenset({Mark.LAUGHTER})),
        Utterance("a", 20, 24, "coughed over"),
        Utterance("a", 30, 34, "clean"),
    )
    clean = CleanSpeech(Recording("ami", "m", 40, utterances, (Sound("b", 21, 22, "cough"),)))
    assert clean.spans("a") == (Span(0, 2), Span(3, 5), Span(30, 34))
    assert not clean.has_reference("a", None)
