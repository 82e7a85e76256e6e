"""What the release of a scripted benchmark has of its own: its card, its audit and its checks.

`BENCHMARK`, at the end, hands them to the code that writes and verifies any release.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import soundfile

from hearbuild.audio.io import Samples, decode_flac, sample_at
from hearbuild.cache import audio_digest
from hearbuild.errors import InputError
from hearbuild.evaluation.audit import FeatureTable, hand_written, learned
from hearbuild.gates.chain import stored_rejection
from hearbuild.gates.gate import Scores
from hearbuild.questions.features import Features
from hearbuild.release.audit_report import (
    CONFIDENCE,
    LEARNED,
    AuditReport,
    AuditResult,
    SolverScore,
)
from hearbuild.release.card import (
    AGREEMENT,
    audit_section,
    card_header,
    ran_published_gates,
    render,
)
from hearbuild.release.layout import ITEM_SCHEMA, RECORDS_FILE
from hearbuild.release.manifest import Manifest
from hearbuild.release.packing import ReleaseKind
from hearbuild.release.reading import Release
from hearbuild.release.shards import ItemRecord
from hearbuild.release.verify.records import SAFE_ID
from hearbuild.release.verify.shards import Finding, Sketch, check_rows
from hearbuild.settings.groups import Condition
from hearbuild.storage.hashing import seed_for
from hearbuild.table import records_in
from hearbuild.transfer.decisions import check_gold, check_meeting, gold_files
from hearbuild.transfer.fts import word_of_clue
from hearbuild.transfer.items import (
    answer,
    counts_of,
    instruction,
    is_well_formed,
    noise_level,
    rms,
)
from hearbuild.transfer.voices import find_removal

_TITLES = {
    "wdyl": "What Do You Like",
    "exam": "Listening exam",
    "fts": "Find the Spy",
    "decisions": "Who decided what",
}

_MARGIN = 0.05  # by which a solver may beat chance

_LEGEND = (
    f"Chance counts only the options that the words leave open. Intervals are {CONFIDENCE:.0%}. A "
    f"solver is over the\nlimit when its whole interval lies more than {100 * _MARGIN:.0f} points "
    "above chance. Twins hide a cue from each\nother, so each half is also judged alone."
)

_BUCKETS = 8  # into which names and wordings are hashed, so that a tree can single one out

_MAY_DIFFER_IN_TWINS: dict[str, Any] = {
    **dict.fromkeys(("question_id", "variant", "answer_idx", "answer", "closest_voices"), True),
    "turns": {"__all__": {"speaker", "scores"}},
}
_LEVEL_TOLERANCE = 10 ** (3 / 20)  # 3 dB


def _card(release: Release, manifest: Manifest, rows: pa.Table, audited: AuditReport) -> str:
    records = list(records_in(rows, ItemRecord))
    title = manifest.settings["release"]["title"] or _TITLES[manifest.preset]
    is_cloned = bool(manifest.settings["transfer"]["voice_bank"])
    conditions = (str(Condition(r.condition, r.level_db)) for r in records if r.variant == "a")
    return render(
        "transfer.md.jinja",
        manifest,
        header=card_header(manifest, title, gated=is_cloned),
        title=title,
        is_cloned=is_cloned,
        voices=len({turn.speaker for record in records for turn in record.turns}),
        casts=len({record.cast_id for record in records}),
        mean_seconds=sum(record.seconds for record in records) / len(records),
        conditions=Counter(conditions),
        model_written=all(record.model_written for record in records),
        published_gates=ran_published_gates(manifest),
        audit=audit_section(audited),
        agreement=AGREEMENT,
    )


# The audit.


@dataclass(frozen=True)
class ViewResult(AuditResult):
    """The solvers' scores on all rows or on one half of the twins, with the chance there."""

    chance: float

    def labels(self) -> dict[str, str]:
        return super().labels() | {"Chance": f"{self.chance:.1%}"}


def _audit(rows: pa.Table, seed: int) -> AuditReport:
    return audit_items(list(records_in(rows, ItemRecord)), seed)


def audit_items(records: Sequence[ItemRecord], seed: int = 0) -> AuditReport:
    """Runs the blind solvers on the rows, against the chance that the words alone leave.

    `seed` decides the learned solver's folds.
    """
    for record in records:
        if not is_well_formed(record):
            raise InputError(f"Row {record.question_id} is not a well-formed item. Plan it again.")
    views = {"all rows": records}
    views |= {f"twins {name}": [r for r in records if r.variant == name] for name in "ab"}
    return AuditReport([_judge(view, rows, seed) for view, rows in views.items() if rows], _LEGEND)


def _judge(view: str, records: Sequence[ItemRecord], seed: int) -> ViewResult:
    """Scores every solver on these rows. One guesses on sizes of item that it cannot handle."""
    by_size = defaultdict(list)
    for record in records:
        by_size[len(_open_options(record))].append(record)
    over_chance: defaultdict[str, float] = defaultdict(float)
    for size, rows in by_size.items():
        table = _feature_table(rows)
        for name, right in (hand_written(table) | {LEARNED: learned(table, seed)}).items():
            if right is not None:
                over_chance[name] += right - len(rows) / size
    by_chance, total = sum(len(rows) / size for size, rows in by_size.items()), len(records)
    scores = {
        name: SolverScore.of(name, by_chance + extra, total, by_chance / total + _MARGIN)
        for name, extra in over_chance.items()
    }
    trained = scores.pop(LEARNED, None)
    ranked = tuple(sorted(scores.values(), key=lambda score: -score.accuracy))
    return ViewResult(view, total, ranked, trained, chance=round(by_chance / total, 4))


def _open_options(record: ItemRecord) -> dict[str, int]:
    """The options that the words leave open, in their order, each with its turn."""
    turns = {turn.option: index for index, turn in enumerate(record.turns)}
    return {option: turns[option] for option in record.options if option in turns}


def _feature_table(records: Sequence[ItemRecord]) -> FeatureTable:
    """What a blind solver sees of rows that have the same number of open options."""
    options = [tuple(_open_options(record)) for record in records]
    features = [[_option_features(r, *each) for each in _open_options(r).items()] for r in records]
    values = np.array([[list(option.values()) for option in row] for row in features], np.float32)
    return FeatureTable(
        features=Features(tuple(features[0][0]), values),
        context=np.array([_context(record) for record in records], np.float32),
        options=options,
        answers=np.array([own.index(r.answer) for own, r in zip(options, records, strict=True)]),
        recordings=np.unique([record.cast_id for record in records], return_inverse=True)[1],
    )


def _option_features(record: ItemRecord, option: str, index: int) -> dict[str, float]:
    turn, deciding = record.turns[index], record.turns[record.deciding_turn]
    # In `fts`, a player's place among the names against the spy's place among the clues.
    place = record.deciding_turn % len(_open_options(record))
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


# The checks.


def _check_benchmark(release: Release, plugins: Sequence[str]) -> Iterator[str]:
    """Verifies a release from its files alone, and yields each problem."""
    records, manifest = list(records_in(release.rows, ItemRecord)), release.manifest
    for record in records:
        yield from (f"{record.question_id}: {each}" for each in _check_row(record, manifest))
    yield from check_pairs(records)
    if manifest.preset == "decisions":
        yield from check_gold(release, records)
    yield from check_rows(release, ItemRecord, _check_audio)


def _check_row(record: ItemRecord, manifest: Manifest) -> Iterator[str]:
    yield from check_words(record)
    if record.benchmark != manifest.preset:
        yield "its benchmark is not the manifest's"
    gates = manifest.gates
    for index, turn in enumerate(record.turns):
        scores = turn.scores or Scores()
        if reason := stored_rejection(scores, gates):
            yield f"turn {index} does not pass the gates ({reason})"
    if record.closest_voices is None or not record.closest_voices <= gates.similarity:
        yield "its voices are not distinct"


def check_words(record: ItemRecord) -> Iterator[str]:
    """Yields the problems of a row that need neither audio nor scores, so it suits a plan too."""
    if not SAFE_ID.fullmatch(name := record.question_id) or name[:-2] != record.pair_id:
        yield "its id is not its pair's, or not safe as a file name"
    if not is_well_formed(record):
        yield "is no well-formed item"
        return
    right = answer(record.turns, record.deciding_turn)
    if not right == record.answer == record.options[record.answer_idx]:
        yield "its answer is not the one that its turns give"
    if record.instruction != instruction(record.benchmark, record.question, record.options):
        yield "its instruction is not that of its question and options"
    if len({turn.sex for turn in record.turns}) > 1:
        yield "its speakers are not of one sex"
    if record.benchmark != "exam" and not all(
        re.search(rf"(?<!\w){re.escape(turn.option)}(?!\w)", turn.text, re.IGNORECASE)
        for turn in record.turns
        if turn.option
    ):
        yield "a turn does not say its option"
    if record.benchmark == "fts":
        yield from _check_game(record)
    elif record.benchmark == "decisions":
        yield from check_meeting(record)
    elif record.turns[record.deciding_turn].text != record.question:
        yield "its question is not the one that is spoken"


def _check_game(record: ItemRecord) -> Iterator[str]:
    """Yields the ways in which a row breaks the rules of Find the Spy."""
    count = len(record.options)
    speakers = [turn.speaker for turn in record.turns]
    named, giving = speakers[:count], speakers[count:]
    if named == giving or sorted(named) != sorted(giving):
        yield "its players do not each give one clue, in another order"
    words = [word_of_clue().get(turn.text) for turn in record.turns[count:]]
    odd = [count + place for place, word in enumerate(words) if words.count(word) == 1]
    if None in words or len(set(words)) != 2 or odd != [record.deciding_turn]:
        yield "the spy's clue is not the only one for another word"


def check_pairs(records: Sequence[ItemRecord]) -> Iterator[str]:
    """Yields each pair whose twins differ in more than voices or share an answer, and repeats."""
    pairs = defaultdict(list)
    for record in records:
        pairs[record.pair_id].append(record)
    for pair_id, twins in pairs.items():
        if sorted(twin.variant for twin in twins) != ["a", "b"]:
            yield f"{pair_id}: is not one row and one twin"
            continue
        first, second = (twin.model_dump(exclude=_MAY_DIFFER_IN_TWINS) for twin in twins)
        if differing := [name for name in first if first[name] != second[name]]:
            yield f"{pair_id}: its twins differ in {', '.join(differing)}"
        if twins[0].answer == twins[1].answer:
            yield f"{pair_id}: its twins have the same answer"
    said = Counter(twins[0].words for twins in pairs.values())
    if repeats := sum(count - 1 for count in said.values()):
        yield f"{RECORDS_FILE}: {repeats} items repeat the words of another"


@dataclass(frozen=True)
class _TurnsSketch(Sketch):
    """Enough of a row's audio to compare it with its twin's."""

    heard: list[tuple[str | None, str]]  # the speaker and the digest of the pauses and each turn

    def problems_beside(self, twin: Self) -> Iterator[str]:
        parts = zip(self.heard, twin.heard, strict=False)
        if any((own[0] == other[0]) != (own[1] == other[1]) for own, other in parts):
            yield "must differ from its twin in just the turns that another voice speaks"


def _check_audio(row: dict[str, Any], record: ItemRecord) -> Iterator[Finding]:
    try:
        audio = decode_flac((row["audio"] or {}).get("bytes") or b"")
    except (soundfile.SoundFileError, ValueError):
        yield "its audio does not decode as 16 kHz mono"
        return
    if not is_well_formed(record) or len(audio) != sample_at(record.seconds):
        yield "its audio is not as long as its turns"
        return
    parts = np.split(audio, [sample_at(t) for turn in record.turns for t in (turn.start, turn.end)])
    spoken, pauses = parts[1::2], np.concatenate(parts[::2])
    yield from _check_levels(record, spoken, pauses)
    heard: list[tuple[str | None, str]] = [(None, audio_digest(pauses))]
    heard += zip((t.speaker for t in record.turns), map(audio_digest, spoken), strict=True)
    yield _TurnsSketch(record.pair_id, heard)


def _check_levels(record: ItemRecord, spoken: Sequence[Samples], pauses: Samples) -> Iterator[str]:
    if not all(turn.any() for turn in spoken):
        yield "a turn is silent"
    stated = noise_level(record)
    if not stated / _LEVEL_TOLERANCE <= rms(pauses) <= stated * _LEVEL_TOLERANCE:
        yield "its pauses are not at the level of its condition"


BENCHMARK = ReleaseKind(
    schema=ITEM_SCHEMA,
    count=counts_of,
    audit=_audit,
    card=_card,
    check=_check_benchmark,
    find_removal=find_removal,
    json_files=gold_files,
)
