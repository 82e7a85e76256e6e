"""Where the edges of a corpus's swappable slots lie, and how many wrong times are noticed.

    python benchmarks/slot_edges.py NAME=DIR

Wrong times are made from the slots that lie between pauses, by moving each edge into the speech.
"""

import sys
from collections import Counter

from hearbuild import load_settings
from hearbuild.audio.clean_speech import CleanSpeech
from hearbuild.audio.io import read_span, sample_at
from hearbuild.audio.measures import sounding_range
from hearbuild.corpora import read_corpora
from hearbuild.planning.swaps import swappable
from hearbuild.questions.facts import ClipFacts
from hearbuild.recipes.table import SHIPPED
from hearbuild.synthesis.splice import Cut, Edge, gaps_around
from hearbuild.timeline import Clip, Span

SHIFTS = (0.1, 0.2, 0.4)
CONTEXT_SECONDS = 10


def slots(corpus):
    """Each slot's surroundings, its place in them, and its gaps. A recording is one clip."""
    settings = load_settings(assignments=["split=all", f"corpora.{corpus}"])
    for recording in read_corpora(settings, need_audio=True).recordings:
        said, seconds = recording.utterances, recording.seconds
        facts = ClipFacts(Clip(recording.corpus, recording.id, 0, seconds, said), ())
        recipe = SHIPPED["any_participant"].as_recipe()
        for index in swappable(facts, CleanSpeech(recording), recipe):
            start, end = said[index].span
            around = Span(max(0, start - CONTEXT_SECONDS), min(seconds, end + CONTEXT_SECONDS))
            slot = slice(*(sample_at(time) - sample_at(around.start) for time in (start, end)))
            yield read_span(recording.audio, around), slot, gaps_around(said[index], said)


def main():
    edges, refused, noticed = Counter(), [], {shift: [] for shift in SHIFTS}
    for audio, slot, gaps in slots(sys.argv[1]):
        cut = Cut.find(audio, slot, gaps)
        edges.update([cut.start.edge, cut.end.edge])
        refused.append(cut.breaks_a_word)
        if cut.start.edge == cut.end.edge == Edge.CLEAR:
            speech = sounding_range(audio[slot], within_db=20)
            for shift, found in noticed.items():
                late = slot.start + speech.start + sample_at(shift)
                early = slot.start + speech.stop - sample_at(shift)
                wider = (gaps[0] + shift, gaps[1] + shift)
                found.append(Cut.find(audio, slice(late, slot.stop), wider).breaks_a_word)
                found.append(Cut.find(audio, slice(slot.start, early), wider).breaks_a_word)
    print(f"{len(refused)} slots, {sum(refused)} refused. Their edges:")
    for edge in Edge:
        print(f"  {edges[edge]:5} {edge.value}")
    for shift, found in noticed.items():
        print(f"An edge {shift} s into the speech: {sum(found)} of {len(found)} refused")


if __name__ == "__main__":
    main()
