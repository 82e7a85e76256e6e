"""Writing a clip's questions, given the swaps that it has, in the wordings that the build uses."""

import pickle
from array import array
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from hearbuild.errors import InputError, abridged
from hearbuild.languages import ENGLISH, LANGUAGES
from hearbuild.parallel import forked_map
from hearbuild.planning.bias import RANKED_OPTIONS, Ranks, feature_ranks
from hearbuild.planning.clips import VoiceBank
from hearbuild.planning.distractors import CLIPS_A_BATCH, ClipsWithSwaps, OptionSampler
from hearbuild.planning.rows import QuestionGroup, Row, Swap, Topic, Twin
from hearbuild.plugins import running
from hearbuild.questions.facts import ClipFacts
from hearbuild.questions.features import count_features
from hearbuild.questions.question import (
    Question,
    Task,
    answer,
    as_proposal,
    is_consistent,
    is_worth_asking,
    overlap_label,
    write_question,
)
from hearbuild.questions.tasks import TASKS, find_tasks
from hearbuild.questions.wordings import (
    PRESETS,
    WHO,
    Entries,
    Naming,
    entries_of,
    naming_in,
    placeholders,
    shipped,
    with_phrases,
)
from hearbuild.settings import Settings
from hearbuild.settings.groups import SHIPPED_WORDINGS
from hearbuild.settings.loading import read_config
from hearbuild.storage.hashing import digest
from hearbuild.timeline import Clip, Excerpt, Timeline

MAX_HARD_NEGATIVES = 3  # for one original in `cash`; in `hear` it has one twin
# A clip's questions are kept for this many sets of swaps:
# its first choice, the swaps hoped for, and those that have passed.
_VERSIONS_KEPT = 3

_all_but_clip = attrgetter(*(field.name for field in fields(QuestionGroup)[1:]))
"""A group's fields for another process, without the clip, whose words would be pickled too."""
_all_but_task = attrgetter(*(field.name for field in fields(Question)[1:]))


class Drafter:
    """Writes each clip's question groups, and turns the chosen ones into rows.

    The same clip and swaps always give the same questions, whenever they are asked for, so a spare
    swap's are written only once it is needed.

    Args:
        model_labelled: The keys of the recordings whose transcripts a model made.
    """

    def __init__(self, settings: Settings, bank: VoiceBank, model_labelled: frozenset[str]) -> None:
        self._settings = settings
        self._bank = bank
        self._model_labelled = model_labelled
        self.language = settings.spoken
        self.tasks = find_tasks(settings.plugins)
        self._asked = settings.tasks
        self._wordings = wordings_for(settings, self.tasks.values())
        self._twinned = twinned_tasks(settings)
        self._sampler = OptionSampler(settings)
        self._facts: dict[str, bytes] = {}
        self._written: dict[str, dict[tuple[Swap, ...], list[QuestionGroup]]] = defaultdict(dict)
        self.only_for_twins: set[str] = set()  # ids of clips that get no other question
        self._alone: dict[QuestionGroup, QuestionGroup] = {}

    @property
    def new_tasks(self) -> list[Task]:
        """The tasks for which questions are written to suit a swap."""
        return self._twinned

    def already_served(self, facts: ClipFacts, swap: Swap) -> list[Topic]:
        """The topics of the questions that exist before any is drafted, and that the swap flips.

        Only a `FrozenDrafter` has such questions.
        """
        return []

    def may_join(self, swap: Swap, twins: Sequence[Twin]) -> bool:
        """Whether the swap may give a further twin to a question that has these.

        With a matched control the original holds one splice, so its twins must share that slot.
        """
        same_slot = all(twin.swap.utterance == swap.utterance for twin in twins)
        return same_slot or not self._settings.swaps.matched_control

    def facts(self, clip: Clip) -> ClipFacts:
        """The clip's facts: those that were put aside, or else new ones."""
        if saved := self._facts.get(clip.id):
            return ClipFacts.load(clip, saved)
        voices = self._bank.voices(clip, self._settings.seed)
        sexes = self._bank.sexes(clip, voices)
        return ClipFacts(clip, tuple(voices), sexes, self._settings.questions.naming, self.language)

    def put_aside(self, clip: Clip, saved: bytes) -> None:
        """Keep the result of `ClipFacts.save`, for when the clip's questions are written."""
        self._facts[clip.id] = saved

    def rows(self, clip: Clip, groups: Sequence[QuestionGroup]) -> Iterator[Row]:
        """The rows of these groups of one clip: each original, then its twins."""
        voices = self._bank.voices(clip, self._settings.seed)
        sexes = self._bank.sexes(clip, voices)
        for group in groups:
            yield from self._rows_of(group, voices, sexes)

    def _rows_of(
        self, group: QuestionGroup, voices: Mapping[str, Excerpt], sexes: Mapping[str, str]
    ) -> Iterator[Row]:
        question = group.question(self.tasks[group.task])

        def row(question_id: str, variant: str, twin: Twin | None = None) -> Row:
            return Row(
                question_id=question_id,
                pair_id=None if variant == "none" else group.id,
                variant=variant,
                clip=group.clip,
                question=question,
                answer_idx=(twin or group).answer_idx,
                overlap=group.overlap,
                swap=twin.swap if twin else None,
                reference_voice=voices.get(question.reference_speaker or ""),
                option_voices=tuple(voices[label] for label in question.option_speakers or ()),
                model_labelled=group.clip.recording in self._model_labelled,
                sexes=sexes,
            )

        if self._settings.preset == "cash":
            yield row(group.id, "original")
            for twin in group.twins:
                yield row(f"{group.id}_{twin.swap.recipe}_{twin.swap.id}", "hard_negative", twin)
        elif group.twins:
            yield row(f"{group.id}_original", "original")
            yield row(f"{group.id}_hallucinated", "hallucinated", group.twins[0])
        else:
            yield row(group.id, "none")

    def fit(self, sample: ClipsWithSwaps, forks: int) -> None:
        """Learn from these clips which distractors leave no shortcut."""
        kinds = {
            (task.name, has_twin): task
            for task in self._asked
            if task.options in RANKED_OPTIONS
            for has_twin in (True, False)
            if (task in self._twinned if has_twin else task.stands_alone)
        }
        self._sampler.fit(kinds, sample, self.facts, forks)

    def write_all(self, wanted: ClipsWithSwaps, forks: Callable[[int], int]) -> Iterator[Clip]:
        """Write these clips' groups for later calls of `groups`, and yield each clip when done.

        `forks` gives the number of processes to use for so many clips.
        """
        wanted = [(clip, swaps) for clip, swaps in wanted if swaps not in self._written[clip.id]]

        def draft(index: int) -> list[tuple[Any, ...]]:
            clip, swaps = wanted[index]
            return list(map(_all_but_clip, self._draft_anew(clip, swaps)))

        drafts = forked_map(draft, range(len(wanted)), forks(len(wanted)), CLIPS_A_BATCH)
        for (clip, swaps), drafted in zip(wanted, drafts, strict=True):
            self._keep(clip, swaps, [QuestionGroup(clip, *values) for values in drafted])
            yield clip
        self._sampler.forget()

    def groups(self, clip: Clip, swaps: tuple[Swap, ...]) -> list[QuestionGroup]:
        """The clip's questions: with twins in the tasks that these swaps flip, else without."""
        versions = self._written[clip.id]
        if swaps not in versions:
            self._keep(clip, swaps, self._draft_anew(clip, swaps))
        return versions[swaps]

    def _draft_anew(self, clip: Clip, swaps: tuple[Swap, ...]) -> list[QuestionGroup]:
        if clip.id in self.only_for_twins and not swaps:
            return []
        return self._draft(self.facts(clip), swaps, list(self._written[clip.id].values()))

    def _keep(self, clip: Clip, swaps: tuple[Swap, ...], groups: list[QuestionGroup]) -> None:
        versions = self._written[clip.id]
        if len(versions) == _VERSIONS_KEPT:
            del versions[list(versions)[1]]
        versions[swaps] = groups

    def without_twins(self, group: QuestionGroup) -> QuestionGroup:
        """The group's original alone, with its overlap label worked out anew."""
        if group not in self._alone:
            question = group.question(self.tasks[group.task])
            overlap = overlap_label(question, group.clip, [group.answer_idx])
            self._alone[group] = replace(group.with_twins(()), overlap=overlap)
        return self._alone[group]

    def _draft(
        self, facts: ClipFacts, swaps: tuple[Swap, ...], earlier: Sequence[list[QuestionGroup]]
    ) -> list[QuestionGroup]:
        """Write the clip's groups for these swaps.

        `earlier` has its groups for other swaps. Those without twins are reused from there.
        """
        groups: list[QuestionGroup] = []
        for task in self._asked:
            asked: set[Hashable] = set()
            with running(task):
                paired = [
                    group
                    for swap in (swaps if task in self._twinned else ())
                    for group in self._write(task, facts, swap, swaps, asked)
                ]
                if paired or facts.clip.id in self.only_for_twins:
                    groups += paired
                    continue
                for version in earlier:
                    own = [group for group in version if group.task == task.name]
                    if not any(group.twins for group in own):
                        groups += own
                        break
                else:
                    groups += self._write(task, facts, None, (), asked)
        return groups

    def _write(
        self,
        task: Task,
        facts: ClipFacts,
        swap: Swap | None,
        swaps: Sequence[Swap],
        asked: set[Hashable],
    ) -> Iterator[QuestionGroup]:
        """Write the task's questions that `swap` flips, or with None those without a twin.

        `swaps` are all of the clip's, which may add further twins. `asked` collects the subjects
        that are used up.
        """
        clip, weights = facts.clip, self._sampler.weights.get((task.name, swap is not None))
        for proposals, options, ranks, _, rng in self._sampler.draw(task, facts, swap, asked):
            chosen = weights.draw(ranks, rng) if weights else rng.randrange(len(options))
            proposal, items = proposals[chosen], options[chosen].tolist()
            rng.shuffle(items)
            timelines = [clip.timeline, swap.twin_of(clip)] if swap else [clip.timeline]
            wordings = self._wordings[task.name]
            question = write_question(task, proposal, items, facts, timelines, wordings, rng)
            answers = [items.index(item) for item in proposal.right]
            if not _holds(question, facts, timelines, answers):
                continue
            asked.update(task.subjects(proposal, facts))
            twins = [Twin(swap, answers[1])] if swap else []
            if self._settings.preset == "cash" and swap and not task.flips_need_clip:
                others = [other for other in swaps if self.may_join(other, twins)]
                twins += _further_twins(question, facts, answers, others)
            yield make_group(
                name=_group_id(clip, question),
                facts=facts,
                question=question,
                answer_idx=answers[0],
                twins=twins,
                tie_break=rng.random(),
                ranks=None if len(twins) > 1 else ranks[chosen],
            )


def twinned_tasks(settings: Settings) -> list[Task]:
    """The tasks of the mix that get twins in this preset."""
    is_cash = settings.preset == "cash"
    tasks = [task for task in settings.tasks if not settings.swaps.lacks_control_for(task)]
    return [task for task in tasks if task.can_flip and (is_cash or task.needs_twin)]


def asks_for_pairs(settings: Settings) -> bool:
    """Whether the mix has a task that cannot be asked without a twin."""
    return any(task.needs_twin for task in settings.tasks)


def make_group(
    name: str,
    facts: ClipFacts,
    question: Question,
    answer_idx: int,
    twins: Sequence[Twin],
    tie_break: float,
    ranks: Ranks | None = None,
) -> QuestionGroup:
    """A question and its twins as a group, with all that balancing needs to know of them.

    Args:
        name: The group's id.
        answer_idx: The original's right option.
        tie_break: A random number, by which otherwise equal groups are ordered.
        ranks: The rows' `feature_ranks`, if the caller has them already.
    """
    answers = [answer_idx, *[twin.answer_idx for twin in twins]]
    if ranks is None:
        proposal, items = as_proposal(question, facts.voices, answers)
        rows = [(answer_idx, None), *((t.answer_idx, t.swap.revoicing(facts.clip)) for t in twins)]
        ranks = feature_ranks(question.task, facts, [proposal], np.array([items]), rows)
    is_count = question.task.options == "counts"
    features = count_features(facts.transcript, question.phrase) if is_count else {}
    about = [facts.clip.utterances[index] for index in question.anchors]
    if question.option_utterances:
        about.append(facts.clip.utterances[question.option_utterances[answer_idx]])
    overlap = overlap_label(question, facts.clip, answers)

    def labelled(twin: Twin) -> Twin:
        own = [answer_idx, twin.answer_idx]
        label = overlap if own == answers else overlap_label(question, facts.clip, own)
        return Twin(twin.swap, twin.answer_idx, label)

    return QuestionGroup(
        id=name,
        clip=facts.clip,
        task=question.task.name,
        answer_idx=answer_idx,
        twins=tuple(map(labelled, twins)),
        row_count=len(answers),
        overlap=overlap,
        ranks=ranks.tobytes(),
        counts=tuple(int(question.options[index]) for index in answers) if is_count else (),
        count_features=tuple(features.values()),
        about=array("d", [time for said in about for time in (said.start, said.end)]).tobytes(),
        anchors=question.anchors,
        tie_break=tie_break,
        written=pickle.dumps(_all_but_task(question)),
    )


def _group_id(clip: Clip, question: Question) -> str:
    """An id that hashes what is asked, and never the wording, a recipe or a take."""
    asked = (question.anchors, question.reference_speaker, question.phrase, question.rank)
    stem = digest(clip.id, question.task.name, asked, question.options, question.option_speakers)
    return f"{clip.id}_{question.task}_{stem[:12]}"


def _holds(
    question: Question, facts: ClipFacts, timelines: list[Timeline], answers: list[int]
) -> bool:
    """Whether the task's answer function, which has the last word, gives these fair answers.

    A plug-in's question must also pass what `verify` checks.
    """
    if answers != [answer(question, timeline) for timeline in timelines]:
        return False
    if not all(map(partial(question.task.is_fair, question), timelines, answers)):
        return False
    return question.task.name in TASKS.shipped or (
        question.reference_speaker in (None, *facts.voices)
        and all(is_consistent(question, timeline) for timeline in timelines)
    )


def _further_twins(
    question: Question, facts: ClipFacts, answers: list[int], swaps: Sequence[Swap]
) -> list[Twin]:
    """The twins from a clip's other swaps that flip the question too, each to a new answer."""
    twins: dict[int, Twin] = {}
    for swap in swaps:
        if swap.topic(question.task.name, question.anchors) in swap.asked_elsewhere:
            continue
        moved = answer(question, timeline := swap.twin_of(facts.clip))
        if moved is None or moved in answers or moved in twins:
            continue
        if is_worth_asking(question, facts.cast_of(timeline), moved):
            twins[moved] = Twin(swap, moved)
    return list(twins.values())[: MAX_HARD_NEGATIVES - 1]


def wordings_for(settings: Settings, tasks: Iterable[Task]) -> dict[str, dict[Naming, list[str]]]:
    """The wordings that a build uses, by task and by way of naming the speaker.

    They come from the files of `questions.wordings`, and where those have none, from the task's own
    for this preset.
    """
    by_name, language = {task.name: task for task in tasks}, settings.spoken
    if language.name in LANGUAGES.shipped:
        own = shipped(language, settings.preset)
    else:
        own = _read_wordings(language.wordings, settings, by_name)
    chosen: Entries = {}
    for source in settings.questions.wordings:
        entries = (
            own if source == SHIPPED_WORDINGS else _read_wordings(Path(source), settings, by_name)
        )
        for name, wordings in entries.items():
            chosen.setdefault(name, []).extend(wordings)
    phrases = [
        each for of in _by_naming(chosen.get(WHO, ()), own.get(WHO, ())).values() for each in of
    ]
    found = {
        name: _by_naming(
            with_phrases(chosen.get(name, ()), phrases),
            with_phrases(
                own.get(name, task.wordings if task.language == language.name else ()), phrases
            ),
        )
        for name, task in by_name.items()
    }
    for task in settings.tasks:
        for way in task.namings_among(settings.questions.naming):
            if way not in found[task.name]:
                named = "" if way == "quote" else f" that names a speaker by {way}"
                raise InputError(
                    f"The task {task} has no wording in {language}{named}. Give one in a file of "
                    "questions.wordings, or leave the task out of questions.mix."
                )
    return found


def _by_naming(chosen: Iterable[str], otherwise: Iterable[str]) -> dict[Naming, list[str]]:
    """Wordings by naming. For each naming, any `chosen` replace all those of `otherwise`."""
    found: dict[Naming, list[str]] = {}
    for wordings in (otherwise, chosen):
        each = list(dict.fromkeys(wordings))
        found |= {way: [w for w in each if naming_in(w) == way] for way in map(naming_in, each)}
    return found


def _read_wordings(path: Path, settings: Settings, tasks: dict[str, Task]) -> Entries:
    """A file's wordings for the preset, checked to have the placeholders of their tasks."""
    tree, usual = read_config(path), shipped(ENGLISH, settings.preset)[WHO]
    # Both presets' are checked, so that one file serves a training set and its benchmark.
    for name, wordings in entries_of(tree, PRESETS, path).items():
        if name != WHO and name not in tasks:
            known = ", ".join([*tasks, WHO])
            raise InputError(f"{path}: {abridged(name, 60)} is no task. Use {known}.")
        models = usual if name == WHO else tasks[name].wordings_in(ENGLISH)
        allowed = list(dict.fromkeys(map(placeholders, models)))
        for wording in wordings:
            if any(placeholders(each) not in allowed for each in with_phrases([wording], usual)):
                raise InputError(
                    f"{path}: a wording of {name} must hold {_listed(allowed)}. "
                    f"This one does not: {abridged(wording, 200)}"
                )
    if not (entries := entries_of(tree, [settings.preset], path)):
        raise InputError(f"{path}: has no wording for {settings.preset}.")
    return entries


def _listed(allowed: Iterable[frozenset[str] | None]) -> str:
    forms = (" and ".join(f"{{{name}}}" for name in sorted(names or ())) for names in allowed)
    return ", or ".join(f"just {form}" if form else "no braces" for form in forms)
