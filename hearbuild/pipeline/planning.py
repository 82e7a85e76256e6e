"""Planning `hear` and `cash`: read the corpora, plan, and write the plan down.

A plan with no question fails, and says why each recording gave none.
"""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from hearbuild.audio.io import Samples
from hearbuild.cache import Cache
from hearbuild.corpora.check.findings import MEANINGS
from hearbuild.corpora.table import NothingToReadError, Reading, Skipped, read_corpora
from hearbuild.errors import BuildError, InputError
from hearbuild.gates.speaker import embedding_of
from hearbuild.models import Embedding, Verifier
from hearbuild.models.registry import (
    Model,
    check_engines_speak,
    find_verifier,
    on_demand,
    unload_models,
)
from hearbuild.models.runtime import choose_device
from hearbuild.pipeline.checking import notes_on, with_stored_checks
from hearbuild.pipeline.rights import in_force, usable
from hearbuild.planning.clips import cut_clips
from hearbuild.planning.frozen import Frozen
from hearbuild.planning.planner import ClipPlan, Plan, forks_for, make_plan
from hearbuild.planning.released import NONE_RELEASED, ReleasedGroups
from hearbuild.planning.rows import RowRecord, json_lines
from hearbuild.planning.selection import Selection, plan_to_target
from hearbuild.pricing import Price
from hearbuild.recipes.table import find_recipes, profile_voices
from hearbuild.rights.lists import IN_PUBLISHED_HEAR, keep_lists
from hearbuild.rights.provenance import Provenance, speaker_lines, with_aliases
from hearbuild.settings import Settings
from hearbuild.storage.files import replacing, write_json, write_jsonl
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.synthesis.scheduler import Report
from hearbuild.timeline import Clip, Recording

_MOST_NAMED = 5


@dataclass(frozen=True)
class Planned:
    """What the planning stage hands on.

    Args:
        settings: The user's. To meet a target, the plan's own may allow more clips and swaps.
        first_choice: The rows if each first-choice swap passes.
        heard_before: Whose voices the folder's released rows hold.
        released: The questions that stay, once the plan is pinned to them.
    """

    settings: Settings
    reading: Reading
    plan: Plan
    first_choice: Selection
    notes: tuple[str, ...]
    heard_before: Provenance = field(default_factory=Provenance)
    released: ReleasedGroups = NONE_RELEASED

    @property
    def recordings(self) -> Mapping[str, Recording]:
        """By key."""
        return {recording.key: recording for recording in self.reading.recordings}

    @property
    def clips(self) -> Mapping[str, Clip]:
        """By id."""
        return {each.clip.id: each.clip for each in self.plan.clips}

    def counts(self) -> list[tuple[str, int]]:
        """What `hearbuild plan` prints."""
        groups, tasks = self.first_choice.groups, Counter[str]()
        for group in groups:
            tasks[group.task] += group.row_count
        return [
            ("Recordings", len(self.reading.recordings)),
            ("Clips", len({group.clip.id for group in groups})),
            ("Swaps", len({twin.swap.id for group in groups for twin in group.twins})),
            ("Pairs", sum(bool(group.twins) for group in groups)),
            ("Hard negatives", sum(len(group.twins) for group in groups)),
            ("Rows", tasks.total()),
            *((f"  {task}", count) for task, count in sorted(tasks.items())),
        ]


def plan_transcripts(
    settings: Settings, work: WorkFolder, report: Report = lambda *_: None
) -> Planned:
    """Plans for `hearbuild plan`, with no audio and no model.

    It does use the checks against the audio that the folder's builds have stored.
    """
    settings = in_force(settings, work, may_remove=False)
    reading = with_stored_checks(read(settings, work, need_audio=False), settings, work)
    planned = write_plan(reading, settings, work, report)
    try:
        check_engines_speak(planned.settings)
    except InputError as error:
        return replace(planned, notes=(*planned.notes, f"A build would be refused. {error}"))
    return planned


def read(settings: Settings, work: WorkFolder, *, need_audio: bool) -> Reading:
    """Reads the corpora, and gives the user's own recordings their aliases.

    If nothing can be read, each recording's cause goes to the drop log.
    """
    try:
        reading = read_corpora(settings, need_audio=need_audio, work=work.root)
    except NothingToReadError as error:
        write_jsonl(work.drops, _skip_lines("reading", error.skipped))
        more = f" Each recording's cause is in {work.drops}." if len(error.skipped) > 1 else ""
        raise InputError(f"{error}{more}") from error
    keep_lists(settings, work)
    return replace(reading, recordings=with_aliases(reading.recordings, work))


def write_plan(
    reading: Reading,
    settings: Settings,
    work: WorkFolder,
    report: Report = lambda *_: None,
    frozen: Frozen | None = None,
) -> Planned:
    """Plans from the recordings that may be used, and writes the plan and its logs.

    `frozen` holds an earlier build's questions, which only get new swaps.
    """
    settings = settings.in_language(reading.language)
    reading = usable(reading, settings, work, is_frozen=frozen is not None)
    planned = plan_from(reading, settings, work.cache, frozen, report)
    if not planned.first_choice.rows:
        causes = list(_without_questions(reading, planned.plan, settings))
        write_jsonl(work.drops, chain(_skip_lines("planning", causes), _drops(planned)))
        raise BuildError(
            _why_empty(planned, _first_causes([*causes, *reading.skipped], work.drops))
        )
    notes = (*notes_on(reading, work), *planned.notes)
    planned = replace(planned, heard_before=Provenance.read(work), notes=notes)
    write_jsonl(work.drops, _drops(planned))
    write_json(work.settings, settings.for_saving())
    write_jsonl(work.speakers, list(_speaker_map(planned, work)))
    with replacing(work.plan) as temporary, temporary.open("wb") as file:
        lines = json_lines(map(RowRecord.of, planned.first_choice.rows))
        file.writelines(line.encode() for line in lines)
    return planned


def plan_from(
    reading: Reading,
    settings: Settings,
    cache: Path,
    frozen: Frozen | None,
    report: Report = lambda *_: None,
) -> Planned:
    """Plans from all of `reading`. It writes only the voices' embeddings, into `cache`."""
    recipes = find_recipes(settings.swaps.recipes)
    if frozen:
        changed = {key for key, each in reading.checks.items() if each.retiming or each.findings}
        doubted = frozenset(each.public_key for each in reading.recordings if each.key in changed)
        held_out = IN_PUBLISHED_HEAR.intersection(each.recording for each in reading.skipped)
        frozen = replace(frozen, doubted=doubted | held_out)

    @functools.cache
    def verifier() -> Model[Verifier]:
        """Planning loads it only for a recipe that compares voices."""
        models = settings.models
        device = "cpu" if settings.runner.dask_address else choose_device(models)
        return on_demand(find_verifier(models), device, models.threads)

    def embed(samples: Samples, sources: Sequence[str]) -> Embedding:
        return embedding_of(samples, verifier(), Cache(cache), sources)

    profiles = profile_voices(reading.recordings, recipes, embed)
    if verifier.cache_info().currsize:
        unload_models()  # The workers need the memory.

    # Ranking the swaps is about half of the work, and writing the questions the rest.
    def on_ranked(done: int, total: int) -> None:
        report(done, 2 * total, f"swaps of {done:,} of {total:,} clips")

    def make(chosen: Settings, to_target: bool) -> Plan:
        plan = make_plan(
            reading.recordings, chosen, recipes, profiles, frozen, on_ranked, to_target
        )
        total = len(plan.clips)
        wanted = [(each.clip, each.swaps[: each.wanted]) for each in plan.clips]
        written = plan.drafter.write_all(wanted, functools.partial(forks_for, settings))
        for done, _ in enumerate(written, start=1):
            report(total + done, 2 * total, f"questions of {done:,} of {total:,} clips")
        return plan

    plan, first_choice = plan_to_target(settings, make, frozen is not None)
    notes = (*reading.warnings, *plan.notes)
    return Planned(
        settings=settings, reading=reading, plan=plan, first_choice=first_choice, notes=notes
    )


def price_of(planned: Planned, work: WorkFolder, settings: Settings | None = None) -> Price:
    """Estimates the build's cost, and saves it in the folder.

    `settings` may name other models than the plan's.
    """
    price = Price.of(
        planned.first_choice,
        queued=len({swap.id for each in planned.plan.clips for swap in each.swaps}),
        recordings=planned.recordings,
        settings=settings or planned.settings,
        work=work,
    )
    price.save(work)
    return price


def _skip_lines(stage: str, skipped: Iterable[Skipped]) -> Iterator[dict[str, object]]:
    return ({"stage": stage, **each._asdict()} for each in skipped)


def _drops(planned: Planned) -> Iterator[dict[str, object]]:
    yield from _skip_lines("reading", planned.reading.skipped)
    for read in planned.reading.recordings:
        for reason, words in sorted(read.drops.items()):
            yield {"stage": "reading", "recording": read.key, "reason": reason, "words": words}
    for key, check in planned.reading.checks.items():
        yield from ({"stage": "checking", "recording": key, **line} for line in check.log_lines())
    for reason, count in sorted(planned.plan.drops.items()):
        yield {"stage": "planning", "reason": reason, "count": count}


def _speaker_map(planned: Planned, work: WorkFolder) -> Iterator[dict[str, object]]:
    """Who each label stands for, in the plan's clips and in released ones that it lacks."""
    others = planned.heard_before.clips.keys() - planned.clips.keys()
    yield from (line for line in speaker_lines(work) if line["clip_id"] in others)
    for clip_plan in planned.plan.clips:
        clip = clip_plan.clip
        speakers = {label: speaker for speaker, label in clip.labels.items()}
        yield {"clip_id": clip.id, "recording": clip.recording, "speakers": speakers}


def _why_empty(planned: Planned, causes: str) -> str:
    if not planned.reading.recordings:
        return f"No recording can be used. {causes}"
    if not planned.plan.clips and any(each.findings for each in planned.reading.checks.values()):
        return (
            f"No question could be planned. {causes} Check that each transcript belongs to its "
            "audio. `hearbuild inspect --listen` lists all that does not fit."
        )
    notes = (*planned.plan.notes, *planned.first_choice.notes) or (
        "Questions are dropped where too few can be balanced, so that none can be guessed. Add "
        "recordings, or try --split all, a lower clips.min_seconds or another questions.mix.",
    )
    return f"No question could be planned. {causes} {' '.join(notes)}"


def _first_causes(causes: Sequence[Skipped], drops: Path) -> str:
    """The first few, for a message."""
    named = " ".join(f"{each.recording}: {each.detail}" for each in causes[:_MOST_NAMED])
    more = len(causes) - _MOST_NAMED
    return f"{named} The other {more:,} are in {drops}." if more > 0 else named


def _without_questions(reading: Reading, plan: Plan, settings: Settings) -> Iterator[Skipped]:
    """Why each recording gave no question, for a plan that has none."""
    clips = defaultdict(list)
    for each in plan.clips:
        clips[each.clip.recording].append(each)
    for recording in reading.recordings:
        own = clips[recording.key]
        cause = _why_no_question(own) if own else _why_no_clip(recording, settings)
        check = reading.checks.get(recording.key)
        if check and check.findings and cause[0] == "no_clip":
            found = (text for why, text in check.public().sentences(1) if why in MEANINGS)
            cause = check.findings[0].reason, f"No clip is left. {' '.join(found)}"
        yield Skipped(recording.key, *cause)


def _why_no_clip(recording: Recording, settings: Settings) -> tuple[str, str]:
    limits, utterances = settings.clips, recording.utterances
    left_out = _counted(Counter(recording.drops), "{count:,} words as {reason}")
    if not utterances:
        return "no_speech", f"It has no usable speech{left_out}."
    speakers = len({utterance.speaker for utterance in utterances})
    if speakers < limits.min_speakers:
        may_join = recording.corpus == "custom" and speakers == 1
        advice = " If each speaker has a file, set reading.speaker_files." if may_join else ""
        return "too_few_speakers", (
            f"It has {speakers} of the {limits.min_speakers} speakers that a clip needs"
            f"{left_out}.{advice}"
        )
    seconds = max(utterance.end for utterance in utterances) - utterances[0].start
    if recording.seconds < limits.min_seconds or seconds < limits.min_seconds - 1:
        return "too_short", f"Its talk lasts {seconds:g} s, under clips.min_seconds."
    drops = Counter[str]()
    if cut_clips(recording, limits, drops):
        return "not_chosen", "None of its clips is among those that the build is limited to."
    barriers = sorted({barrier.reason for barrier in recording.barriers})
    parted = f" Its talk is broken up by {', '.join(barriers)}." if barriers else ""
    return "no_clip", f"No clip can be cut{_counted(drops, '{count:,} {reason}')}.{parted}"


def _why_no_question(clips: list[ClipPlan]) -> tuple[str, str]:
    swapped = sum(bool(each.swaps) for each in clips)
    has = f"It has {len(clips):,} clip{'s' if len(clips) > 1 else ''}"
    if swapped:
        return "no_question", f"{has}, {swapped:,} with a swap, but no question was kept."
    return "no_swap", f"{has}, but no swap, and no question that needs none was kept."


def _counted(counts: Counter[str], form: str) -> str:
    parts = [form.format(reason=reason, count=count) for reason, count in counts.most_common(3)]
    return f" (left out: {', '.join(parts)})" if parts else ""
