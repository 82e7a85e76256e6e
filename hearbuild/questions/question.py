"""What a question is, what a task is, and the answer function that every stage calls.

A `Task` makes a `Proposal`. Once the planner has chosen its distractors, `write_question` turns it
into a `Question`. `answer` and `is_consistent` check a question against any timeline.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from random import Random
from typing import Literal, NamedTuple

import numpy as np

from hearbuild.errors import InputError
from hearbuild.languages import ENGLISH, Language
from hearbuild.plugins import Extension
from hearbuild.questions.activity import talked_over_seconds
from hearbuild.questions.facts import ClipFacts, Revoicing
from hearbuild.questions.features import (
    Cast,
    Features,
    Fits,
    Indexes,
    Values,
    is_given_away,
    voice_features,
)
from hearbuild.questions.transcript import transcript_of, utterances_with
from hearbuild.questions.wordings import (
    LAST_PLACE,
    PRESETS,
    Naming,
    every_shipped,
    names_for,
    naming_in,
    naming_of,
    placeholders,
    shipped,
    speaker_at,
    speaker_in_place,
)
from hearbuild.timeline import Clip, Mark, Span, Timeline

LETTERS = "ABCDE"  # of the five options
TAXONOMIES = ("Discrimination", "Attribution", "Reasoning")
OPTION_KINDS = ("counts", "ranges", "utterances", "voices")
DETAILS = ("reference_speaker", "phrase", "rank")  # a question has at most one of these fields
MAX_ANCHORS = 2


@dataclass(frozen=True, slots=True)
class Question:
    """All that a task needs, beside a timeline, to find the answer. Twins share one."""

    task: "Task"
    text: str
    options: tuple[str, ...]  # five, already shuffled
    anchors: tuple[int, ...] = ()  # timeline indexes of the quoted utterances, in order
    option_utterances: tuple[int, ...] | None = None
    option_speakers: tuple[str, ...] | None = None
    option_ranges: tuple[Span, ...] | None = None
    reference_speaker: str | None = None
    phrase: str | None = None
    rank: int | None = None
    # Where the first anchor's speaker is not named by quoting it:
    named_by_time: int | None = None  # a second of the clip
    named_by_order: int | None = None  # 1 speaks first
    wording: str | None = None  # the template of `text`; early releases do not record it
    language: Language = ENGLISH

    @property
    def naming(self) -> Naming:
        """How the question names its speaker."""
        return naming_of(self.named_by_time, self.named_by_order)

    def named_speaker(self, timeline: Timeline) -> str | None:
        """Whom the first anchor, or the time or the order in its place, stands for."""
        if self.named_by_time is not None:
            return speaker_at(timeline, self.named_by_time)
        if self.named_by_order is not None:
            return speaker_in_place(timeline, self.named_by_order, self.language)
        return timeline[self.anchors[0]].speaker


class Proposal(NamedTuple):
    """A question whose distractors are still to be chosen.

    By the task's `options`, an item is a timeline index, a count, a range's first second, or an
    index into `ClipFacts.voices`.
    """

    right: tuple[int, ...]  # the item that answers the original, then the twin's
    wrong: Sequence[int]  # items that are wrong in both
    anchors: tuple[int, ...] = ()
    range_seconds: int = 0
    reference_speaker: str | None = None
    phrase: str | None = None
    rank: int | None = None


class Task(Extension):
    """One kind of question. Give it `name`, `wordings`, `answer`, and `flips` or `propose`."""

    kind = "task"

    taxonomy = "Reasoning"
    """One of `TAXONOMIES`. A Reasoning question always has a twin, and in `hear` no other has."""
    subtaxonomy = ""
    """Shared by related tasks, and then the start of their names. Unset: the name."""
    task_name = "none"
    """The published column that tells the tasks of one subtaxonomy apart."""
    asks = "A task from a plug-in."
    """What a shipped task's name means, for the card, the report and the audit."""
    needs = "proposals that its `answer` confirms, and `propose` if it gets no twins"
    """What a clip must have, for the note where the task gives no row."""
    least_voices = 2
    """How many speakers a clip must have."""
    wordings: Sequence[str] = ()
    """Templates. `{0}` and `{1}` quote the anchors and end the sentence; `{phrase}`, `{rank}`.

    Those of the shipped tasks are in each language's `wordings.yaml`.
    """
    language = ENGLISH.name
    """The code of the wordings' language. For another, `questions.wordings` must give some."""
    other_namings: tuple[Naming, ...] = ()
    """How it can name its first anchor's speaker, besides by the quote."""
    options = "utterances"
    """One of `OPTION_KINDS`. It decides how distractors are drawn, balanced and audited."""
    anchors = 0
    """How many utterances a question quotes, besides its options."""
    detail: str | None = None
    """Which of `DETAILS` a question has."""
    overlap: Literal["measured", "overlap", "nonoverlap"] | None = "measured"
    """The `overlap` label of every row, unless it is measured on the timeline."""

    flip_worth = 1.0
    """What flipping this task adds to a swap's rank, in questions."""
    nearly_always_flips = False
    """If so, `cash` drops its questions from a clip whose swaps are not worth making."""
    flips_need_clip = False
    """Whether `flips` heeds laughs or word times, so that `answer` alone cannot find a twin."""
    needs_control = False
    """Whether the splice points at the answer, so that twins need `swaps.matched_control`."""
    clusters_distractors = True
    """Whether distractors are also drawn from near the answers and anchors."""

    def __init__(self) -> None:
        self.subtaxonomy = self.subtaxonomy or self.name
        self.can_flip = type(self).flips is not Task.flips
        self.needs_twin = self.taxonomy == "Reasoning"
        self.stands_alone = type(self).propose is not Task.propose and not self.needs_twin
        self.grades_flips = type(self).grade is not Task.grade

    def __str__(self) -> str:
        return self.name

    def answer(self, question: Question, timeline: Timeline) -> int | None:
        """The index of the one right option, or None where the timeline leaves doubt."""
        raise InputError(f"The task {self} has no `answer`. Define it, or name its --plugin.")

    def propose(self, facts: ClipFacts, rng: Random) -> Iterable[Proposal]:
        """Questions that stand without a twin. Draw only from `rng`, so that plans repeat."""
        return ()

    def flips(self, facts: ClipFacts, swap: Revoicing, rng: Random) -> Iterable[Proposal]:
        """Questions whose answer the swap moves. Draw only from `rng`, so that plans repeat."""
        return ()

    def is_fair(self, question: Question, timeline: Timeline, right: int) -> bool:
        """Whether a listener can be expected to find that option. Only new rows must be fair."""
        return True

    def fits(self, cast: Cast, proposal: Proposal) -> Fits | None:
        """What each item would be, were the question about each speaker: right, wrong or neither.

        The solvers that tell voices apart use it. None if the question is about no one speaker.
        """
        if self.options == "voices":
            return cast.samples_are()
        return cast.says if self.options == "utterances" else None

    def grade(self, proposal: Proposal, swap: Revoicing) -> float:
        """From 0 to 1: how likely a flip is to outlast balancing.

        Where a task defines it, its best proposals are asked first, and their grades take the
        place of `flip_worth`.
        """
        return 1.0

    def subjects(self, proposal: Proposal, facts: ClipFacts) -> list[Hashable]:
        """What a proposal is about. Two in one clip that share a subject are near-duplicates."""
        return [proposal.anchors or proposal.reference_speaker or proposal.phrase or proposal.rank]

    def obvious_places(self, size: int) -> tuple[int, ...]:
        """Where, from 0 to `size`, a blind solver looks first. Distractors are drawn there too."""
        return ()

    def text(self, wording: str, question: Question, timeline: Timeline) -> str:
        """The question in one of its wordings."""
        language = question.language
        quotes = [language.closing_quote(timeline[anchor].text) for anchor in question.anchors]
        minutes, seconds = divmod(question.named_by_time or 0, 60)
        return wording.format(
            *quotes,
            phrase=question.phrase,
            rank=question.rank,
            time=f"{minutes}:{seconds:02}",
            order=language.ordinals[(question.named_by_order or 1) - 1],
        )

    def wordings_in(self, language: Language) -> Sequence[str]:
        """The task's wordings in this language. A plug-in's task has only its own."""
        return self.wordings or every_shipped(self.name, language)

    def namings_among(self, allowed: Iterable[Naming]) -> list[Naming]:
        """Those of the allowed ways to name a speaker that the task can use.

        A task that can use none of them keeps its published form, which counts as `quote`.
        """
        return [each for each in allowed if each in ("quote", *self.other_namings)] or ["quote"]

    def option_texts(self, question: Question, timeline: Timeline) -> Sequence[str]:
        """The options as they are shown."""
        if question.option_utterances is not None:
            return [timeline[index].text for index in question.option_utterances]
        if question.option_ranges is not None:
            return [
                question.language.range_option.format(start=f"{start:g}", end=f"{end:g}")
                for start, end in question.option_ranges
            ]
        if question.option_speakers is not None:
            return [question.language.voice_option.format(letter=letter) for letter in LETTERS]
        return question.options

    def is_talked_over(self, question: Question, clip: Clip, answers: Iterable[int]) -> bool:
        """Whether the original's answer or a twin's rests on speech that someone talks over."""
        evidence = list(question.anchors)
        if question.option_utterances:
            evidence += [question.option_utterances[answer] for answer in answers]
        if question.phrase:
            transcript = transcript_of(clip.timeline, question.language)
            evidence += utterances_with(transcript, question.phrase)
        return any(
            Mark.OVERLAP in clip.utterances[index].marks
            or talked_over_seconds(clip.timeline, index) > 0
            for index in evidence
        )

    @property
    def has_fixed_overlap(self) -> bool:
        """Whether all its rows have the same `overlap` label."""
        return self.overlap != "measured"


def name_of(subtaxonomy: str, task_name: str | None) -> str:
    """A task's name, from its two published columns."""
    if not task_name or task_name == "none":
        return subtaxonomy
    return task_name if task_name.startswith(subtaxonomy) else f"{subtaxonomy}_{task_name}"


def answer(question: Question, timeline: Timeline) -> int | None:
    """The index of the one right option, or None where the timeline leaves doubt.

    It is also None if the question is malformed, or quotes what cannot be quoted.
    """
    if not is_well_formed(question, timeline):
        return None
    quoted = (*question.anchors, *(question.option_utterances or ()))
    if quoted and not transcript_of(timeline, question.language).quotable.issuperset(quoted):
        return None
    right = question.task.answer(question, timeline)
    return int(right) if right is not None and right in range(len(LETTERS)) else None


def is_consistent(question: Question, timeline: Timeline) -> bool:
    """Whether the text and the options say what the question's other fields say."""
    task = question.task
    return (
        is_well_formed(question, timeline)
        and any(
            question.text == task.text(each, question, timeline) for each in _wordings(question)
        )
        and question.options == tuple(map(str, task.option_texts(question, timeline)))
    )


def _wordings(question: Question) -> list[str]:
    """The wordings that the question's text may have come from.

    A user's own counts if it has the placeholders of one of the task's, and is no other task's.
    """
    language = question.language
    own = [w for w in question.task.wordings_in(language) if naming_in(w) == question.naming]
    if (stated := question.wording) is None:
        return own
    if stated in own:
        return [stated]
    is_like_own = placeholders(stated) in {*map(placeholders, own)} - {None}
    is_anothers = any(
        stated in every_shipped(name, language) for name in shipped(language, *PRESETS)
    )
    return [stated] if is_like_own and not is_anothers else []


def is_well_formed(question: Question, timeline: Timeline) -> bool:
    """Whether the question has the fields that its task calls for, and no others."""
    task = question.task
    meanings: dict[str, Sized | None] = {
        "ranges": question.option_ranges,
        "utterances": question.option_utterances,
        "voices": question.option_speakers,
    }
    meant = meanings.pop(task.options, question.options)
    quoted = (*question.anchors, *(question.option_utterances or ()))
    return (
        all(other is None for other in meanings.values())
        and isinstance(meant, tuple)
        and len(meant) == len(set(meant)) == len(LETTERS)
        and len(question.options) == len(set(question.options)) == len(LETTERS)
        and (task.options != "counts" or all(option.isdecimal() for option in question.options))
        and len(question.anchors) == task.anchors
        and question.naming in ("quote", *task.other_namings)
        and None in (question.named_by_time, question.named_by_order)
        and question.named_by_order in (None, *range(1, LAST_PLACE + 1))
        and len(set(quoted)) == len(quoted)
        and all(0 <= index < len(timeline) for index in quoted)
        and all((getattr(question, name) is not None) == (name == task.detail) for name in DETAILS)
    )


def overlap_label(question: Question, clip: Clip, answers: Iterable[int]) -> str | None:
    """The `overlap` label that an original and its twins share, given all their answers."""
    if question.task.has_fixed_overlap:
        return question.task.overlap
    return "overlap" if question.task.is_talked_over(question, clip, answers) else "nonoverlap"


def only(matches: Sequence[bool]) -> int | None:
    """The index of the one match, if there is exactly one."""
    return matches.index(True) if sum(matches) == 1 else None


# Few speakers have a clear place in the order, so that name is mostly taken where it holds.
_NAMING_WEIGHTS = {"quote": 1, "time": 1, "order": 4}


def proposals_of(
    task: Task, facts: ClipFacts, swap: Revoicing | None, rng: Random
) -> Iterator[Proposal]:
    """The task's proposals that `swap` flips, or with None those that need no twin.

    Those with too few options are left out, as are those whose speaker no allowed naming can name.
    """
    found = task.flips(facts, swap, rng) if swap else task.propose(facts, rng)
    usable = (each for each in found if len(each.right) + len(each.wrong) >= len(LETTERS))
    if "quote" in (namings := task.namings_among(facts.namings)):
        return usable
    timelines = [facts.timeline, swap.twin] if swap else [facts.timeline]
    return (
        each for each in usable if names_for(each.anchors[0], timelines, namings, facts.language)
    )


def contenders(
    task: Task, cast: Cast, proposals: Sequence[Proposal], options: Indexes
) -> tuple[Values, Features] | None:
    """The `voice_features` of these option sets, or None if they are about no one speaker.

    The lines of `options` take the proposals in turn.
    """
    if (fits := fits_by_proposal(task, cast, proposals)) is None:
        return None
    turns = np.arange(len(options))[:, None] % len(fits)
    own = fits[turns, options.clip(0, fits.shape[1] - 1)]
    return voice_features(cast, own, options if task.options == "utterances" else None)


def fits_by_proposal(task: Task, cast: Cast, proposals: Sequence[Proposal]) -> Fits | None:
    """`Task.fits` by proposal, item and speaker. Proposals that are all alike share one line."""
    # They differ only by a range's length, or by a second anchor.
    kinds = {(each.range_seconds, tuple(each.anchors[1:])): each for each in proposals}
    fits = {kind: task.fits(cast, each) for kind, each in kinds.items()}
    found = [fits[each.range_seconds, tuple(each.anchors[1:])] for each in proposals]
    return None if found[0] is None else np.array(found if len(fits) > 1 else found[:1])


def write_question(
    task: Task,
    proposal: Proposal,
    items: Sequence[int],
    facts: ClipFacts,
    timelines: Sequence[Timeline],
    wordings: Mapping[Naming, Sequence[str]],
    rng: Random,
) -> Question:
    """The proposed question, with these items as its options, in this order.

    `timelines` are the original's and its twin's, in both of which its naming must hold.
    """
    utterances = tuple(items) if task.options == "utterances" else None
    speakers = tuple([facts.voices[item] for item in items]) if task.options == "voices" else None
    ranges = None
    if task.options == "ranges":
        ranges = tuple([Span(float(item), float(item + proposal.range_seconds)) for item in items])
    namings = task.namings_among(facts.namings)
    names = None
    if task.other_namings:
        names = names_for(proposal.anchors[0], timelines, namings, facts.language)
    ways: list[Naming] = list(names or ["quote"])
    # Always two draws, so that other wordings leave the rest of the plan as it is.
    naming = rng.choices(ways, [_NAMING_WEIGHTS[each] for each in ways])[0]
    wording = rng.choices(wordings[naming])[0]
    unworded = Question(
        task=task,
        text="",
        options=tuple(map(str, items)),
        anchors=tuple(proposal.anchors),
        option_utterances=utterances,
        option_speakers=speakers,
        option_ranges=ranges,
        reference_speaker=proposal.reference_speaker,
        phrase=proposal.phrase,
        rank=proposal.rank,
        named_by_time=names[naming] if names and naming == "time" else None,
        named_by_order=names[naming] if names and naming == "order" else None,
        wording=wording,
        language=facts.language,
    )
    options = tuple(map(str, task.option_texts(unworded, facts.timeline)))
    return replace(unworded, text=task.text(wording, unworded, facts.timeline), options=options)


def as_proposal(
    question: Question, voices: Sequence[str], answers: Sequence[int]
) -> tuple[Proposal, list[int]]:
    """The proposal that the question could have been written from, and its options as items."""
    seconds = 0
    if question.option_ranges:
        items = [round(span.start) for span in question.option_ranges]
        seconds = round(question.option_ranges[0].seconds)
    elif question.option_speakers:
        items = [voices.index(speaker) for speaker in question.option_speakers]
    else:
        items = list(question.option_utterances or map(int, question.options))
    right = tuple(items[index] for index in answers)
    wrong = [item for item in items if item not in right]
    return Proposal(right, wrong, question.anchors, seconds), items


def is_worth_asking(question: Question, cast: Cast, right: int) -> bool:
    """Whether the row is fair to a listener, and its options' voices do not give it away."""
    task, timeline = question.task, cast.timeline
    if question.anchors and question.named_speaker(timeline) != timeline[question.anchors[0]][0]:
        return False
    proposal, items = as_proposal(question, cast.samples, [right])
    found = contenders(task, cast, [proposal], np.array([items]))
    return task.is_fair(question, timeline, right) and not (found and is_given_away(*found, right))
