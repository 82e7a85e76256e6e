"""Can a transfer benchmark be answered by listening?

    python benchmarks/transfer_solver.py DIR/release... [--verifier ge2e]

The solver gets the script (each turn's words and times, and the option that it states) and
embeds the shipped audio of each turn. For `decisions` it is told which turn the question is about,
and it also gives each event a speaker. It is told no speaker, and none of the gates' scores.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from hearbuild.audio.io import decode_flac, sample_at
from hearbuild.models.registry import find_verifier, load
from hearbuild.release.reading import Release
from hearbuild.release.shards import ItemRecord
from hearbuild.settings.groups import Condition
from hearbuild.settings.models import ModelSettings
from hearbuild.table import records_in
from hearbuild.transfer.fts import word_of_clue


def solve(script, voices, deciding):
    """`script` has each turn's start, end, text and option, and `voices` its embedding."""
    stating = [index for index, (*_, option) in enumerate(script) if option]
    words = [word_of_clue().get(text) for _, _, text, _ in script[len(stating) :]]
    if all(words):  # a game: match each clue to one player, and find the odd word
        likeness = voices[len(stating) :] @ voices[stating].T
        players = linear_sum_assignment(likeness, maximize=True)[1]
        chosen = players[min(range(len(words)), key=lambda clue: words.count(words[clue]))]
    else:
        chosen = np.argmax(voices[stating] @ voices[deciding])
    return script[stating[chosen]][3]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("releases", type=Path, nargs="+")
    parser.add_argument("--verifier", default="ge2e")
    arguments = parser.parse_args()
    verifier = load(find_verifier(ModelSettings(verifier=arguments.verifier)), "cpu", 1)
    for release in map(Release.open, arguments.releases):
        records = {r.question_id: r for r in records_in(release.rows, ItemRecord)}
        pairs, events = defaultdict(dict), []
        for name, flac in release.audio(records):
            record = records[name]
            script = [(turn.start, turn.end, turn.text, turn.option) for turn in record.turns]
            audio = decode_flac(flac)
            voices = np.array(
                [verifier.embed(audio[sample_at(a) : sample_at(b)]) for a, b, *_ in script]
            )
            is_right = solve(script, voices, record.deciding_turn) == record.answer
            options = {turn.speaker: turn.option for turn in record.turns if turn.option}
            events += [
                solve(script, voices, index) == options[turn.speaker]
                for index, turn in enumerate(record.turns)
                if turn.event
            ]
            own = pairs[record.benchmark, str(Condition(record.condition, record.level_db))]
            own[record.pair_id] = own.get(record.pair_id, True) and is_right
        for (benchmark, condition), own in pairs.items():
            print(f"{benchmark}, {condition}: {sum(own.values())} of {len(own)} pairs")
        if events:
            print(f"The speakers of {sum(events)} of {len(events)} events")


if __name__ == "__main__":
    main()
