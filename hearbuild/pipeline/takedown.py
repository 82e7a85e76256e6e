"""Removing a speaker or a recording from a work folder and its release.

The request is stored first and marked finished last. Each step between can be run again, and no
build, regeneration or export starts until all have.
"""

import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from hearbuild.corpora.check.findings import read_checks
from hearbuild.corpora.model_labels import ModelLabels
from hearbuild.corpora.table import read_source, wanted_sources
from hearbuild.errors import BuildError, InputError
from hearbuild.planning.released import unbalanced
from hearbuild.release.kept import Kept
from hearbuild.release.manifest import History
from hearbuild.release.packing import (
    UNBALANCED,
    ReleaseKind,
    Removal,
    empty_release,
    users_files,
    write_release,
)
from hearbuild.release.reading import Release
from hearbuild.rights.lineage import Copy, copies_of, point_saved_settings, takedowns_due
from hearbuild.rights.lists import Names, Trace, Withdrawal, Withdrawals, rights_folder
from hearbuild.rights.provenance import Aliases, Provenance, speaker_lines, voices_of_clip
from hearbuild.rights.purge import (
    TAKEN_DOWN,
    CacheSources,
    TakedownTarget,
    cache_labels,
    cached_copies,
    check_found,
    other_copies,
    private_names,
    prune_logs,
)
from hearbuild.rights.traces import (
    SourceFingerprint,
    SourceReading,
    heard_today,
    reach,
    remembered,
    trace_of,
)
from hearbuild.settings import load_settings
from hearbuild.storage.files import read_jsonl, restore_folder, write_jsonl
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.table import Mask, column, columns


@dataclass(frozen=True)
class Takedown:
    """What a takedown removed, or would remove, and the copies that it cannot reach."""

    found: list[str]  # the full ids that the names stand for
    rows_heard: int  # with their twins
    rows_for_balance: int
    rows_left: int
    files: int
    release: Path | None  # None if no row is left
    release_version: int
    copies: list[Copy]
    notes: list[str]
    reached: tuple[Path, ...] = ()  # the folders that descend from it, and had it too


def take_down(
    kind: ReleaseKind,
    work: WorkFolder,
    speakers: Sequence[str],
    recordings: Sequence[str],
    dry_run: bool = False,
) -> Takedown:
    """Removes speakers and recordings from one folder. The caller holds its lock.

    With no names, it finishes an interrupted takedown, or applies those of the folder's ancestors.
    """
    restore_folder(work.release)
    withdrawals = Withdrawals.of(work.root)
    released = Kept.read(Release.of(work), kind.schema)
    withdrawals.takedowns += takedowns_due(work)
    removal = kind.find_removal(work, released, withdrawals, speakers, recordings)
    if removal.request:
        withdrawals.takedowns.append(removal.request)
    files, kept = set(removal.files), removal.left.rows
    gone = Counter(removal.left.reasons.values())
    notes = [*removal.notes, *released.notes()]
    if released.damage:
        notes.append(
            f"The whole release goes, since its rows cannot be told apart: {released.damage} "
            "Run the build again to get back the rows that do not hold the voice."
        )
    version = History.of(work, released.manifest).next_number(len(withdrawals.takedowns))
    if not dry_run:
        if removal.request:
            _log(work, withdrawals, version, gone.total(), len(kept))
        withdrawals.save(work.root)
        # First, so that a release that cannot be rewritten holds up nothing else.
        for file in files:
            file.unlink(missing_ok=True)
        notes += _replace_release(kind, work, removal, len(withdrawals.takedowns))
        removal.prune_logs()
        point_saved_settings(work)
        withdrawals.finished().save(work.root)
        version = History.of(work).number
    return Takedown(
        found=removal.found,
        rows_heard=gone[TAKEN_DOWN],
        rows_for_balance=gone[UNBALANCED],
        rows_left=len(kept),
        files=len(files),
        release=work.release if kept else None,
        release_version=version,
        copies=copies_of(work),
        notes=notes,
    )


@contextmanager
def explaining_an_unfinished_takedown(work: WorkFolder) -> Iterator[None]:
    """Adds to an error that the voice may still be there, and how to finish."""
    try:
        yield
    except (OSError, BuildError) as error:
        raise BuildError(
            f"The takedown is unfinished, and {work.root} may still hold the voice. Once this is "
            f"mended, run the same command again: {error}"
        ) from error


def _replace_release(
    kind: ReleaseKind,
    work: WorkFolder,
    removal: Removal,
    takedowns: int,
) -> list[str]:
    """Writes the release again with the rows that are left. Returns notes."""
    left = removal.left
    manifest, notes = left.manifest, []
    history = History.of(work, manifest)
    if not (manifest and left.rows):
        if history.versions:
            history.with_release("", 0, takedowns).save(work)
        notes += empty_release(work, manifest)
    elif left.reasons or manifest.versions[-1].takedowns != takedowns:
        manifest = manifest.model_copy(
            update={"sources": removal.sources, "audio_checks": removal.audio_checks}
        )
        written = write_release(kind, work, manifest, left)
        notes += written.notes
        if (tasks := written.audit.guessable) and left.reasons:
            notes.append(
                f"What is left of {tasks} can be guessed without listening, as the card says. "
                "Run the build again to make up for the lost rows."
            )
    else:
        history.save(work)  # A kill may have come between the release and this.
    for name in (".release.old", ".release.new", work.packing.name):
        if (leftover := work.root / name).exists():
            shutil.rmtree(leftover)
    if others := ", ".join(path.name for path in users_files(work.release)):
        notes.append(f"Your own files in {work.release} stay, and may hold the voice: {others}.")
    return notes


def _log(work: WorkFolder, withdrawals: Withdrawals, version: int, removed: int, left: int) -> None:
    """Adds the takedown to the folder's log, as counts only: an id would tell who asked."""
    path = rights_folder(work.root) / "takedowns.jsonl"
    # A killed run may have logged this request without storing it.
    earlier = [line for line in read_jsonl(path) if line.get("release_version") != version]
    line = {
        "format_version": 1,
        "date": datetime.now(UTC).date().isoformat(),
        "release_version": version,
        "speakers": len(withdrawals.takedowns[-1].speakers),
        "recordings": len(withdrawals.takedowns[-1].recordings),
        "rows_removed": removed,
        "rows_left": left,
    }
    write_jsonl(path, [*earlier, line])


def find_removal(
    work: WorkFolder,
    released: Kept,
    withdrawals: Withdrawals,
    speakers: Sequence[str],
    recordings: Sequence[str],
) -> Removal:
    """Finds the rows and files that a takedown removes from a folder built from corpora.

    It also covers the takedowns in `withdrawals` that are not finished.
    """
    unfinished = [each for each in withdrawals.takedowns if not each.finished]
    if not (unfinished or Names(speakers) or Names(recordings)):
        raise InputError("Name what to take down, with --speaker ID or --recording ID.")
    rows, labels = released.rows, cache_labels(work)
    try:
        provenance = Provenance.read(work).covering(rows, work)
    except InputError:  # As if the file were lost, since a takedown must go on.
        provenance = Provenance().covering(rows, work)
    voices, keys = _known_ids(work, provenance, filter(None, labels.values()))
    named = columns(rows, "question_id", "source_corpus")
    in_doubt = {corpus for name, corpus in named if provenance.rows[name].unknown}
    aliases = Aliases.of(work)
    recordings = private_names(recordings, keys, aliases)

    new_speakers = Names(speakers).other_than(withdrawals.speakers)
    new_recordings = Names(recordings).other_than(withdrawals.recordings)
    check_found("--speaker", new_speakers, voices, in_doubt)
    check_found("--recording", new_recordings, keys, in_doubt)
    new_speakers += _second_labels(Names(new_speakers), work)
    speakers = [*speakers, *new_speakers]
    sources = released.manifest.sources if released.manifest else []
    new = TakedownTarget(Names(new_speakers), Names(new_recordings))
    traces = _traces(new, work, provenance, sources)
    request = Withdrawal(speakers=new_speakers, recordings=new_recordings, traces=traces)
    target = _with_other_names(
        Withdrawal(speakers=speakers, recordings=recordings, traces=traces), unfinished, work
    )
    found = sorted(voice for voice in voices if voice in target.speakers)
    found += sorted(key for key in keys if key in target.recordings)
    corpora = {name.partition("/")[0] for name in found} | in_doubt
    kept = released.without([target.in_rows(rows, provenance, corpora)])
    if kept.reasons and released.setting("questions.balance"):
        kept = kept.without([Mask(unbalanced(kept.rows, released.setting("seed")), UNBALANCED)])
    left = provenance.only(kept.rows)
    checks = released.manifest.audio_checks if released.manifest else {}
    withdrawn = {a for key in keys if key in target.recordings for a in aliases.public_keys(key)}

    def prune() -> None:
        prune_logs(work, target)
        left.save(work)

    return Removal(
        request=request if new_speakers or new_recordings else None,
        found=found,
        left=kept,
        files=[
            *cached_copies(work, target, provenance, labels),
            *other_copies(work, target, provenance, keys),
        ],
        prune_logs=prune,
        sources=left.among(sources, aliases),
        notes=_notes(target, bool(in_doubt), any(column(rows, "model_labelled"))),
        audio_checks={key: checks[key] for key in checks if key not in withdrawn},
    )


def _known_ids(
    work: WorkFolder, provenance: Provenance, cached: Iterable[CacheSources]
) -> tuple[set[str], set[str]]:
    """The ids of all the voices, and of all the recordings, that the folder knows of."""
    places = [
        *((each.voices, [key]) for key, each in provenance.recordings.items()),
        *(([*each.speakers, *each.others], [each.recording]) for each in provenance.clips.values()),
        *((each.voices, each.recordings) for each in provenance.rows.values()),
        *(
            (voices_of_clip(line), [line["recording"]])
            for line in speaker_lines(work)
            if line["recording"] not in provenance.recordings
        ),
        *cached,
    ]
    return {voice for own, _ in places for voice in own}, {key for _, own in places for key in own}


def _second_labels(speakers: Names, work: WorkFolder) -> list[str]:
    """The ids under which the check against the audio has heard the same voices."""
    found = set[str]()
    for line in read_checks(work.checks).values():
        ids = {voice.rpartition("/")[2]: voice for voice in line.voices}
        named = [label for label in ids if ids[label] in speakers]
        found.update(ids[label] for label in line.check.same_voice_as(named) if label in ids)
    return sorted(found)


def _with_other_names(
    request: Withdrawal, unfinished: Sequence[Withdrawal], work: WorkFolder
) -> TakedownTarget:
    """The request, plus what any build of the folder called the same sound and stretches."""
    asked = Withdrawals(takedowns=[request, *unfinished])
    speakers = [name for each in asked.takedowns for name in each.speakers]
    recordings = [name for each in asked.takedowns for name in each.recordings]
    traces, is_named = asked.traces, asked.speakers.__contains__
    for heard in remembered(work) if traces else ():
        found = reach(traces, heard, is_named)
        speakers += found.voices
        if found.is_whole or found.spans:
            recordings.append(heard.key)
    return TakedownTarget(Names(speakers), Names(recordings))


def trace_earlier_takedowns(work: WorkFolder) -> None:
    """Adds the sound to takedowns that were stored as names only, while the corpus has it."""
    withdrawals = Withdrawals.of(work.root)
    for place, each in enumerate(withdrawals.takedowns):
        target = TakedownTarget(Names(each.speakers), Names(each.recordings))
        if not each.traces and (traces := _traces(target, work, Provenance.read(work), [])):
            withdrawals.takedowns[place] = each.model_copy(update={"traces": traces})
            withdrawals.save(work.root)


def _traces(
    target: TakedownTarget,
    work: WorkFolder,
    provenance: Provenance,
    sources: Sequence[SourceFingerprint],
) -> tuple[Trace, ...]:
    """Traces of the target's sound, from earlier builds, else the corpus, else the manifest."""

    def of(recordings: Iterable[SourceReading]) -> Iterator[Trace]:
        for each in recordings:
            voices = [voice for voice in each.stretches if voice in target.speakers]
            if (is_whole := each.key in target.recordings) or voices:
                yield each.trace(None if is_whole else voices)

    traces = list(of(remembered(work)))
    held = {
        key for key, each in provenance.recordings.items() if target.is_among(each.voices, [key])
    }
    lacking = held - {trace.recording for trace in traces}
    if lacking or not traces:
        known = {trace.recording for trace in traces}
        traces += of(
            _in_corpus(
                lambda key: key not in known and (key in lacking or key in target.recordings), work
            )
        )
    aliases = Aliases.of(work)
    for key in sorted(lacking - {trace.recording for trace in traces}):
        own = (each for each in sources if each.key in aliases.public_keys(key))
        traces += (trace_of(key, each, is_whole=key in target.recordings) for each in own)
    return tuple(dict.fromkeys(traces))


def _in_corpus(is_wanted: Callable[[str], bool], work: WorkFolder) -> Iterator[SourceReading]:
    """Reads the wanted recordings, or none if the corpus is gone: a takedown must go on."""
    with suppress(InputError, OSError):
        settings = load_settings(work.settings)
        labels = ModelLabels(settings, work.root)
        for corpus in settings.corpora:
            for source in wanted_sources(settings, corpus, True, []):
                if is_wanted(f"{corpus}/{source.id}"):
                    yield from heard_today([read_source(corpus, source, True, labels, [])], work)


def _notes(target: TakedownTarget, is_in_doubt: bool, is_model_labelled: bool) -> list[str]:
    notes = []
    if is_in_doubt:
        notes.append(
            "rights/heard.json does not list the voices of some rows, so each of those goes. "
            "Run the build again to get back the rows that do not hold the voice."
        )
    if target.speakers and is_model_labelled:
        notes.append(
            "A model named some of the speakers, and may have given this voice a second name. "
            "Taking down the whole recording is safer."
        )
    return notes
