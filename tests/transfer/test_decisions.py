import json
import shutil
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import yaml

import hearbuild
from hearbuild import InputError
from hearbuild.audio.io import decode_flac
from hearbuild.models.registry import Weights
from hearbuild.pipeline.kinds import take_down_in
from hearbuild.pipeline.launch import refuse_a_forgotten_flag, work_at
from hearbuild.release.manifest import Manifest
from hearbuild.transfer.decisions import MEETING_LANGUAGES, check_meeting, gold_of, meeting_texts
from hearbuild.transfer.kind import audit_items, check_pairs, check_words
from hearbuild.transfer.voices import read_bank
from standins.editing import reseal
from standins.tones import pitch_of, tone_choice
from tests.releases import prompts
from tests.transfer.conftest import SHORT_MEETINGS
from tests.transfer.test_planning import planned
from tests.transfer.tones import SPEAKERS, Mumbling, records_in, settings_for, tone_benchmark

PICNIC = {
    "topic": "the school picnic",
    "fields": {
        "price": {"name": "the price of a basket", "unit": "euros", "values": [12, 15, 2.5]},
        "place": {"name": "the meeting place", "values": ["Oxford", "Bath", "York"]},
    },
}


def meetings(language="en"):
    return planned("decisions", f"language={language}")


def events_of(gold):
    return [e for track in gold["tracks"] for cycle in track["cycles"] for e in cycle["events"]]


@pytest.mark.parametrize("language", MEETING_LANGUAGES)
def test_default_meetings_are_sound_and_have_every_kind_of_move(language):
    records = meetings(language)
    assert not [problem for record in records for problem in check_words(record)]
    assert not list(check_pairs(records))
    assert len(records) == 200 and all(60 <= record.seconds <= 300 for record in records)
    assert {len({turn.speaker for turn in record.turns}) for record in records} == {2, 3, 4}
    golds = list(map(gold_of, records))
    tracks = [track for gold in golds for track in gold["tracks"]]
    assert len({track["entity_id"] for track in tracks}) == 5
    assert min(len(gold["tracks"]) for gold in golds) >= 2
    assert {track["derived_final_state"] for track in tracks} == {"active", "held", "settled"}
    assert {(e["action"], e.get("result")) for gold in golds for e in events_of(gold)} == {
        *((action, None) for action in ("start", "advance", "hold")),
        *(("settle", result) for result in ("accepted", "rejected", "withdrawn", "revoked")),
    }
    scopes = {event["scope_id"] for gold in golds for event in events_of(gold)}
    assert scopes == set(meeting_texts(language).scopes)


@pytest.mark.parametrize(
    ("language", "reopening"), [("en", ("reopen", "open again")), ("zh", ("重新",))]
)
def test_a_cycle_ends_with_its_settlement_and_the_next_is_reopened_in_words(language, reopening):
    for record in meetings(language):
        said = {round(1000 * turn.start): turn.text for turn in record.turns}
        for track in gold_of(record)["tracks"]:
            for number, cycle in enumerate(track["cycles"]):
                events = cycle["events"]
                assert "settle" not in [event["action"] for event in events[:-1]]
                links = [event["source_event_id"] for event in events]
                assert links == [None, *(event["event_id"] for event in events[:-1])]
                for event in events:
                    reopens = any(word in said[event["start_ms"]] for word in reopening)
                    assert reopens == (number > 0 and event is events[0])


def test_twins_differ_in_the_speaker_of_the_one_event_that_is_asked_about():
    records = meetings()
    for first, second in zip(records[::2], records[1::2], strict=True):
        both = zip(events_of(gold_of(first)), events_of(gold_of(second)), strict=True)
        [(one, other)] = [pair for pair in both if pair[0] != pair[1]]
        assert one | {"speaker_id": other["speaker_id"]} == other
        assert one["start_ms"] == round(1000 * first.turns[first.deciding_turn].start)
        for record, event in ((first, one), (second, other)):
            assert record.answer == record.turns[int(event["speaker_id"][1:]) - 1].text
        asked = first.turns[first.deciding_turn].event
        alike = [(e.field, e.action, e.result) for turn in first.turns if (e := turn.event)]
        assert alike.count((asked.field, asked.action, asked.result)) == 1


def test_no_other_turns_speaker_tells_an_events():
    right, tried, by_chance = Counter(), Counter(), Counter()
    for record in meetings()[::2]:
        on_track = {}
        for before, turn in pairwise(record.turns):
            if turn.event:
                guesses = {"S1": record.turns[0].speaker, "the turn before": before.speaker}
                if earlier := on_track.get(turn.event.field):
                    guesses |= {"the track's first": earlier[0], "the track's last": earlier[-1]}
                on_track.setdefault(turn.event.field, []).append(turn.speaker)
                for name, guess in guesses.items():
                    right[name] += guess == turn.speaker
                    tried[name] += 1
                    by_chance[name] += 1 / len(record.options)
    assert len(tried) == 4
    assert all(abs(right[name] - by_chance[name]) < 0.04 * tried[name] for name in tried)


def test_the_audit_passes():
    assert audit_items(meetings("zh")).passed


def test_a_larger_plan_starts_with_the_smaller_one():
    assert planned("decisions", "target_rows=10") == meetings()[:10]


@pytest.mark.parametrize(("shortest", "longest"), [(30, 40), (590, 600)])
def test_the_narrowest_ranges_of_length_are_kept(shortest, longest):
    limits = (f"transfer.min_seconds={shortest}", f"transfer.max_seconds={longest}")
    records = planned("decisions", "target_rows=20", *limits)
    assert len(records) == 20 and all(shortest <= r.seconds <= longest for r in records)


def test_an_event_that_its_turn_does_not_say_is_found():
    record = meetings()[0]
    turns = [
        turn.model_copy(update={"text": "Well."}) if index == record.deciding_turn else turn
        for index, turn in enumerate(record.turns)
    ]
    [problem] = check_meeting(record.model_copy(update={"turns": turns}))
    assert problem == f"turn {record.deciding_turn} does not say its event"


def with_file(tmp_path, content):
    (file := tmp_path / "more.yaml").write_text(yaml.safe_dump(content))
    return planned("decisions", "target_rows=24", f"transfer.scripts={file}")


def test_a_users_scenario_and_wordings_are_added(tmp_path):
    wordings = {"decided": {"start": [f"Say {{value}} for {{field}}, idea {n}." for n in "ABCDEF"]}}
    records = with_file(tmp_path, {"scenarios": {"picnic": PICNIC}, "wordings": wordings})
    assert not [problem for record in records for problem in check_words(record)]
    entities = [gold_of(record)["tracks"][0]["entity_id"] for record in records]
    assert entities[0] == "picnic" and "conference" in entities
    assert any(turn.text.startswith("Say") for record in records for turn in record.turns)
    assert not any(record.model_written for record in records)


def picnic_with(**price):
    fields = PICNIC["fields"] | {"price": PICNIC["fields"]["price"] | price}
    return {"scenarios": {"picnic": PICNIC | {"fields": fields}}}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"picnic": PICNIC}, "must hold some of scenarios"),
        (picnic_with(values=[12]), "picnic fields price give two values"),
        (picnic_with(values=["a dozen", 15]), "as a plain number"),
        (picnic_with(name="The meeting place"), "a name of its own"),
        (picnic_with(name="the very " * 40 + "long price"), "lasts over 15 s"),
        ({"scenarios": {"picnic": PICNIC | {"topic": "the spring conference"}}}, "same topic"),
        ({"wordings": {"decided": {"start": ["I propose {field}."]}}}, "needs {value}"),
        ({"wordings": {"checked": {"revoked": ["No {field}."]}}}, "cannot be revoked"),
        ({"asides": ["What is {field.__class__}?"]}, "may have in braces: field, value"),
    ],
)
def test_a_file_that_would_give_wrong_gold_is_refused(content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        with_file(tmp_path, content)


@pytest.mark.parametrize(
    ("preset", "assignment", "message"),
    [
        ("decisions", "language=es", "no scripts in Spanish. Set language to en or zh"),
        ("wdyl", "language=zh", "no scripts in Mandarin"),
        ("decisions", "transfer.max_seconds=65", "10 or more above min_seconds"),
    ],
)
def test_what_cannot_be_planned_is_refused(preset, assignment, message):
    with pytest.raises(InputError, match=message):
        planned(preset, assignment)


def test_the_gold_is_true_of_the_audio(meeting_folder, bank):
    release, pitches = meeting_folder / "release", np.array([hz for _, hz in SPEAKERS.values()])
    assert hearbuild.verify(release).problems == ()
    records = {record.question_id: record for record in records_in(release)}
    for name, flac in prompts(release, set(records)):
        audio, gold = (
            decode_flac(flac),
            json.loads((release / f"gold/{name}.gold.json").read_text()),
        )

        def voice(start_ms, end_ms, audio=audio):
            return np.argmin(abs(pitches - pitch_of(audio[16 * start_ms : 16 * end_ms])))

        turns = [(round(1000 * t.start), round(1000 * t.end)) for t in records[name].turns]
        first_heard = list(dict.fromkeys(voice(*turn) for turn in turns))
        assert gold["sample_id"] == name
        for event in events_of(gold):
            start, end = event["start_ms"], event["end_ms"]
            assert event["speaker_id"] == f"S{first_heard.index(voice(start, end)) + 1}"
            assert audio[16 * start :][:320].any() and audio[: 16 * end][-320:].any()
            assert not (audio[: 16 * start][-320:].any() or audio[16 * end :][:320].any())
    labels = json.loads((release / "label_definitions.json").read_text())
    defined = {(field["entity_id"], field["field_id"]) for field in labels["fields"]}
    assert defined >= {(track["entity_id"], track["field_id"]) for track in gold["tracks"]}


def test_a_mandarin_release_is_not_replaced_for_want_of_a_flag(meeting_folder, tmp_path):
    out = shutil.copytree(meeting_folder, tmp_path / "copy")
    manifest = json.loads((file := out / "release/manifest.json").read_text())
    manifest["settings"]["language"] = "zh"
    file.write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="Add --set language=zh"):
        refuse_a_forgotten_flag(settings_for("decisions"), work_at(out))
    refuse_a_forgotten_flag(settings_for("decisions", "language=en"), work_at(out))


def test_a_manifest_names_the_licence_of_stock_voices_that_are_no_cloning_engine():
    models = replace(tone_choice(), engine=Weights("kokoro", "a/b", (), ()))
    manifest = Manifest.of(settings_for("decisions", "language=zh"), models)
    assert (manifest.language, manifest.engine_licence[:6]) == ("zh", "Kokoro")


def test_verify_finds_edited_gold(meeting_folder, tmp_path):
    release = shutil.copytree(meeting_folder / "release", tmp_path / "copy")
    file = min(release.glob("gold/*"))
    file.write_text(file.read_text().replace('"start_ms": ', '"start_ms": 1', 1))
    reseal(release)
    assert f"gold/{file.name}: is not what the rows give" in hearbuild.verify(release).problems


def test_failed_lines_are_reworded_and_their_events_stay(meeting_folder, bank, tmp_path):
    before = records_in(meeting_folder)[0]
    lost = {before.turns[0].text, before.turns[before.deciding_turn].text}
    models = Mumbling(mumbles=lambda line, _: line.text in lost)
    one = (*SHORT_MEETINGS, "target_rows=2", "swaps.max_takes=1")
    tone_benchmark("decisions", bank, tmp_path, *one, models=models)
    after = records_in(tmp_path)[0]
    assert {turn.text for turn in before.turns} - {turn.text for turn in after.turns} == lost
    assert [turn.event for turn in after.turns] == [turn.event for turn in before.turns]
    assert hearbuild.verify(tmp_path).problems == ()


def test_gold_is_published_and_goes_with_its_rows(meeting_folder, bank, tmp_path):
    out, address = shutil.copytree(meeting_folder, tmp_path / "copy"), (tmp_path / "far").as_uri()
    (out / "release/gold/notes.txt").write_text("mine")
    hearbuild.publish(out, address)
    first, *_, last = ({turn.speaker for turn in record.turns} for record in records_in(out))
    name = next(each.name for each in read_bank(bank).speakers if each.id in first - last)
    take_down_in(out, [name], ())
    hearbuild.publish(out, address)
    left = {f"{record.question_id}.gold.json" for record in records_in(out)}
    assert 0 < len(left) < len(records_in(meeting_folder))
    assert {file.name for file in (out / "release/gold").iterdir()} == {*left, "notes.txt"}
    assert {file.name for file in (tmp_path / "far/gold").iterdir()} == left
    assert hearbuild.verify(address).problems == ()
