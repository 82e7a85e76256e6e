"""Who decided what: a meeting proposes, suspends and settles several matters at once.

A track is the history of one matter, which is a field of an entity, such as a loan's term. Each
turn makes a move on one track. This file reads the meetings' words, draws their scripts, and writes
and checks their tracks in the layout of DecisionTraceBench.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import cycle, product
from pathlib import Path
from random import Random
from typing import Annotated, Any, Literal, Self

import pyarrow as pa
from pydantic import AfterValidator, Field, ValidationError, model_validator

from hearbuild.errors import InputError
from hearbuild.release.layout import DEFINITIONS_FILE, gold_name
from hearbuild.release.manifest import Manifest
from hearbuild.release.reading import Release
from hearbuild.release.shards import Action, ItemRecord, Result, TrackEvent
from hearbuild.settings.base import Section
from hearbuild.settings.groups import TransferSettings
from hearbuild.settings.loading import read_config
from hearbuild.storage.hashing import digest, rng_for, seed_for
from hearbuild.storage.text import clean, name_key
from hearbuild.table import first_fault, records_in
from hearbuild.transfer.items import MEAN_PAUSE_SECONDS, seconds_for
from hearbuild.transfer.script import CastScripts, Script, ScriptLine

Kind = Literal["decided", "checked"]
Move = Literal[
    "start", "advance", "hold", "resume", "accepted", "rejected", "withdrawn", "reopen", "revoked"
]
_PROPOSING: tuple[Move, ...] = ("start", "advance", "resume", "reopen")

MEETING_LANGUAGES = ("en", "zh")

MOST_VOICES = 4

_ADDABLE = ("scenarios", "wordings", "greetings", "agendas", "asides", "reasons")
_NUMBER = re.compile(r"(0|[1-9][0-9]*)(\.[0-9]*[1-9])?")

_OPEN: dict[Move, int] = {"advance": 4, "hold": 2, "accepted": 3, "rejected": 1, "withdrawn": 1}
_NEXT_MOVES: dict[Move | None, dict[Move, int]] = {  # with their weights
    None: {"start": 7, "accepted": 1},
    **dict.fromkeys(_PROPOSING, _OPEN),
    "hold": {"resume": 1},
    "accepted": {"reopen": 2, "revoked": 1},
    "rejected": {"reopen": 1},
    "withdrawn": {"reopen": 1},
    "revoked": {"reopen": 1},
}
_ACTIONS: dict[Move, Action] = {
    "start": "start",
    "reopen": "start",
    "advance": "advance",
    "resume": "advance",
    "hold": "hold",
}
_RESULTS: dict[Move, Result] = {
    "accepted": "accepted",
    "rejected": "rejected",
    "withdrawn": "withdrawn",
    "revoked": "revoked",
}
# The scope of an event that leaves a matter open, and of one that rules on it.
_SCOPES = {"decided": ("proposal", "approval"), "checked": ("report", "verification")}

_SHARE_OF_ASIDES = 0.2
_WEIGHT_AT_REST = 0.3  # of a track that is settled, or was the last to move
_SECONDS_A_TRACK = 50  # a meeting has two tracks, and one more for each so many seconds
_LINE_SECONDS, _LONGEST_LINE_SECONDS = 5, 15
_SPARE_WORDINGS = 5
_DRAWS = 200

# The gold files: a track's state after each action, and the actions that each state allows.
_STATES = {"start": "active", "advance": "active", "hold": "held", "settle": "settled"}
_MAY_FOLLOW: dict[str | None, tuple[str, ...]] = {
    None: ("start", "settle"),
    "active": ("advance", "hold", "settle"),
    "held": ("advance",),
}

# The form of an answer, as a model is shown it.
_EVENT = {
    "event_id": "E001",
    "action": "settle",
    "speaker_id": "S1",
    "value": "VALUE",
    "scope_id": "SCOPE",
    "result": "accepted",
    "source_event_id": None,
    "start_ms": 0,
    "end_ms": 1000,
}
_CYCLE = {"events": [_EVENT]}
_EXAMPLE = {"tracks": [{"entity_id": "ENTITY", "field_id": "FIELD", "cycles": [_CYCLE]}]}


# The words of the meetings.


def _has_words(text: str) -> str:
    if not re.search(r"\w", text := clean(text)):
        raise ValueError("has no words")
    return text


_Text = Annotated[str, AfterValidator(_has_words)]
_Texts = Annotated[tuple[_Text, ...], AfterValidator(lambda texts: tuple(dict.fromkeys(texts)))]
_Id = Annotated[str, Field(pattern=r"^\w{1,60}$")]


class TrackField(Section, coerce_numbers_to_str=True):
    """A matter that a meeting can take up, with the values that may be proposed for it."""

    name: _Text
    """As it is said."""
    unit: _Text | None = None
    """With one, the values are numbers."""
    values: _Texts
    checked: bool = False
    """It is a figure that is reported and verified, and not one that the meeting decides."""

    @property
    def kind(self) -> Kind:
        """Which set of wordings and questions it takes."""
        return "checked" if self.checked else "decided"

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        if not 2 <= len(self.values) == len(set(map(name_key, self.values))):
            raise ValueError("give two values or more, which all differ")
        if self.unit and not all(map(_NUMBER.fullmatch, self.values)):
            raise ValueError("with a unit, write each value as a plain number, like 12 or 2.5")
        return self


class Scenario(Section):
    """What one meeting is about."""

    topic: _Text
    fields: dict[_Id, TrackField]

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if not 2 <= len(self.fields) == len({name_key(f.name) for f in self.fields.values()}):
            raise ValueError("give two fields or more, each with a name of its own")
        return self


class MeetingTexts(Section):
    """All the words from which meetings are made, as in `texts/decisions.en.yaml`."""

    scenarios: dict[_Id, Scenario]
    quantity: str
    greetings: _Texts
    agendas: _Texts
    asides: _Texts
    reasons: _Texts
    wordings: dict[Kind, dict[Move, _Texts]]
    questions: dict[Kind, dict[Move, str]]
    prompt: str
    scopes: dict[str, str]
    instruction: str

    @model_validator(mode="after")
    def _check_that_all_is_said(self) -> Self:
        """The gold may hold nothing that a listener is not told."""
        if len({name_key(each.topic) for each in self.scenarios.values()}) < len(self.scenarios):
            raise ValueError("two scenarios have the same topic")
        _check_placeholders(self.greetings, needed=set())
        _check_placeholders(self.agendas, needed={"topic"})
        _check_placeholders(self.asides, needed=set(), optional={"field", "value"})
        for kind, moves in self.wordings.items():
            for move, wordings in moves.items():
                if move not in (*_PROPOSING, *self.questions[kind]):
                    raise ValueError(f"a {kind} field cannot be {move}")
                needed = {"field"}
                if move in _PROPOSING:
                    needed.add("value")
                if move == "hold":
                    needed.add("reason")
                _check_placeholders(wordings, needed, optional={"value"})
        return self


def meeting_texts(language: str, added: Path | None = None) -> MeetingTexts:
    """The shipped words for a language, with those that the user's file `added` brings."""
    own = read_config(added) if added else {}
    if added and not (own and own.keys() <= set(_ADDABLE)):
        raise InputError(f"{added}: must hold some of {', '.join(_ADDABLE)}, and nothing else.")
    merged = _merged(own, _shipped(language))
    if isinstance(own.get("scenarios"), dict):  # half of one's fields would be of another matter
        merged["scenarios"] |= own["scenarios"]
    try:
        return MeetingTexts.model_validate(merged)
    except ValidationError as error:
        raise InputError(f"{added}: {first_fault(error).replace('Value error, ', '')}.") from error


@cache
def _shipped(language: str) -> dict[str, Any]:
    return read_config(Path(__file__).parent / "texts" / f"decisions.{language}.yaml")


def _merged(own: Any, shipped: Any) -> Any:
    """Joins the two, with the user's entries first, so that a small build has their scenarios."""
    if isinstance(own, dict) and isinstance(shipped, dict):
        return own | {key: _merged(own[key], v) if key in own else v for key, v in shipped.items()}
    return own + shipped if isinstance(own, list) and isinstance(shipped, list) else own


def _check_placeholders(
    wordings: _Texts, needed: set[str], optional: set[str] | None = None
) -> None:
    """Refuses a wording that lacks a needed `{name}`, or has one that is not allowed."""
    allowed = needed | (optional or set())
    for wording in wordings:
        placeholders = {each.strip("{}") for each in re.findall(r"\{\w+\}|[{}]", wording)}
        if missing := needed - placeholders:
            raise ValueError(f"`{wording[:60]}` needs {{{min(missing)}}}")
        if placeholders - allowed:
            known = ", ".join(sorted(allowed)) or "nothing"
            raise ValueError(f"`{wording[:60]}` may have in braces: {known}")


# Drawing meetings.


def decision_scripts(
    seed: int, texts: MeetingTexts, settings: TransferSettings, sizes: range, items: int
) -> list[CastScripts]:
    """Draws at least `items` meetings, grouped by cast. `sizes` are the numbers of voices.

    Scenarios and sizes take turns, so that a small build has them all.
    """
    groups: list[CastScripts] = []
    for number, entity in zip(range(0, items, settings.items_per_cast), cycle(texts.scenarios)):
        lap, place = divmod(len(groups), len(sizes))
        size = rng_for(seed, "sizes", lap).sample(sizes, len(sizes))[place]
        cast = _MeetingSeries(digest(seed, "decisions", number), size, texts, entity)
        rngs = (rng_for(cast.key, item) for item in range(settings.items_per_cast))
        groups.append(CastScripts(size, tuple(cast.script(settings, rng) for rng in rngs)))
    return groups


@dataclass
class _Matter:
    """A track while its meeting is being drawn."""

    field_id: str
    definition: TrackField
    values: list[str] = field(default_factory=list)
    last: Move | None = None


class _MeetingSeries:
    """The meetings of one cast. They prefer the same fields, values and wordings, to share takes.

    After the greetings, a line's speaker is a hash of its words and the cast. Neither the lines
    before it nor who has spoken on its track says anything of who that is.
    """

    def __init__(self, key: str, size: int, texts: MeetingTexts, entity: str) -> None:
        self.key, self._size, self._texts = key, size, texts
        self._entity, self._scenario = entity, texts.scenarios[entity]

    def script(self, settings: TransferSettings, rng: Random) -> Script:
        """Draws meetings until one has a question that fits just one of its lines."""
        seconds = rng.uniform(settings.min_seconds, settings.max_seconds - _LINE_SECONDS)
        for _ in range(_DRAWS):
            lines, questions = self._meeting(seconds, rng)
            asked = Counter(questions.values())
            if clear := [index for index, question in questions.items() if asked[question] == 1]:
                deciding, (one, other) = rng.choice(clear), rng.sample(range(self._size), 2)
                lines[deciding] = lines[deciding]._replace(speakers=(one, other))
                question = self._texts.prompt.format(question=questions[deciding])
                options = tuple(line.option for line in lines if line.option)
                key = digest(sorted(line.text for line in lines))
                return Script(
                    key=key,
                    lines=tuple(lines),
                    deciding_line=deciding,
                    question=question,
                    options=options,
                )
        raise InputError(
            f"The scenario {self._entity} gives no meeting of {seconds:.0f} s with a question. "
            "Give it more fields and values, or change transfer.min_seconds and max_seconds."
        )

    def _meeting(self, seconds: float, rng: Random) -> tuple[list[ScriptLine], dict[int, str]]:
        """A meeting's lines, and questions by line. It has no question if the wordings run out."""
        greetings = self._preferred(self._texts.greetings)
        spares = tuple(greetings[self._size :])
        voices, said = rng.sample(range(self._size), self._size), greetings[: self._size]
        lines = [
            ScriptLine(text, (who, who), option=text, spares=spares)
            for text, who in zip(rng.sample(said, len(said)), voices, strict=True)
        ]
        self._say(lines, [each.format(topic=self._scenario.topic) for each in self._texts.agendas])
        fields, latest = self._scenario.fields, None
        questions: dict[int, str] = {}
        names = self._preferred(list(fields))[: 2 + round(seconds / _SECONDS_A_TRACK)]
        tracks = [_Matter(name, fields[name]) for name in names]
        for _ in range(_DRAWS):
            if sum(seconds_for(line.text) + MEAN_PAUSE_SECONDS for line in lines) >= seconds:
                return lines, questions if sum(bool(each.last) for each in tracks) > 1 else {}
            at_rest = (each is latest or each.last in _RESULTS for each in tracks)
            [track] = rng.choices(tracks, [_WEIGHT_AT_REST if rests else 1 for rests in at_rest])
            if rng.random() < _SHARE_OF_ASIDES:
                value = self._preferred(track.definition.values)[-1]
                self._say(lines, self._filled(self._texts.asides, track.definition, value))
                continue
            asked, latest = self._texts.questions[track.definition.kind], track
            if (move := self._move(lines, track, rng)) in asked:
                questions[len(lines) - 1] = asked[move].format(field=track.definition.name)
        return lines, {}

    def _move(self, lines: list[ScriptLine], track: _Matter, rng: Random) -> Move | None:
        """Adds the track's next event, if a wording is left for it."""
        own = track.definition
        wordings = self._texts.wordings[own.kind]
        moves = {move: n for move, n in _NEXT_MOVES[track.last].items() if move in wordings}
        [move] = rng.choices(list(moves), list(moves.values()))
        forms = wordings[move]
        if move in _PROPOSING or not track.values:
            others = [each for each in self._preferred(own.values) if [each] != track.values[-1:]]
            value = rng.choice(sorted(others, key=track.values.count)[:2])
            forms = tuple(form for form in forms if "{value}" in form)
        else:
            value = track.values[-1]
        open_scope, ruling_scope = _SCOPES[own.kind]
        event = TrackEvent(
            entity_id=self._entity,
            entity=self._scenario.topic,
            field_id=track.field_id,
            field=own.name,
            action=_ACTIONS.get(move, "settle"),
            value=value,
            unit=own.unit,
            scope_id=ruling_scope if move in _RESULTS and move != "withdrawn" else open_scope,
            result=_RESULTS.get(move),
        )
        if not self._say(lines, self._filled(forms, own, value), event):
            return None
        track.values.append(value)
        track.last = move
        return move

    def _filled(self, wordings: Sequence[str], own: TrackField, value: str) -> list[str]:
        said = self._texts.quantity.format(number=value, unit=own.unit) if own.unit else value
        forms = product(wordings, self._texts.reasons)
        filled = (form.format(field=own.name, value=said, reason=why) for form, why in forms)
        return list(dict.fromkeys(filled))

    def _say(
        self, lines: list[ScriptLine], texts: list[str], event: TrackEvent | None = None
    ) -> bool:
        """Adds one of the texts, with others as spares. No text is said twice in a meeting."""
        used = {line.text for line in lines}
        sentences = (text[0].upper() + text[1:] for text in self._preferred(texts))
        if not (free := [text for text in sentences if text not in used]):
            return False
        if seconds_for(text := free[0]) > _LONGEST_LINE_SECONDS:
            raise InputError(f"`{text[:60]}...` lasts over {_LONGEST_LINE_SECONDS} s. Shorten it.")
        who, spares = seed_for(self.key, text) % self._size, tuple(free[1 : 1 + _SPARE_WORDINGS])
        lines.append(ScriptLine(text, (who, who), event=event, spares=spares))
        return True

    def _preferred(self, choices: Sequence[str]) -> list[str]:
        """The choices in this cast's own fixed order."""
        return rng_for(self.key, choices).sample(choices, len(choices))


# Gold files, and checks.


def gold_files(manifest: Manifest, rows: pa.Table) -> Iterator[tuple[str, object]]:
    """Yields the name and content of each JSON file beside the rows. Only `decisions` has any."""
    if manifest.preset == "decisions":
        records = list(records_in(rows, ItemRecord))
        yield from ((gold_name(record.question_id), gold_of(record)) for record in records)
        texts = meeting_texts(manifest.language)
        scopes = [{"scope_id": name, "definition": text} for name, text in texts.scopes.items()]
        task = {"scopes": scopes, "instruction": texts.instruction, "example": _EXAMPLE}
        yield DEFINITIONS_FILE, _labels(records) | task


def gold_of(record: ItemRecord) -> dict[str, Any]:
    """The row's tracks, as its gold file holds them."""
    speakers = list(dict.fromkeys(turn.speaker for turn in record.turns))
    tracks: dict[tuple[str, str], dict[str, Any]] = {}
    events = ((turn, turn.event) for turn in record.turns if turn.event)
    for number, (turn, event) in enumerate(events, start=1):
        names = {"entity_id": event.entity_id, "field_id": event.field_id}
        track = tracks.setdefault(
            (event.entity_id, event.field_id),
            names | {"derived_final_state": "settled", "cycles": []},
        )
        cycles = track["cycles"]
        if track["derived_final_state"] == "settled":
            cycles.append({"cycle_id": f"C{len(cycles) + 1}", "events": []})
        earlier = cycles[-1]["events"]
        own = {
            "event_id": f"E{number:03}",
            "action": event.action,
            "speaker_id": f"S{speakers.index(turn.speaker) + 1}",
            "value": {"number": event.value, "unit": event.unit} if event.unit else event.value,
            "scope_id": event.scope_id,
            "source_event_id": earlier[-1]["event_id"] if earlier else None,
            "start_ms": round(1000 * turn.start),
            "end_ms": round(1000 * turn.end),
        }
        earlier.append(own | ({"result": event.result} if event.result else {}))
        track["derived_final_state"] = _STATES[event.action]
    return {"sample_id": record.question_id, "tracks": list(tracks.values())}


def _labels(records: Sequence[ItemRecord]) -> dict[str, object]:
    """The entities and fields of all rows together, so as not to tell what one meeting holds."""
    events = [turn.event for record in records for turn in record.turns if turn.event]
    entities = sorted({(each.entity_id, each.entity) for each in events})
    fields = sorted({(e.entity_id, e.field_id, e.field, e.unit or "") for e in events})
    return {
        "entities": [{"entity_id": entity, "name": name} for entity, name in entities],
        "fields": [
            {"entity_id": entity, "field_id": field, "name": name}
            | {"value_format": {"number": "string", "unit": unit} if unit else "string"}
            for entity, field, name, unit in fields
        ],
    }


def check_meeting(record: ItemRecord) -> Iterator[str]:
    """Yields a problem for each event that is not said in its turn, or cannot follow the last."""
    latest: dict[str, TrackEvent] = {}
    words = " ".join(turn.text for turn in record.turns).casefold()
    for index, turn in enumerate(record.turns):
        if not (event := turn.event):
            continue
        before, text = latest.get(event.field_id), turn.text.casefold()
        is_inherited = before is not None and before.value == event.value
        said = [event.field, *([] if is_inherited else [event.value, event.unit or ""])]
        if event.entity.casefold() not in words or not all(s.casefold() in text for s in said):
            yield f"turn {index} does not say its event"
        state = _STATES[before.action] if before and before.action != "settle" else None
        settles = event.action == "settle"
        if event.action not in _MAY_FOLLOW[state] or bool(event.result) != settles:
            yield f"the event of turn {index} cannot follow its track's last"
        latest[event.field_id] = event
    deciding = record.turns[record.deciding_turn].event
    if not (deciding and deciding.field in record.question):
        yield "its question is not about its deciding turn"


def check_gold(release: Release, records: Sequence[ItemRecord]) -> Iterator[str]:
    """Yields a problem for each gold file that differs from what the rows give."""
    wanted = {gold_name(record.question_id): gold_of(record) for record in records}
    for name, content in (wanted | {DEFINITIONS_FILE: _labels(records)}).items():
        try:
            written = json.loads((release.folder / name).read_bytes())
            is_right = all(written[key] == value for key, value in content.items())
        except (OSError, ValueError, LookupError, TypeError, RecursionError):
            is_right = False
        if not is_right:
            yield f"{name}: is not what the rows give"
