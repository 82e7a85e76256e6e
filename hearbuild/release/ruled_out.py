"""The rules that take released rows out: the user's settings, or evidence that a row is wrong.

A released row stays unless one of the `by_...` rules hits it. Each yields masks of `rows`, whose
reasons end the sentence "N released rows were taken out: ...".
"""

from bisect import bisect_left
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace
from math import inf

import pyarrow as pa

from hearbuild.audio.clean_speech import CleanSpeech
from hearbuild.corpora import Reading
from hearbuild.corpora.check.findings import (
    MEANINGS,
    OF_LABELS,
    OF_TIMES,
    SILENT_AUDIO,
    Check,
    barred,
)
from hearbuild.corpora.check.times import LEAST_SHIFT_SECONDS
from hearbuild.corpora.table import BROKEN
from hearbuild.gates.gate import Thresholds
from hearbuild.languages import ENGLISH, Language, recorded_language
from hearbuild.models.registry import LOCAL_FILES, ModelChoice
from hearbuild.planning.clips import samples_of
from hearbuild.planning.rows import (
    RowRecord,
    are_twins,
    group_ids,
    one_of_each_clip,
    recipe_names,
    splices,
    task_names,
)
from hearbuild.plugins import load_plugin
from hearbuild.questions.wordings import naming_of
from hearbuild.recipes.table import find_recipes
from hearbuild.release.manifest import Manifest, ModelEntry, model_entries, public_settings
from hearbuild.release.reading import Release
from hearbuild.release.verify.records import gate_failure
from hearbuild.release.verify.shards import silent_rows
from hearbuild.rights.lists import Restrictions, speakers_in
from hearbuild.rights.provenance import Provenance
from hearbuild.rights.traces import TAKEN_DOWN_COPY
from hearbuild.settings import Settings
from hearbuild.synthesis.take_log import LogLine, TakeKey, take_of
from hearbuild.table import Mask, column, columns, places_by, where
from hearbuild.timeline import Clip, Recording, Span, SpanIndex, Turn

_SETTINGS_OF_MODEL = {
    "engine": (
        "engine",
        "engine_weights",
        "engine_model",
        "content_weights",
        "kokoro_weights",
        "kokoro_voices",
    ),
    "verifier": ("verifier", "verifier_weights"),
    "transcriber": ("whisper", "whisper_backend"),
}

_OTHER_TIMELINE = "their timeline is not what the audio was found to hold"
_DOUBTFUL_SAMPLE = "a voice sample may lie where the transcript does not fit the audio"

_FEWEST_WORDS = 4  # of a turn that is compared by its words; a shorter one matches by chance
_MOST_DIFFERING = 0.2  # of a clip's lines


def by_stricter_settings(rows: pa.Table, manifest: Manifest, settings: Settings) -> Iterator[Mask]:
    """Every row, if a setting has changed whose effect on a row its record does not show."""
    was, questions, reading = manifest.setting, settings.questions, settings.reading
    is_stricter = {
        "reading.microphone": reading.microphone != was("reading.microphone"),
        "reading.screen_overlap": reading.screen_overlap and not was("reading.screen_overlap"),
        "reading.voxmm_allow_noise": was("reading.voxmm_allow_noise")
        and not reading.voxmm_allow_noise,
        "questions.balance": questions.balance and not was("questions.balance"),
        "questions.keep_unpaired": was("questions.keep_unpaired") and not questions.keep_unpaired,
        "questions.overlap_share": questions.overlap_share
        not in (None, was("questions.overlap_share")),
    }
    return (Mask.of_all(rows, f"{name} has changed") for name in is_stricter if is_stricter[name])


def by_unknown_voices(rows: pa.Table, provenance: Provenance) -> Iterator[Mask]:
    """Rows whose voices are not on record, so that no rights list or takedown could find them.

    Apply it first, since the other rules look each row up in `provenance`.
    """
    unknown = [name not in provenance.rows for name in column(rows, "question_id")]
    yield Mask(unknown, "rights/heard.json does not list their voices")


def by_source(
    rows: pa.Table,
    provenance: Provenance,
    lists: Restrictions,
    reading: Reading,
    unchanged_corpora: Container[str],
) -> Iterator[Mask]:
    """Rows with a recording or a speaker that is excluded, held out or no longer chosen.

    A recording that has only gone missing, from one of `unchanged_corpora`, keeps its rows.
    """
    present = {each.key for each in reading.recordings} | {s.recording for s in reading.skipped}
    ids = columns(rows, "clip_id", "question_id")
    recordings = [provenance.recordings_in(*each) for each in ids]
    used = {key for keys in recordings for key in keys}
    excluded = set(filter(lists.excludes, used))
    excluded.update(each.recording for each in reading.skipped if each.reason == TAKEN_DOWN_COPY)
    unchosen = {key for key in used - present if key.partition("/")[0] not in unchanged_corpora}
    yield Mask(
        [lists.held_out.intersection(keys) for keys in recordings],
        "the published HEAR very likely tests on their meeting",
    )
    yield Mask([excluded.intersection(keys) for keys in recordings], "a recording is excluded")
    yield Mask(
        [unchosen.intersection(keys) for keys in recordings],
        "their recording is not in the corpora and split that are chosen",
    )
    if lists.speakers or lists.withdrawn_speakers:
        traced = {each.voice_id(name) for each in reading.recordings for name in each.excluded}
        voices = map(_as_listed, (provenance.voices_in(*each) for each in ids), recordings)

        def is_excluded(voice: str) -> bool:
            return voice in traced or voice in lists.speakers or voice in lists.withdrawn_speakers

        yield Mask([any(map(is_excluded, own)) for own in voices], "a speaker is excluded")


def by_silence(
    rows: pa.Table, provenance: Provenance, reading: Reading, release: Release
) -> Iterator[Mask]:
    """Rows of a recording with silent audio, if they are silent where they should hold speech.

    The released audio decides, since the recording may have been whole at the time.
    """
    keys = {each.key for each in reading.recordings if SILENT_AUDIO in each.drops}
    keys.update(skipped.recording for skipped in reading.skipped if skipped.reason == BROKEN)
    ids = columns(rows, "clip_id", "question_id")
    suspects = where(rows, (keys.intersection(provenance.recordings_in(*each)) for each in ids))
    silent = silent_rows(release, suspects)
    yield Mask([name in silent for _, name in ids], "speech in them is silent")


def by_task(rows: pa.Table, manifest: Manifest, settings: Settings) -> Iterator[Mask]:
    """Rows whose task, language or way of naming is not asked for, or whose plug-in changed."""
    tasks, asked = task_names(rows), {task.name for task in settings.tasks}
    yield Mask([task not in asked for task in tasks], "their task is not in questions.mix")
    languages, now = column(rows, "language"), settings.spoken.name
    yield Mask([(own or ENGLISH.name) != now for own in languages], "they are in another language")
    ways = {task.name: task.namings_among(settings.questions.naming) for task in settings.tasks}
    named = columns(rows, "named_by_time", "named_by_order")
    yield Mask(
        [
            task in ways and naming_of(*own) not in ways[task]
            for task, own in zip(tasks, named, strict=True)
        ],
        "their way of naming a speaker is not in questions.naming",
    )
    loaded = {load_plugin(source).sha256 for source in settings.plugins}
    rewritten = {t for each in manifest.plugins if each.sha256 not in loaded for t in each.tasks}
    yield Mask([task in rewritten for task in tasks], "the plug-in of their task has changed")


def by_clip(
    rows: pa.Table, manifest: Manifest, settings: Settings, clips: Mapping[str, Clip]
) -> Iterator[Mask]:
    """Rows whose clip is outside the limits, or whose words now belong to other speakers.

    `clips` are those that today's transcripts give, by id.
    """
    limits, outside, relabelled = settings.clips, set(), set()
    is_other_size = any(manifest.setting(f"clips.{name}") != value for name, value in limits)
    for record in one_of_each_clip(rows):
        seconds = round(record.clip_end - record.clip_start, 3)
        if is_other_size and not (
            limits.min_seconds <= seconds <= limits.max_seconds
            and limits.min_speakers <= len(set(_speakers(record))) <= limits.max_speakers
        ):
            outside.add(record.clip_id)
        today = clips[record.clip_id].timeline if record.clip_id in clips else ()
        is_same_words = [turn.text for turn in today] == [turn.text for turn in record.timeline]
        if is_same_words and [turn.speaker for turn in today] != _speakers(record):
            relabelled.add(record.clip_id)
    ids = column(rows, "clip_id")
    yield Mask([name in outside for name in ids], "their clip is outside the clips.* limits")
    yield Mask(
        [name in relabelled for name in ids],
        "the transcript now names other speakers, so their answers may be wrong",
    )


def by_take(
    rows: pa.Table, manifest: Manifest, settings: Settings, models: ModelChoice
) -> Iterator[Mask]:
    """Rows whose take is of a model or recipe that is not asked for, or fails the thresholds."""
    made, thresholds = splices(rows), Thresholds.of(settings)
    if why := why_no_take_stays(manifest, settings, models):
        yield Mask(made, why)
    if settings.swaps.matched_control != manifest.setting("swaps.matched_control"):
        yield Mask(made, "swaps.matched_control has changed")
    dropped = _dropped_engines(manifest, models)
    yield Mask(
        [each and each.engine in dropped for each in made],
        "their engine is no longer in models.fallback_engines",
    )
    failing = [each and gate_failure(each, thresholds) for each in made]
    yield Mask(failing, "their scores fail the thresholds")
    # Where a row does not name its recipe, any could be it.
    asked = {recipe.name for recipe in find_recipes(settings.swaps.recipes)}
    made_by = ([name] if name else manifest.setting("swaps.recipes") for name in recipe_names(rows))
    yield Mask(
        [
            twin and not asked.issuperset(own)
            for twin, own in zip(are_twins(rows), made_by, strict=True)
        ],
        "a recipe is no longer in swaps.recipes",
    )


def by_cloned_voice(
    rows: pa.Table, provenance: Provenance, lists: Restrictions, takes: Mapping[TakeKey, LogLine]
) -> Iterator[Mask]:
    """Rows with a clone of a voice that is on `rights.do_not_clone`.

    `takes` are those that passed. Where the log lacks a row's, any of its voices could be the
    clone.
    """
    hits = []
    for ids, splice in zip(columns(rows, "clip_id", "question_id"), splices(rows), strict=True):
        line = splice and takes.get(take_of(ids[0], splice))
        voices = [line.to_voice] if line else provenance.voices_in(*ids)
        listed = _as_listed(voices, provenance.recordings_in(*ids))
        hits.append(splice and any(each in lists.do_not_clone for each in listed))
    yield Mask(hits, "their voice may no longer be cloned")


def by_audio_check(
    rows: pa.Table,
    provenance: Provenance,
    reading: Reading,
    earlier: Mapping[str, Check],
    same_audio: Container[str],
) -> Iterator[Mask]:
    """Rows that the check of transcripts against their audio speaks against.

    Args:
        earlier: What the check had found when the release was made, by public key.
        same_audio: The keys of the recordings whose files are as they were then.
    """
    checked = {
        r.key: r for r in reading.recordings if r.key in reading.checks and r.key in same_audio
    }
    reasons = {}
    for record in one_of_each_clip(rows):
        if recording := checked.get(provenance.clips[record.clip_id].recording):
            was_checked = recording.public_key in earlier
            reasons[record.clip_id] = _why_contradicted(
                record, recording, reading.checks[recording.key], was_checked
            )
    clips = column(rows, "clip_id")
    for reason in dict.fromkeys(filter(None, reasons.values())):
        yield Mask([reasons.get(clip) == reason for clip in clips], reason)

    doubtful = {
        (key, voice)
        for key, each in checked.items()
        for voice in _with_doubtful_samples(each, reading.checks[key], earlier.get(each.public_key))
    }
    hits = []
    for name, *samples in columns(rows, "question_id", "reference_speaker", "option_speakers"):
        own = provenance.rows[name]
        hits.append(
            any(samples) and any((r, v) in doubtful for r in own.recordings for v in own.voices)
        )
    yield Mask(hits, _DOUBTFUL_SAMPLE)


def as_whole_pairs(rows: pa.Table, gone: Mapping[str, str]) -> Iterator[Mask]:
    """Twins go with their original, and an original with its last twin.

    `rows` are all that were released, and `gone` has the reasons of those that go, by id.
    """
    ids, partners = column(rows, "question_id"), {}
    for group, places in places_by(group_ids(rows)).items():
        original, *twins = (gone.get(ids[place]) for place in places)
        partners[group] = original or (twins and all(twins) and twins[-1])
    staying = [
        partners[group]
        for name, group in zip(ids, group_ids(rows), strict=True)
        if name not in gone
    ]
    for reason in dict.fromkeys(filter(None, staying)):
        yield Mask([own == reason for own in staying], str(reason))


def is_lowered(manifest: Manifest, settings: Settings) -> bool:
    """Whether the settings now bound the size more tightly."""
    now = {
        "target_rows": settings.target_rows,
        "limit_clips": settings.limit_clips,
        "target_negatives": settings.target_negatives,
        "questions.per_clip": settings.questions.per_clip,
    }
    return any(value and value < (manifest.setting(name) or inf) for name, value in now.items())


def why_no_take_stays(manifest: Manifest, settings: Settings, models: ModelChoice) -> str | None:
    """Why every released take must go, if the user has asked for another model or gate.

    A new default of hearbuild's rules nothing out.
    """
    now, asked = public_settings(settings)["models"], {"set", *settings.models.model_fields_set}
    changed = {
        name for name in asked & now.keys() if now[name] != manifest.setting(f"models.{name}")
    }
    for role, entry in model_entries(models).items():
        names = {"set", *_SETTINGS_OF_MODEL[role]}
        # A folder's path is in no manifest, so only its hashes tell that it is another.
        is_asked = names & changed or (names & asked - {"set"} and entry.name == LOCAL_FILES)
        if is_asked and not entry.is_same_model(manifest.models[role]):
            return f"another {role} is asked for"
    passed = {plugin.sha256 for plugin in manifest.plugins}
    for plugin in map(load_plugin, settings.plugins):
        if plugin.names("gate") and plugin.sha256 not in passed:
            return f"they were not checked by the gate {plugin.names('gate')[0]}"
    return None


def _as_listed(voices: Sequence[str], recordings: Sequence[str]) -> list[str]:
    """Each id that a list may give these voices: by corpus, or within a recording."""
    in_corpus = [voice.split("/") for voice in voices if voice.count("/") == 1]
    within = (
        f"{key}/{name}"
        for corpus, name in in_corpus
        for key in recordings
        if key.startswith(f"{corpus}/")
    )
    return [*voices, *within]


def _speakers(record: RowRecord) -> list[str]:
    return [turn.speaker for turn in record.timeline]


def _dropped_engines(manifest: Manifest, models: ModelChoice) -> set[str]:
    """The release's fallback engines whose names now stand for another model, or for none."""
    now = dict(zip(models.engine_names, map(ModelEntry.of, models.engines), strict=True))
    before = manifest.fallback_engines
    return {name for name in before if name not in now or not now[name].is_same_model(before[name])}


def _why_contradicted(
    record: RowRecord, recording: Recording, check: Check, was_checked: bool
) -> str | None:
    span = Span(record.clip_start, record.clip_end)
    findings = [each for each in check.findings if each.span.meets(span)]
    if not findings:
        return _OTHER_TIMELINE if check.words_checked and _differs(record, recording) else None
    # A transcript that was spoilt after a checked release says nothing of that release.
    if was_checked and _differs(record, recording):
        return None
    return f"in their clip, {MEANINGS[findings[0].reason]}"


def _differs(record: RowRecord, recording: Recording) -> bool:
    """Whether today's transcript has other words or times, beyond a correction here and there."""
    zero, utterances = record.clip_start, recording.utterances
    first, stop = (
        bisect_left(utterances, time, key=lambda each: each.start)
        for time in (zero - LEAST_SHIFT_SECONDS, record.clip_end)
    )
    today = [Turn(u.speaker, u.start - zero, u.end - zero, u.text) for u in utterances[first:stop]]
    released, language = record.as_timeline(), recorded_language(record.language)
    shares = _share_lacking(released, today, language), _share_lacking(today, released, language)
    return max(shares) > _MOST_DIFFERING


def _share_lacking(turns: Sequence[Turn], others: Sequence[Turn], language: Language) -> float:
    """Of the longer turns, those whose words the others do not have at that time."""
    lacking = []
    for turn in turns:
        near = [each for each in others if each.start < turn.end and turn.start < each.end]
        if any(each.text == turn.text for each in near):
            shifts = (min(abs(e.start - turn.start), abs(e.end - turn.end)) for e in near)
            lacking.append(min(shifts) >= LEAST_SHIFT_SECONDS)
        elif len(words := language.words_of(turn.text)) >= _FEWEST_WORDS:
            there = {word for each in near for word in language.words_of(each.text)}
            lacking.append(sum(word in there for word in words) < len(words) / 2)
    return sum(lacking) / max(len(lacking), 1)


def _with_doubtful_samples(recording: Recording, check: Check, earlier: Check | None) -> list[str]:
    """The voices of which a sample may hold a new finding.

    A row does not say where its samples lie, so each that the planner could choose counts.
    """
    speakers = sorted(speakers_in(recording))
    if check.retiming and earlier is None:
        return list(map(recording.voice_id, speakers))
    # A checked release had the right words and times, but another model may hear more in a voice.
    reasons, before = (OF_LABELS, earlier.findings) if earlier else (OF_LABELS | OF_TIMES, ())
    known = SpanIndex(each.span for each in before)
    new = [f.span for f in check.findings if f.reason in reasons and known.gaps_in(f.span)]
    if not new:
        return []
    others = tuple(each for each in recording.barriers if each.reason not in MEANINGS)
    unchecked, faults = barred(replace(recording, barriers=others), before), SpanIndex(new)
    speech = CleanSpeech(unchecked)
    return [
        recording.voice_id(speaker)
        for speaker in speakers
        if any(
            faults.meets(*span)
            for sample in samples_of(speech, unchecked, speaker)
            for span in sample.spans
        )
    ]
