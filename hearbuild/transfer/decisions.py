"""Decision tracks: a meeting proposes, suspends and settles several matters at once."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import cycle, product
from random import Random

from hearbuild.errors import InputError
from hearbuild.release.records import Action, Result, TrackEvent
from hearbuild.settings.transfer import TransferSettings
from hearbuild.storage.hashing import digest, rng_for, seed_for
from hearbuild.transfer.items import MEAN_PAUSE_SECONDS, seconds_for
from hearbuild.transfer.scenarios import PROPOSING, MeetingTexts, Move, TrackField
from hearbuild.transfer.script import CastScripts, Script, ScriptLine

MOST_VOICES = 4

_OPEN: dict[Move, int] = {"advance": 4, "hold": 2, "accepted": 3, "rejected": 1, "withdrawn": 1}
_NEXT_MOVES: dict[Move | None, dict[Move, int]] = {  # with their weights
    None: {"start": 7, "accepted": 1},
    **dict.fromkeys(PROPOSING, _OPEN),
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
_SCOPES = {"decided": ("proposal", "approval"), "checked": ("report", "verification")}

_SHARE_OF_ASIDES = 0.2
_WEIGHT_AT_REST = 0.3  # of a track that is settled, or was the last to move
_SECONDS_A_TRACK = 50
_LINE_SECONDS, _LONGEST_LINE_SECONDS = 5, 15
_SPARE_WORDINGS = 5
_DRAWS = 200


def decision_scripts(
    seed: int, texts: MeetingTexts, settings: TransferSettings, sizes: range, items: int
) -> list[CastScripts]:
    """At least so many. Scenarios and sizes take turns, so that a small build has them all."""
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
    field_id: str
    definition: TrackField
    values: list[str] = field(default_factory=list)
    last: Move | None = None


class _MeetingSeries:
    """Its meetings prefer the same fields, values and wordings, and so share takes.

    After the greetings, a line's speaker is a hash of its words and the cast. Neither the lines
    before it nor who has spoken on its track says anything of who that is.
    """

    def __init__(self, key: str, size: int, texts: MeetingTexts, entity: str) -> None:
        self.key, self._size, self._texts = key, size, texts
        self._entity, self._scenario = entity, texts.scenarios[entity]

    def script(self, settings: TransferSettings, rng: Random) -> Script:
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
                return Script(key, tuple(lines), deciding, question, options)
        raise InputError(
            f"The scenario {self._entity} gives no meeting of {seconds:.0f} s with a question. "
            "Give it more fields and values, or change transfer.min_seconds and max_seconds."
        )

    def _meeting(self, seconds: float, rng: Random) -> tuple[list[ScriptLine], dict[int, str]]:
        """Its lines, and what could be asked of some. Nothing, if the wordings run out."""
        greetings = self._preferred(self._texts.greetings)
        spares = tuple(greetings[self._size :])
        voices, said = rng.sample(range(self._size), self._size), greetings[: self._size]
        lines = [
            ScriptLine(text, (who, who), text, spares=spares)
            for text, who in zip(rng.sample(said, len(said)), voices, strict=True)
        ]
        self._say(lines, [each.format(topic=self._scenario.topic) for each in self._texts.agendas])
        fields, questions, latest = self._scenario.fields, dict[int, str](), None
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
        if move in PROPOSING or not track.values:
            others = [each for each in self._preferred(own.values) if [each] != track.values[-1:]]
            value = rng.choice(sorted(others, key=track.values.count)[:2])
            forms = tuple(form for form in forms if "{value}" in form)
        else:
            value = track.values[-1]
        event = TrackEvent(
            entity_id=self._entity,
            entity=self._scenario.topic,
            field_id=track.field_id,
            field=own.name,
            action=_ACTIONS.get(move, "settle"),
            value=value,
            unit=own.unit,
            scope_id=_SCOPES[own.kind][move in _RESULTS and move != "withdrawn"],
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
        return rng_for(self.key, choices).sample(choices, len(choices))
