"""Exam dialogues from a script file, each with first-person questions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from hearbuild.errors import InputError
from hearbuild.storage.files import MEBIBYTE, read_text
from hearbuild.storage.hashing import digest, rng_for
from hearbuild.storage.text import clean, name_key
from hearbuild.transfer.script import CastScripts, Script, ScriptLine

SHIPPED_SCRIPTS = Path(__file__).parent / "texts" / "exam.txt"
MAX_SCRIPT_BYTES = 4 * MEBIBYTE
# Whisper hears 30 s at once, and XTTS cuts a text off at about this length.
MAX_LINE_CHARACTERS = 250

_MODEL_WRITTEN = re.compile(r"^\W*#\s*model-written\s*$", re.IGNORECASE | re.MULTILINE)
_LABELLED = re.compile(r"([^:\uff1a]{1,60})[:\uff1a](.*)")
_QUESTION = re.compile(r"question( ?\d+)?")
_FIRST_PERSON = re.compile(r"\b(i|me|my|mine|myself)\b", re.IGNORECASE)


@dataclass
class _ExamQuestion:
    where: str
    text: str
    answers: dict[str, str] = field(default_factory=dict)  # by who asks


@dataclass
class _Dialogue:
    where: str
    turns: list[tuple[str, str]] = field(default_factory=list)
    speakers: dict[str, str] = field(default_factory=dict)  # as typed, by key
    questions: list[_ExamQuestion] = field(default_factory=list)


def exam_scripts(seed: int, path: Path) -> tuple[list[CastScripts], bool]:
    """Reads a file of dialogues. Gives each one's scripts, and whether a model wrote the file.

    Each question of a dialogue is one script, whose twins differ in who asks it.
    """
    text = read_text(path, MAX_SCRIPT_BYTES)
    groups, seen = [], dict[str, str]()
    for dialogue in _dialogues(text, path):
        if not dialogue.questions:
            raise InputError(f"{dialogue.where}: this dialogue has no `Question:` line. Add one.")
        scripts = tuple(_script(dialogue, question) for question in dialogue.questions)
        for script, question in zip(scripts, dialogue.questions, strict=True):
            if (first := seen.setdefault(script.key, question.where)) != question.where:
                raise InputError(
                    f"{question.where}: repeats the dialogue and question of "
                    f"{first.rpartition(', ')[2]}. Remove one."
                )
        groups.append(CastScripts(2, scripts))
    if not groups:
        raise InputError(f"{path}: holds no dialogue. Start one with a line such as `A: Hello.`")
    # By a hash, so that a dialogue that is added moves no other.
    groups.sort(key=lambda group: rng_for(seed, group.scripts[0].key).random())
    return groups, bool(_MODEL_WRITTEN.search(text))


def _dialogues(text: str, path: Path) -> list[_Dialogue]:
    dialogues: list[_Dialogue] = []
    for where, label, words in _labelled_lines(text, path):
        key, last = name_key(label), dialogues[-1] if dialogues else None
        if _QUESTION.fullmatch(key):
            if last is None or len(last.speakers) < 2:
                raise InputError(f"{where}: a question must follow a dialogue of two speakers.")
            if not _FIRST_PERSON.search(words):
                raise InputError(
                    f"{where}: the question has no I, me or my, so its answer cannot depend on "
                    "who asks. Put it in the first person."
                )
            last.questions.append(_ExamQuestion(where, words))
        elif key.partition(" ")[0] == "answer":
            _add_answer(last, key.partition(" ")[2], words, where)
        else:
            if last is None or last.questions:
                dialogues.append(last := _Dialogue(where))
            last.speakers.setdefault(key, label)
            if len(last.speakers) > 2:
                raise InputError(
                    f"{where}: {label} would be a third speaker, after "
                    f"{' and '.join(list(last.speakers.values())[:2])}. A dialogue has two, and "
                    "ends with a `Question:` line. A title or a remark starts with #."
                )
            last.turns.append((key, words))
    return dialogues


def _labelled_lines(text: str, path: Path) -> Iterator[tuple[str, str, str]]:
    """Yields the place, label and words of each `LABEL: words` line, and refuses any other."""
    for number, raw in enumerate(text.split("\n"), start=1):
        line, where = clean(raw), f"{path}, line {number}"
        if not line or line.startswith("#"):
            continue
        if not (found := _LABELLED.fullmatch(line)):
            raise InputError(
                f"{where}: write `SPEAKER: words`, `Question: words` or `Answer SPEAKER: words`, "
                "each on one line. A title or a remark starts with #."
            )
        label, words = found[1].strip(), found[2].strip()
        if not re.search("[A-Za-z0-9]", words):
            raise InputError(f"{where}: has no English words after `{label}:`. Add them.")
        if len(words) > MAX_LINE_CHARACTERS:
            raise InputError(
                f"{where}: is longer than {MAX_LINE_CHARACTERS} characters. Split it in two."
            )
        yield where, label, words


def _add_answer(dialogue: _Dialogue | None, asker: str, words: str, where: str) -> None:
    if dialogue is None or not dialogue.questions:
        raise InputError(f"{where}: an answer must follow a `Question:` line.")
    answers = dialogue.questions[-1].answers
    if asker not in dialogue.speakers:
        forms = " or ".join(f"`Answer {name}:`" for name in dialogue.speakers.values())
        raise InputError(f"{where}: say for which speaker this answer is right: {forms}.")
    if asker in answers:
        raise InputError(f"{where}: {dialogue.speakers[asker]} has an answer already. Keep one.")
    if name_key(words) in map(name_key, answers.values()):
        raise InputError(f"{where}: both speakers have this answer. They must differ.")
    answers[asker] = words


def _script(dialogue: _Dialogue, question: _ExamQuestion) -> Script:
    places = {key: place for place, key in enumerate(dialogue.speakers)}
    for key, name in dialogue.speakers.items():
        if key not in question.answers:
            raise InputError(f"{question.where}: this question has no `Answer {name}:`. Add it.")
    unsaid = dict(question.answers)  # each speaker's first line stands for their answer
    lines = [
        ScriptLine(words, speakers=(places[key], places[key]), option=unsaid.pop(key, None))
        for key, words in dialogue.turns
    ]
    lines.append(ScriptLine(question.text, speakers=(0, 1)))
    key = digest([name_key(line.text) for line in lines])
    options = tuple(question.answers[key] for key in places)
    return Script(
        key=key,
        lines=tuple(lines),
        deciding_line=len(lines) - 1,
        question=question.text,
        options=options,
    )
