"""An item as a blind solver sees it: the words, the times and each speaker's sex, but no voice."""

import re
from collections.abc import Sequence

import numpy as np

from hearbuild.evaluation.audit.blind import FeatureTable
from hearbuild.questions.features.ranking import Features
from hearbuild.storage.hashing import seed_for
from hearbuild.transfer.records import ItemRecord

_BUCKETS = 8  # into which names and wordings are hashed, so that a tree can single one out


def open_options(record: ItemRecord) -> dict[str, int]:
    """The options that the words leave open, in their order, each with its turn."""
    turns = {turn.option: index for index, turn in enumerate(record.turns)}
    return {option: turns[option] for option in record.options if option in turns}


def sheet_of(records: Sequence[ItemRecord]) -> FeatureTable:
    """Of rows with the same number of open options."""
    options = [tuple(open_options(record)) for record in records]
    cues = [[_cues(r, *each) for each in open_options(r).items()] for r in records]
    values = np.array([[list(option.values()) for option in row] for row in cues], np.float32)
    return FeatureTable(
        cues=Features(tuple(cues[0][0]), values),
        context=np.array([_context(record) for record in records], np.float32),
        options=options,
        answers=np.array([own.index(r.answer) for own, r in zip(options, records, strict=True)]),
        recordings=np.unique([record.cast_id for record in records], return_inverse=True)[1],
    )


def _cues(record: ItemRecord, option: str, index: int) -> dict[str, float]:
    turn, deciding = record.turns[index], record.turns[record.deciding_turn]
    # In `fts`, a player's place among the names against the spy's place among the clues.
    place = record.deciding_turn % len(open_options(record))
    words, asked = _words(turn.text), _words(deciding.text)
    wording = turn.text.lower().replace(option.lower(), "")[:12]
    return {
        "letter": record.options.index(option),
        "order of speaking": index,
        "has the deciding turn's place": index == place,
        "distance from that place": abs(index - place),
        "same sex as the deciding turn": turn.sex == deciding.sex,
        "is a woman": turn.sex == "female",
        "seconds": turn.end - turn.start,
        "words": len(turn.text.split()),
        "difference in pace": abs(_pace(record, index) - _pace(record, record.deciding_turn)),
        "pause after": record.turns[index + 1].start - turn.end,
        "words shared with the deciding turn": len(words & asked),
        "mentions of options": sum(_words(each) <= words for each in record.options),
        "length of the option": len(option),
        "initial of the option": ord(option[0]),
        "option's hash": seed_for(option) % _BUCKETS,
        "wording's hash": seed_for(wording) % _BUCKETS,
    }


def _context(record: ItemRecord) -> list[float]:
    deciding = record.turns[record.deciding_turn]
    pause = deciding.start - record.turns[record.deciding_turn - 1].end
    return [record.deciding_turn, len(deciding.text), pause, record.seconds, record.variant == "a"]


def _pace(record: ItemRecord, index: int) -> float:
    turn = record.turns[index]
    return len(turn.text) / max(turn.end - turn.start, 0.01)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
