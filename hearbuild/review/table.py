"""The verdicts as a CSV file."""

import csv
from collections.abc import Iterator
from pathlib import Path

from hearbuild.review.state import ReviewState
from hearbuild.storage.files import replacing

_COLUMNS = (
    *("question_id", "task", "question", "status", "reviewer", "reviewer_kind", "opinion"),
    *("rows", "right_answers", "voices", "right_voices", "solvable", "one_answer"),
    *("voice_preserved", "options_match", "overlap", "comment"),
)
_FORMULA_STARTS = ("=", "+", "-", "@")


def write_table(state: ReviewState, path: Path) -> int:
    """One line a question and reviewer. Returns their number."""
    lines = [[_as_text(cell) for cell in line] for line in _lines(state)]
    # Without the byte order mark, Excel does not read UTF-8.
    with replacing(path) as new, new.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows([_COLUMNS, *lines])
    return len(lines)


def _lines(state: ReviewState) -> Iterator[tuple[object, ...]]:
    for case in state.cases():
        for item in case.items:
            for reviewer, sheet in case.sheets.items():
                if (opinion := case.opinions[reviewer].get(item.id)) is None:
                    continue
                verdict = sheet.verdict(item)
                solvable, one_answer, options_match = verdict.checks if verdict else [None] * 3
                voices = [
                    sheet.voice_preserved[t] for t in item.takes if t in sheet.voice_preserved
                ]
                yield (
                    *(item.id, item.record.task, item.record.question, case.statuses[item.id]),
                    *(reviewer.name, reviewer.kind, opinion, len(item.versions)),
                    sum(sheet.choices.get(v.hash) == v.record.answer_idx for v in item.versions),
                    *(len(item.takes), sum(map(sheet.picked_right, item.takes))),
                    *(solvable, one_answer, all(voices) if voices else None, options_match),
                    *((verdict.overlap, verdict.comment) if verdict else (None, None)),
                )


def _as_text(cell: object) -> object:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS):
        return f"'{cell}"
    return cell
