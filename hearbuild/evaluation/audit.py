"""The audit, which shows that a release's answers cannot be guessed.

Blind solvers see a row's question, options and words, but no speakers. Rule-based ones each use one
feature, and a learned one uses all. A second set tells voices apart, but does not know whom the
question is about. Each solver gives how many rows it gets right, with ties shared out evenly.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from string import ascii_uppercase
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController, threadpool_limits

from hearbuild.errors import InputError
from hearbuild.languages import Language, recorded_language
from hearbuild.planning.ranking import chance_heard
from hearbuild.planning.rows import UNRECORDED, RowRecord
from hearbuild.questions.features import (
    SHARING,
    TALK,
    VOICE_FEATURES,
    Cast,
    Features,
    Indexes,
    Values,
    count_features,
    credit,
    is_given_away,
    range_features,
    range_splice_features,
    splice_features,
    stacked,
    utterance_features,
    words_held,
)
from hearbuild.questions.options import OrderTask
from hearbuild.questions.question import (
    LETTERS,
    Question,
    Task,
    as_proposal,
    contenders,
    is_well_formed,
)
from hearbuild.questions.tasks import TASKS, in_order, meanings
from hearbuild.questions.transcript import ClipText, transcript_from, transcript_of, whole_sentences
from hearbuild.release.audit_report import (
    CONFIDENCE,
    HIGHEST_FLOOR,
    LEARNED,
    MIN_ROWS_TO_TELL,
    OVER_CHANCE,
    AuditReport,
    RecipeResult,
    SolverScore,
    TaskResult,
    VoiceResult,
)
from hearbuild.timeline import Timeline

_FOLDS = 4  # of the learned solver's cross-validation

# For these features every rank is a solver, and not just the lowest and the highest.
_PLACES = {
    "position": ("earliest", "second earliest", "middle in time", "second latest", "latest"),
    "number": ("least", "second least", "middle number", "second greatest", "greatest"),
}


_RAREST_VOICE = "rarest voice"


_Columns = dict[str, list[Any]]

# The accuracy that a rule-based solver may reach, and that the learned one may. Chance is 0.2.
_LIMITS = (0.25, 0.30)
# Higher for counting tasks, where few of the five counts are plausible.
_COUNT_LIMITS = (0.40, 0.45)


@dataclass(frozen=True)
class FeatureTable:
    """The rows of one task, as the blind solvers see them."""

    features: Features
    context: Values
    options: Sequence[tuple[str, ...]]
    answers: Indexes
    recordings: Indexes

    @classmethod
    def of(cls, seen: Mapping[str, Sequence[Any]], places: Sequence[int]) -> "FeatureTable":
        """Gathers the rows at `places`, from columns of what each row shows a blind solver."""
        own = {name: [values[place] for place in places] for name, values in seen.items()}
        return cls(
            features=Features(own["feature_names"][0], np.concatenate(own["features"])),
            context=np.array(own["context"], np.float32),
            options=own["options"],
            answers=np.array(own["answer_idx"]),
            recordings=np.unique(own["recording"], return_inverse=True)[1],
        )


class _VoicedRow(NamedTuple):
    """A row as it looks to a solver that tells voices apart."""

    contends: Values  # by option: whether it is right for some speaker
    features: Values  # by option and feature
    answer_idx: int
    floor: float  # the accuracy of trying each speaker in turn
    is_certain: bool  # the voices alone give the answer away


def audit(records: Iterable[RowRecord], seed: int = 0) -> AuditReport:
    """Runs every solver on the rows of each task, and says which are over their limits.

    `seed` decides the learned solver's folds.
    """
    with threadpool_limits(1, "blas"):  # the products are small, and threads only wait for cores
        return _audit(records, seed)


def _audit(records: Iterable[RowRecord], seed: int) -> AuditReport:
    by_task: dict[str, _Columns] = defaultdict(lambda: defaultdict(list))
    tasks, recipes = dict(TASKS.shipped), set()
    for record in records:
        tasks[record.task] = record.as_task(tasks)  # a plug-in's rows must all be like its first
        question, timeline = record.as_question(tasks), record.as_timeline()
        _check(record, question, timeline)
        cast = Cast(
            timeline, dict(record.sexes or ()), record.option_speakers or (), question.language
        )
        recipe = (record.recipe or UNRECORDED) if record.swap else None
        recipes.add(recipe)
        labels = {
            "ids": (record.clip_id, record.question_id),
            "pair": record.pair_id,
            "recipe": recipe,
            "heard": _heard(question, cast, record.answer_idx),
        }
        for name, value in (_seen_blind(record) | labels).items():
            by_task[record.task][name].append(value)
    results: list[TaskResult] = []
    by_voice: list[VoiceResult] = []
    by_recipe: list[RecipeResult] = []
    for task in [tasks[name] for name in in_order(by_task)]:
        seen = by_task.pop(task.name)
        rows = sorted(range(len(seen["ids"])), key=seen["ids"].__getitem__)
        originals = [row for row in rows if not seen["recipe"][row]]
        has_twins = len(originals) < len(rows)
        for view, own in {"all": rows, "originals": originals if has_twins else []}.items():
            if own:
                results.append(_judge(task, view, FeatureTable.of(seen, own), seed))
            if voiced := [seen["heard"][row] for row in own if seen["heard"][row]]:
                by_voice.append(_judge_by_voice(task, view, voiced, has_twins))
        if len(recipes - {None}) > 1:
            by_recipe += _judge_recipes(task, seen, rows, seed)
    counting = " and ".join(in_order(name for name in tasks if tasks[name].options == "counts"))
    legend = (
        f"Chance is 20%. Intervals are {CONFIDENCE:.0%}. A task is over the limit when a whole "
        f"interval lies above\n{_LIMITS[0]:.0%} (rule-based) or {_LIMITS[1]:.0%} (learned); "
        f"for the counting tasks, {counting}, {_COUNT_LIMITS[0]:.0%} or {_COUNT_LIMITS[1]:.0%}."
    )
    asks = meanings(each.task for each in results)
    return AuditReport(
        results=results, legend=legend, by_recipe=by_recipe, meanings=asks, by_voice=by_voice
    )


def _check(record: RowRecord, question: Question, timeline: Timeline) -> None:
    revoiced = record.swap.utterance if record.swap else 0
    if not (
        is_well_formed(question, timeline)
        and 0 <= record.answer_idx < len(LETTERS)
        and 0 <= revoiced < len(record.timeline)
        and record.clip_start < record.clip_end
    ):
        raise InputError(
            f"Row {record.question_id} is no well-formed {record.task} question. Plan it again."
        )


def _judge(task: Task, view: str, table: FeatureTable, seed: int) -> TaskResult:
    count = len(table.answers)
    limit, learned_limit = _COUNT_LIMITS if task.options == "counts" else _LIMITS
    scores = [
        SolverScore.of(name, right, count, limit) for name, right in hand_written(table).items()
    ]
    right = learned(table, seed)
    return TaskResult(
        view=view,
        rows=count,
        hand_written=tuple(sorted(scores, key=lambda score: -score.accuracy)),
        learned=None if right is None else SolverScore.of(LEARNED, right, count, learned_limit),
        task=task.name,
    )


def _judge_recipes(
    task: Task, seen: _Columns, rows: Sequence[int], seed: int
) -> Iterator[RecipeResult]:
    """Judges each recipe's twins with their originals, since the limits are for pairs."""
    pair_of, recipe_of = seen["pair"], seen["recipe"]
    for recipe in sorted(set(filter(None, recipe_of))):
        pairs = {pair_of[row] for row in rows if recipe_of[row] == recipe}
        own = [row for row in rows if pair_of[row] in pairs and recipe_of[row] in (None, recipe)]
        result = _judge(task, "pairs", FeatureTable.of(seen, own), seed)
        yield RecipeResult(**vars(result), recipe=recipe)


def _seen_blind(record: RowRecord) -> dict[str, Any]:
    """What a solver that hears nothing can know of the row, by column."""
    language = recorded_language(record.language)
    transcript = transcript_from(tuple([turn.text for turn in record.timeline]), language)
    context = [
        *count_features(transcript, None).values(),
        record.rank or 0,
        record.swap is not None,
    ]
    count = "".join(transcript.texts).count
    context += [sum(map(count, language.question_marks)), count("-")]
    context += [anchor / len(transcript.texts) for anchor in record.anchors or ()]
    if record.phrase is not None:
        context += [*count_features(transcript, record.phrase).values(), len(record.phrase)]
        context.append(len(record.phrase.split()))
    features = _features(record, transcript)
    return {
        "recording": f"{record.source_corpus}/{record.recording_id}",
        "options": record.options,
        "answer_idx": record.answer_idx,
        "feature_names": _once(features.names),
        "features": features.values,  # tell the options apart
        "context": np.array(context, np.float32),  # the same for every option
    }


def _features(record: RowRecord, transcript: ClipText) -> Features:
    # Of a twin, the solver is told which utterance is synthetic, as a splice detector would be.
    revoiced = record.swap.utterance if record.swap else None
    if record.option_utterances is not None:
        options = np.array([record.option_utterances])
        anchors = np.array([record.anchors or ()], np.int64)
        return _joined(
            utterance_features(transcript, options, anchors),
            splice_features(options, anchors, revoiced),
            _style_features(transcript, record.option_utterances, record.anchors or ()),
        )
    if record.option_ranges is not None:
        starts, ends = np.array([record.option_ranges], np.float32).transpose(2, 0, 1)
        turn = None if revoiced is None else record.as_timeline()[revoiced]
        return _joined(
            range_features(transcript, record.clip_end - record.clip_start, starts, ends),
            range_splice_features(starts, ends, turn),
        )
    if record.option_speakers is not None:
        return stacked({"position": np.arange(len(LETTERS), dtype=np.float32)[None]})
    return stacked({"number": np.array([[int(option) for option in record.options]], np.float32)})


def _joined(*parts: Features) -> Features:
    names = tuple(name for part in parts for name in part.names)
    return Features(names, np.concatenate([part.values for part in parts], axis=-1))


def _style_features(
    transcript: ClipText, options: Sequence[int], anchors: Sequence[int]
) -> Features:
    """Features of writing style. The planner does not balance these, so they test it afresh."""
    own, likeness = _tables(transcript)
    chosen = list(options)
    features = {name: values[chosen] for name, values in own.items()}
    for name, table in likeness.items():
        features[f"{name} like the other options'"] = table[chosen][:, chosen].sum(axis=1)
        if anchors:
            features[f"{name} like the anchor's"] = table[anchors[0], chosen]
    return stacked({name: values[None] for name, values in features.items()})


@lru_cache(maxsize=2)
def _tables(transcript: ClipText) -> tuple[dict[str, Values], dict[str, Values]]:
    """Each utterance's style, and how alike every two utterances are, each by feature."""
    language = transcript.language
    own = {
        "mean word length": [
            sum(map(len, words)) / max(len(words), 1) for words in transcript.words
        ],
        # The planner prefers to re-voice common words, which must not give an option away.
        "commonness of its words": [chance_heard(said, language) for said in transcript.said],
        "commas": [sum(map(text.count, language.commas)) for text in transcript.texts],
        "cut-off words": [sum(word.endswith("-") for word in words) for words in transcript.words],
    }
    for person, forms in language.persons.items():
        own[f'uses of "{person}"'] = [sum(map(words.count, forms)) for words in transcript.words]
    lines = list(map(language.word_gap.join, transcript.words))
    size = 4 if language.word_gap else 2  # about a word's start
    habits = language.function_words | language.fillers
    likeness = {
        "spelling": _cosines([[s[i : i + size] for i in range(len(s) - size + 1)] for s in lines]),
        "small words": _cosines([[w for w in words if w in habits] for words in transcript.words]),
    }
    return {name: np.array(values, np.float32) for name, values in own.items()}, likeness


def _cosines(bags: list[list[str]]) -> Values:
    held, _ = words_held(bags)
    shared = held @ held.T
    norms = np.sqrt(np.maximum(shared.diagonal(), 1))
    np.fill_diagonal(shared, 0)
    cosines: Values = shared / norms / norms[:, None]
    return cosines


@cache
def _once(names: tuple[str, ...]) -> tuple[str, ...]:
    """One shared copy of the names, since each row's own would outweigh its values."""
    return names


def hand_written(table: FeatureTable) -> dict[str, float]:
    """How many rows each rule-based solver gets right, by its name."""
    count = table.features.values.shape[1]
    right = {
        f"always {ascii_uppercase[n]}": float((table.answers == n).sum()) for n in range(count)
    }
    right["commonest answer"] = _commonest_elsewhere(table)
    below, above = _below_and_above(table.features.values, table.answers)
    by_place = [credit(below, above, n, count).sum(axis=0, dtype=float) for n in range(count)]
    for column, feature in enumerate(table.features.names):
        if feature in _PLACES:
            right |= {name: by_place[place][column] for place, name in enumerate(_PLACES[feature])}
        else:
            right[f"lowest: {feature}"] = by_place[0][column]
            right[f"highest: {feature}"] = by_place[-1][column]
    return right


def _commonest_elsewhere(table: FeatureTable) -> float:
    """The score of picking the option that is most often right in other rows."""
    golds = [options[answer] for options, answer in zip(table.options, table.answers, strict=True)]
    tally = Counter(golds)
    if table.features.names == ("number",):
        scores = [[tally[option] for option in options] for options in table.options]
    else:
        # Twins and neighbouring questions share options, so a whole recording is left out.
        own = Counter(zip(table.recordings, golds, strict=True))
        scores = [
            [tally[option] - own[recording, option] for option in options]
            for recording, options in zip(table.recordings, table.options, strict=True)
        ]
    return _right_by_score(np.array(scores, np.float32), table)


def _right_by_score(scores: Values, table: FeatureTable) -> float:
    below, above = _below_and_above(scores, table.answers)
    count = scores.shape[1]
    return float(credit(below, above, count - 1, count).sum(dtype=float))


def learned(table: FeatureTable, seed: int) -> float | None:
    """How many rows boosted trees get right, on every feature and cross-validated by recording.

    None with too few rows or recordings.
    """
    recordings = table.recordings.max() + 1
    if len(table.answers) < MIN_ROWS_TO_TELL or recordings < 2:
        return None
    from sklearn.ensemble import HistGradientBoostingClassifier

    pools = ThreadpoolController().select(user_api="openmp")
    options = table.features.values.shape[1]
    is_right = table.answers[:, None] == np.arange(options)
    folds = np.random.default_rng(seed).permutation(recordings)[table.recordings] % _FOLDS
    scores = np.zeros(is_right.shape, np.float32)
    for fold in np.unique(folds):
        held_out = folds == fold
        model = HistGradientBoostingClassifier(
            max_iter=60, max_leaf_nodes=16, max_bins=32, early_stopping=False, random_state=seed
        )
        with pools.limit(limits=1):  # where a core is busy, threads that wait for it are far slower
            model.fit(_model_inputs(table, ~held_out), is_right[~held_out].ravel())
            guesses = model.decision_function(_model_inputs(table, held_out))
        scores[held_out] = guesses.reshape(-1, options)
    return _right_by_score(scores, table)


def _model_inputs(table: FeatureTable, rows: NDArray[np.bool_]) -> NDArray[np.float64]:
    """For each option of these rows: its features, their ranks, and the row's context."""
    values, context = table.features.values[rows], table.context[rows]
    count, options, features = values.shape
    # In the type that scikit-learn wants, or it would hold a second copy.
    inputs = np.empty((count, options, 2 * features + context.shape[1]))
    for option in range(options):
        ranks = np.subtract(*_below_and_above(values, option))
        inputs[:, option] = np.hstack([values[:, option], ranks, context])
    return inputs.reshape(-1, inputs.shape[-1])


def _heard(question: Question, cast: Cast, answer_idx: int) -> _VoicedRow | None:
    """What a solver that tells voices apart knows of a row. None if it is about no one speaker."""
    task = question.task
    proposal, items = as_proposal(question, cast.samples, [answer_idx])
    if (found := contenders(task, cast, [proposal], np.array([items]))) is None:
        return None
    contends, most = found[0][0], int(found[0].sum()) or len(LETTERS)
    if question.option_utterances and not isinstance(task, OrderTask):
        # Any sentence could be offered. With under five voices one is doubled, and so is wrong.
        offered = {cast.timeline[index].speaker for index in question.option_utterances}
        voices = len(offered | _quotable_voices(cast.timeline, cast.language))
        most = len(LETTERS) if voices >= len(LETTERS) else max(voices - 1, 1)
    is_certain = bool(is_given_away(*found, answer_idx))
    return _VoicedRow(
        contends=contends,
        features=found[1].values[0].copy(),
        answer_idx=answer_idx,
        floor=1 / most,
        is_certain=is_certain,
    )


@lru_cache(maxsize=8)
def _quotable_voices(timeline: Timeline, language: Language) -> set[str]:
    transcript = transcript_of(timeline, language)
    quotable = transcript.quotable & whole_sentences(timeline, transcript)
    return {timeline[index].speaker for index in quotable}


def _judge_by_voice(
    task: Task, view: str, rows: Sequence[_VoicedRow], has_twins: bool
) -> VoiceResult:
    """Scores the solvers that tell voices apart on one task's rows.

    Guessing the main speaker is judged only where the task has no twins. It beats the floor on
    originals, since a swap usually takes a line from whoever has most, but seldom gets both rows of
    a pair.
    """
    contends, features, answers, floors, are_certain = map(np.array, zip(*rows, strict=True))
    contends[~contends.any(axis=1)] = True

    def right_by(scores: Values) -> float:
        is_best = scores == scores.max(axis=1, keepdims=True)
        return float((is_best[np.arange(len(rows)), answers] / is_best.sum(axis=1)).sum())

    right = {"any speaker's option": right_by(contends)}
    if task.options == "utterances":
        right[_RAREST_VOICE] = right_by(-features[..., VOICE_FEATURES.index(SHARING)])
    for column, name in enumerate(VOICE_FEATURES):
        for side, sign in (("lowest", -1), ("highest", 1)):
            scores = np.where(contends, sign * features[..., column], -np.inf)
            right[f"{side}: {name}"] = right_by(scores)
    floor = round(float(floors.mean()), 4)
    limit = round(min(floor, HIGHEST_FLOOR) + OVER_CHANCE, 4)
    judged = [
        SolverScore.of(name, count, len(rows), limit)
        for name, count in right.items()
        if not (has_twins and name.endswith(TALK))
    ]
    return VoiceResult(
        view=view,
        rows=len(rows),
        hand_written=tuple(sorted(judged, key=lambda score: -score.accuracy)),
        learned=None,
        task=task.name,
        floor=floor,
        certain=int(are_certain.sum()),
        main_speaker=round(right[f"highest: {TALK}"] / len(rows), 4),
    )


def _below_and_above(values: Values, option: Indexes | int) -> tuple[Values, Values]:
    """How many options of each question are below and above this one, by feature."""
    own = values[np.arange(len(values)), option][:, None]
    below = (values < own).sum(axis=1, dtype=np.float32)
    above = (values > own).sum(axis=1, dtype=np.float32)
    return below, above
