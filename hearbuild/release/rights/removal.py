"""What a takedown removes from a folder that was built from corpora."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from hearbuild.corpora.aliases import Aliases
from hearbuild.corpora.check.findings import read_checks
from hearbuild.corpora.model_labels import ModelLabels
from hearbuild.corpora.restrictions import Names, Trace, Withdrawal, Withdrawals
from hearbuild.corpora.table import read_source, wanted_sources
from hearbuild.errors import InputError
from hearbuild.planning.released import unbalanced
from hearbuild.release.fingerprints import SourceFingerprint
from hearbuild.release.kept import Kept
from hearbuild.release.kind import UNBALANCED, Removal
from hearbuild.release.rights.provenance import Provenance, speaker_lines, voices_of_clip
from hearbuild.release.rights.purge import (
    CacheSources,
    TakedownTarget,
    cache_labels,
    cached_copies,
    check_found,
    other_copies,
    private_names,
    prune_logs,
)
from hearbuild.release.rights.traces import SourceReading, heard_today, reach, remembered, trace_of
from hearbuild.settings import load_settings
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.table import Mask, column, columns


def find_removal(
    work: WorkFolder,
    released: Kept,
    withdrawals: Withdrawals,
    speakers: Sequence[str],
    recordings: Sequence[str],
) -> Removal:
    """Also covers the takedowns in `withdrawals` that are not finished."""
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
        request if new_speakers or new_recordings else None,
        found,
        kept,
        [
            *cached_copies(work, target, provenance, labels),
            *other_copies(work, target, provenance, keys),
        ],
        prune,
        left.among(sources, aliases),
        _notes(target, bool(in_doubt), any(column(rows, "model_labelled"))),
        {key: checks[key] for key in checks if key not in withdrawn},
    )


def _known_ids(
    work: WorkFolder, provenance: Provenance, cached: Iterable[CacheSources]
) -> tuple[set[str], set[str]]:
    """Of all the voices and all the recordings that the folder knows of."""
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
    """Also what the same sound and the same stretches were called in any build of the folder."""
    asked = Withdrawals(takedowns=[request, *unfinished])
    speakers, recordings = (
        [name for each in asked.takedowns for name in getattr(each, field)]
        for field in ("speakers", "recordings")
    )
    traces, is_named = asked.traces, asked.speakers.__contains__
    for heard in remembered(work) if traces else ():
        found = reach(traces, heard, is_named)
        speakers += found.voices
        recordings += [heard.key] * (found.is_whole or bool(found.spans))
    return TakedownTarget(Names(speakers), Names(recordings))


def trace_earlier_takedowns(work: WorkFolder) -> None:
    """An earlier hearbuild stored only names. They are traced while the corpus still has them."""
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
    """From what builds have remembered, else from the corpus, else from the manifest."""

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
    """A takedown must go on without the corpus."""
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
