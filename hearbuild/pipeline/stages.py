"""The stages of `hear` and `cash`, in the order in which `build` calls them.

Read, plan, keep the released rows that still hold, make the swaps, select the new rows, apply the
reviews, and gather what the release is written from.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from math import inf

import pyarrow as pa

from hearbuild.corpora import Reading
from hearbuild.corpora.analysis import analyse
from hearbuild.corpora.check.findings import Check
from hearbuild.errors import BuildError, InputError
from hearbuild.models.registry import ModelChoice, check_engines_speak
from hearbuild.pipeline.partitions import Partition
from hearbuild.pipeline.planning import Planned, read, write_plan
from hearbuild.pipeline.regenerate import Regeneration
from hearbuild.pipeline.rights import RightsCheck, check_still_apart
from hearbuild.planning.balance import balanced
from hearbuild.planning.drafter import asks_for_pairs
from hearbuild.planning.planner import Plan
from hearbuild.planning.ranking import has_rare_word
from hearbuild.planning.released import (
    ReleasedGroups,
    beyond_layers,
    not_among,
    over_size,
    pinned,
    unbalanced,
)
from hearbuild.planning.rows import group_ids
from hearbuild.planning.selection import Selection, choose_rows, selection_of
from hearbuild.pricing import Pilot, Timing, save_pilot
from hearbuild.release import ruled_out
from hearbuild.release.clip_rows import ClipMix, built_rows
from hearbuild.release.kept import FEWER_ROWS, Kept
from hearbuild.release.manifest import LossLine, Manifest
from hearbuild.release.packing import UNBALANCED, NewRows
from hearbuild.release.reading import Release
from hearbuild.release.ruled_out import by_audio_check
from hearbuild.review.decisions import REJECTED, UNAPPROVED, Decisions
from hearbuild.review.journal import ReviewFolder
from hearbuild.review.queue import write_queue
from hearbuild.rights.lists import Restrictions
from hearbuild.rights.provenance import Aliases, Provenance
from hearbuild.rights.traces import SourceFingerprint, fingerprints_of, remember
from hearbuild.settings import Settings
from hearbuild.settings.loading import read_config
from hearbuild.storage.files import write_json
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.synthesis.next_swaps import SwapRounds
from hearbuild.synthesis.revoicing import SwapResult
from hearbuild.synthesis.scheduler import Funnel, Report, TakeScheduler
from hearbuild.synthesis.take_log import passed_takes, read_log
from hearbuild.synthesis.yields import LENGTH_BANDS, length_band
from hearbuild.table import Mask, reasons_of, where
from hearbuild.timeline import Recording

# A build's time includes loading the models, which would outweigh fewer takes.
_TAKES_WORTH_TIMING = 200

_RARE = "Swaps with a rare word"
_SEXES = {"f": "female", "m": "male", None: "sex not given"}


@dataclass(frozen=True)
class Chosen:
    """The questions of the next release, with the table and the audio of those that are new."""

    selection: Selection
    rows: pa.Table
    mixes: Mapping[str, ClipMix]
    decisions: Decisions = Decisions()  # noqa: RUF009  It is frozen.


@dataclass(frozen=True)
class Contents:
    """All that the next release is written from."""

    kept: Kept
    new: NewRows
    provenance: Provenance  # of just these rows, to be saved once they are released
    sources: list[SourceFingerprint]
    audio_checks: dict[str, Check]
    losses: list[LossLine]
    funnel: Funnel
    notes: tuple[str, ...]


def read_for_build(
    settings: Settings, work: WorkFolder, regeneration: Regeneration | None = None
) -> Reading:
    """Reads the recordings that have audio. Models first label those that lack a transcript."""
    if regeneration:
        regeneration.share_cache_with(work)
    RightsCheck(settings, work)  # which refuses a list that cannot be read, before any model runs
    analyse(settings, work.root)
    reading = read(settings, work, need_audio=True)
    check_engines_speak(settings.in_language(reading.language))
    return reading


def plan_build(
    reading: Reading,
    settings: Settings,
    work: WorkFolder,
    report: Report,
    regeneration: Regeneration | None = None,
) -> Planned:
    """Writes the plan, and checks that it may be built."""
    remember(reading.recordings, work)
    frozen = regeneration.frozen() if regeneration else None
    planned = write_plan(reading, settings, work, report, frozen)
    rows, recordings = planned.first_choice.rows, planned.recordings
    if asks_for_pairs(settings) and not any(row.swap for row in rows):
        why = (
            " ".join((*planned.plan.notes, *planned.first_choice.notes))
            or "All were dropped, as their answers could be guessed."
        )
        raise BuildError(
            f"No swap could be planned. {why} Add recordings, try another recipe, or leave "
            "the Reasoning tasks out of questions.mix."
        )
    RightsCheck(settings, work).check(Provenance().with_rows(rows, recordings), recordings)
    return planned


def keep(released: Kept, planned: Planned, models: ModelChoice, work: WorkFolder) -> Kept:
    """Decides which released rows stay, with a reason for each that goes.

    A row that is taken out here comes back if today's plan chooses it and its take passes. The
    rules that need the released audio apply only if `released` was read with it.
    """
    settings, provenance = planned.settings, planned.heard_before
    if not (released.rows and (manifest := released.manifest)):
        return released
    kept = released.without(ruled_out.by_stricter_settings(released.rows, manifest, settings))
    kept = kept.without(ruled_out.by_unknown_voices(kept.rows, provenance))
    kept = kept.without(_by_settings(kept.rows, manifest, planned, models, work))
    if planned.reading.checks:
        same = _with_same_audio(planned, manifest, work)
        kept = kept.without(
            by_audio_check(kept.rows, provenance, planned.reading, manifest.audio_checks, same)
        )
    if kept.shards:
        kept = kept.without(
            ruled_out.by_silence(kept.rows, provenance, planned.reading, Release.of(work))
        )
    kept = kept.without(ruled_out.as_whole_pairs(released.as_read, kept.reasons))
    kept = kept.without(by_layers(kept.rows, manifest, planned))
    if kept.shards:
        decisions = Decisions.on_released(work, kept.rows)
        kept = replace(kept, rows=decisions.marked(kept.rows))
        kept = kept.without(decisions.objections(kept.rows, settings.release.require_review))
    if ruled_out.is_lowered(manifest, settings):
        kept = kept.without([Mask(over_size(kept.rows, settings), FEWER_ROWS)])
    if kept.reasons and settings.questions.balance:
        kept = kept.without([Mask(unbalanced(kept.rows, settings.seed), UNBALANCED)])
    return kept


def _by_settings(
    rows: pa.Table, manifest: Manifest, planned: Planned, models: ModelChoice, work: WorkFolder
) -> Iterator[Mask]:
    settings, provenance = planned.settings, planned.heard_before
    lists = Restrictions(settings, work.root)
    unchanged = _unchanged_corpora(manifest, settings, work)
    yield from ruled_out.by_source(rows, provenance, lists, planned.reading, unchanged)
    yield from ruled_out.by_task(rows, manifest, settings)
    yield from ruled_out.by_clip(rows, manifest, settings, planned.clips)
    yield from ruled_out.by_take(rows, manifest, settings, models)
    if lists.do_not_clone:
        yield from ruled_out.by_cloned_voice(
            rows, provenance, lists, passed_takes(read_log(work.takes))
        )


def _with_same_audio(planned: Planned, manifest: Manifest, work: WorkFolder) -> set[str]:
    """The recordings whose files the release was made from. Others tell nothing of its rows."""
    released = {each.fingerprint for each in manifest.sources}
    recordings = planned.reading.recordings
    today = zip(recordings, fingerprints_of(recordings, work.root), strict=True)
    return {each.key for each, source in today if source.fingerprint in released}


def _unchanged_corpora(manifest: Manifest, settings: Settings, work: WorkFolder) -> set[str]:
    """The corpora that are read from the same folder and split as when the release was made."""
    split = (manifest.setting("split"), manifest.setting("reading.ami_partition"))
    if split != (settings.split, settings.reading.ami_partition):
        return set()
    folders = was_in = settings.for_saving()["corpora"]
    with suppress(InputError):
        was_in = read_config(work.released_settings).get("corpora", folders)
    return {name for name, folder in folders.items() if was_in.get(name) == folder}


def by_layers(rows: pa.Table, manifest: Manifest, planned: Planned) -> Iterator[Mask]:
    """The clips that overlap more than a stricter `clips.layers` or `clips.stride` allows."""
    clips, was = planned.settings.clips, manifest.setting
    is_stricter = was("clips.stride") or (clips.layers or inf) < (was("clips.layers") or inf)
    if is_stricter and not clips.stride:
        layers = clips.layers or planned.plan.settings.clips.layers or 1
        beyond = beyond_layers(rows, planned.heard_before.recording_of_clip, layers, planned.clips)
        yield Mask(beyond, "their clips overlap more than clips.layers allows")


def pin(planned: Planned, kept: Kept) -> Planned:
    """Fits the plan around the kept rows: it only adds to them, from clips that do not clash."""
    settings, recordings = planned.settings, planned.heard_before.recording_of_clip
    plan, notes = pinned(planned.plan, kept.rows, recordings, settings.clips.layers)
    released = ReleasedGroups(kept.rows, settings.seed)
    return replace(planned, plan=plan, released=released, notes=(*planned.notes, *notes))


def make_swaps(
    planned: Planned,
    takes: TakeScheduler,
    work: WorkFolder,
    report: Report,
    partition: Partition | None = None,
) -> SwapRounds:
    """Makes and gates takes, until the plan has what it wants or its spares are spent."""
    rounds = SwapRounds(
        planned.plan,
        planned.recordings,
        planned=planned.first_choice.rows,
        own=partition.recordings(planned.plan) if partition else None,
        earlier=list(read_log(work.takes)),
        released_clips=() if partition else planned.heard_before.clips,
        engines=takes.setup.models.engine_names,
        released=planned.released,
    )
    log = partition.log(work) if partition else work.takes
    try:
        takes.run(rounds, log, report, restore=bool(planned.released))
    finally:  # A build is a pilot for the next plan.
        timing, drawn = None, takes.calls["takes"]
        if drawn >= _TAKES_WORTH_TIMING:
            timing = Timing.of(takes.model_seconds, drawn, takes.setup.models.device)
        save_pilot(work, Pilot.of(planned.settings, rounds.results.values(), timing))
    return rounds


def select(planned: Planned, swaps: SwapRounds, takes: TakeScheduler, work: WorkFolder) -> Chosen:
    """Chooses the new rows from the swaps that have passed."""
    selection = choose_rows(planned.plan, swaps.outcomes, planned.released)
    if not selection.groups:
        _check_yield(selection, swaps, takes, work)  # which fails, and leaves the queue as it was
    rows, mixes = built_rows(selection.rows, swaps.results, planned.recordings)
    return Chosen(selection, rows, mixes)


def review(chosen: Chosen, planned: Planned, kept: Kept, work: WorkFolder) -> Chosen:
    """Queues the rows for review, and drops the new ones that review holds back."""
    settings, selection = planned.plan.settings, chosen.selection
    # All rows are queued, so that what is held back can still be reviewed.
    write_queue(ReviewFolder(work), pa.concat_tables([kept.rows, chosen.rows]), chosen.mixes)
    decisions = Decisions.on_queued(work, chosen.rows)
    rows, notes = decisions.marked(chosen.rows), list(selection.notes)
    reasons = reasons_of(rows, decisions.objections(rows, settings.release.require_review))
    objected = {group: why for group, why in zip(group_ids(rows), reasons, strict=True) if why}
    if objected:
        groups = [group for group in selection.groups if group.id not in objected]
        groups = balanced(groups, planned.released) if settings.questions.balance else groups
        left = selection_of(planned.plan, groups, (), planned.released)
        notes.append(_what_review_left_out(selection, left, Counter(objected.values()), work))
        selection = left
        rows = where(rows, (not gone for gone in not_among(groups, rows)))
    if changed := decisions.reopened:
        notes.append(
            f"{changed:,} reviewed questions have changed in audio or text, and are open again."
        )
    return Chosen(replace(selection, notes=tuple(notes)), rows, chosen.mixes, decisions)


def _what_review_left_out(
    before: Selection, left: Selection, objected: Counter[str], work: WorkFolder
) -> str:
    """A note of what review left out. Fails if that is every row, or every pair."""
    counts = {
        "rejected": objected[REJECTED],
        "not yet approved by a person (release.require_review)": objected[UNAPPROVED],
        "to balance the rest": len(before.groups) - objected.total() - len(left.groups),
    }
    losses = ", ".join(f"{count:,} {why}" for why, count in counts.items() if count)
    summary = f"Of {len(before.groups):,} questions, review left out {losses}."
    if not left.groups or (_pairs_in(before) and not _pairs_in(left)):
        raise BuildError(
            f"No {'pair' if left.groups else 'row'} is left to release. {summary} Run "
            f"`hearbuild review {work.root}`, then build again."
        )
    return summary


def _pairs_in(selection: Selection) -> int:
    return sum(bool(group.twins) for group in selection.groups)


def contents_of(
    chosen: Chosen,
    planned: Planned,
    kept: Kept,
    swaps: SwapRounds,
    takes: TakeScheduler,
    work: WorkFolder,
) -> Contents:
    """Checks the yield and the rights of the final rows, and notes whose voices they hold."""
    recordings, before, selection = planned.recordings, planned.heard_before, chosen.selection
    funnel, notes = _check_yield(selection, swaps, takes, work)
    added = Provenance.of_recordings(recordings).with_rows(selection.rows, recordings)
    provenance = before.only(kept.rows).joined(added)
    notes += (*selection.notes, *RightsCheck(planned.settings, work).check(provenance, recordings))
    if not planned.plan.is_frozen:
        check_still_apart(
            [recordings[key] for key in added.recordings_used], planned.settings, work
        )
    before.joined(added).save(work)  # of both releases, in case packing is killed

    today = fingerprints_of(
        [recordings[key] for key in provenance.recordings_used if key in recordings], work.root
    )
    # A released row was made from the files as they were then.
    aliases, sources = Aliases.of(work), kept.manifest.sources if kept.manifest else []
    earlier = provenance.only(kept.rows).among(sources, aliases, rename=True)
    prints = {source.fingerprint for source in today}
    if stale := {source.key for source in earlier if source.fingerprint not in prints}:
        notes.append(
            f"The audio of {len(stale):,} recordings, such as {min(stale)}, has changed or "
            "gone since their rows were released. Those rows stay as they are, unless you set "
            "release.keep_rows=false."
        )
    return Contents(
        kept=replace(kept, rows=provenance.aliased(chosen.decisions.marked(kept.rows), aliases)),
        new=NewRows(chosen.rows, chosen.mixes),
        provenance=provenance,
        sources=provenance.among([*earlier, *today], aliases),
        audio_checks=_audio_checks(planned.reading, kept, earlier),
        losses=_count_losses(planned.plan, recordings, swaps.results),
        funnel=funnel,
        notes=(*planned.notes, *notes),
    )


def _check_yield(
    selection: Selection, swaps: SwapRounds, takes: TakeScheduler, work: WorkFolder
) -> tuple[Funnel, list[str]]:
    """Writes the funnel, and fails if too little has passed. Returns notes too."""
    pairs, rows = _pairs_in(selection), sum(group.row_count for group in selection.groups)
    write_json(work.funnel, asdict(funnel := swaps.funnel(pairs, rows)))
    if not pairs and takes.missing and not funnel.swaps_tried:
        raise BuildError("No swap is finished yet, so there is nothing to release.")
    if funnel.swaps_tried and not funnel.swaps_passed:
        problem = (
            f"No swap passed: {funnel.losses()}. Each take's scores are in {work.takes}. "
            f"{takes.advice(swaps)}"
        )
        if not pairs:
            raise BuildError(problem)
        return funnel, [f"{problem} The release has only the pairs that it had."]
    if not rows or (funnel.swaps_tried and not pairs):
        raise BuildError(
            f"{funnel.swaps_passed} of {funnel.swaps_tried} swaps passed the gates, but that is "
            "too few for pairs whose answers cannot be guessed. Add recordings."
        )
    return funnel, []


def _audio_checks(
    reading: Reading, kept: Kept, earlier: list[SourceFingerprint]
) -> dict[str, Check]:
    """The checks against the audio for the manifest, by each recording's public key.

    A released recording that cannot be read any more keeps its result.
    """
    names = {each.key: each.public_key for each in reading.recordings}
    gone = {source.key for source in earlier}.difference(names.values())
    before = kept.manifest.audio_checks if kept.manifest else {}
    checks = {names[key]: each.public() for key, each in reading.checks.items()}
    return dict(sorted((checks | {key: before[key] for key in gone & before.keys()}).items()))


def _count_losses(
    plan: Plan, recordings: Mapping[str, Recording], results: Mapping[str, SwapResult]
) -> list[LossLine]:
    """For the card, how each kind of utterance and voice fared in the ranking and the gates.

    It gives counts only, since a speaker's id is private.
    """
    offered, tried, passed = (defaultdict[str, set[str]](set) for _ in range(3))
    for group, member, swap_id in _members(plan, recordings):
        offered[group].add(member)
        if (result := results.get(swap_id)) and result.takes:
            tried[group].add(member)
        if result and result.winner:
            passed[group].add(member)
    of_slots = [*(f"Swaps of {band}" for band in LENGTH_BANDS), _RARE]
    groups = [group for group in of_slots if group in offered] + sorted(offered.keys() - of_slots)
    return [
        LossLine(group=g, offered=len(offered[g]), tried=len(tried[g]), passed=len(passed[g]))
        for g in groups
    ]


def _members(plan: Plan, recordings: Mapping[str, Recording]) -> Iterator[tuple[str, str, str]]:
    """Each group that a swap counts in, what it counts as there, and its id."""
    language = plan.drafter.language
    for each in plan.clips:
        said = list(each.clip.utterances) if each.swaps else []
        for swap in each.swaps:
            slot, source = said[swap.utterance], recordings[swap.target_recording]
            yield f"Swaps of {length_band(slot.span.seconds)}", swap.id, swap.id
            if has_rare_word(slot, language):
                yield _RARE, swap.id, swap.id
            sex = _SEXES[source.sexes.get(swap.target_speaker)]
            voice = source.voice_id(swap.target_speaker)
            yield f"Target voices of {source.corpus}, {sex}", voice, swap.id
