"""Which option a model's reply names. Scores and training rewards share this one reading.

It uses only the standard library, and takes time in proportion to the reply's length. A `grpo`
export carries a copy of this package, which is why its imports are relative.
"""

import re
import unicodedata
from collections.abc import Sequence

from .glossary import ECHOED_EXAMPLE, in_english
from .option_words import HEDGE, LETTERS, agreed, of_whole_text
from .statements import Rank, Statement, last_word, of_text, statements_in
from .turns import THOUGHTS, first_turn

_USUAL_OPTIONS = 5
_MAX_DEPTH = 8
_MAX_ANSWERS = 16  # distinct blocks or list items; a reply with more has chosen nothing
_END_CHARACTERS = 50_000  # of prose, this much is read at each end

_ANSWER_KEYS = ("answer", "finalanswer", "答案", "respuesta", "الإجابة")
_WRAPPER_KEYS = ("content", "text", "message", "choices")  # of a chat completion

_TAG = re.compile(
    rf"<(?P<end>/?) ?(?:(?P<answer>(?:final[_ ]?)?answer)|{THOUGHTS})(?: [^<>]{{0,40}})?>"
    r"|\[(?P<square_end>/?)THINK\]|<\|channel>thought|<\|channel\|>analysis"
    r"|(?P<channel_end><channel\|>|<\|channel\|>final|assistantfinal)",
    re.IGNORECASE,
)
# A chat template's tokens, and any other tag. `<B>` is left, since it may be the answer.
_MARKUP = re.compile(r"<\|[^<>|]{0,40}\|>|</\w{1,30}>|<\w{2,30}>|<s>|```(?:json)?")
_LATEX = re.compile(r"\\(?:text|math)\w{0,4}|\\[()\[\]]")
_TRANSCRIPT_LINE = re.compile(r"^(?:Speaker|说话人|Hablante|المتحدث) ?\d+:.*$", re.MULTILINE)
_ECHOED_EXAMPLE = re.compile(ECHOED_EXAMPLE)


def stated_letter(reply: object, options: Sequence[str] = ()) -> str | None:
    """The capital letter of the one option that `reply` names. None if it names none, or several.

    `reply` is text, or JSON that holds it: `{"Answer": "B"}`, `["B"]` or a chat message. Only the
    model's first turn is read, without its `<think>` and `<reasoning>`. If it corrects itself, its
    last answer counts.

    With `options`, the reply may also name one in its own words. Without, the letters are A to E.
    A number is never an index here: it can only be an option's text.
    """
    letter = _of_value(reply, options, _MAX_DEPTH)
    return letter if letter and letter in LETTERS[: len(options) or _USUAL_OPTIONS] else None


def _of_value(value: object, options: Sequence[str], depth: int) -> str | None:
    if isinstance(value, str):
        return _of_reply(value, options)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return of_whole_text(f"{value:g}", options) if 0 <= value < 10**6 else None
    parts = _parts(value) if depth else []
    if len(parts) > _MAX_ANSWERS:
        return None
    return agreed([_of_value(part, options, depth - 1) for part in parts])


def _parts(value: object) -> list[object]:
    """The values in a JSON object or list that may hold the answer."""
    if isinstance(value, dict):
        keys = {key: re.sub(r"[\W_]", "", key.lower()) for key in value if isinstance(key, str)}
        answers = [value[key] for key in keys if keys[key] in _ANSWER_KEYS]
        return answers or [value[key] for key in _WRAPPER_KEYS if key in value][:1]
    if not isinstance(value, list | tuple):
        return []
    is_chat = all(isinstance(part, dict) and "role" in part for part in value)
    return list(value[-1:] if is_chat else value)


def _of_reply(reply: str, options: Sequence[str]) -> str | None:
    blocks, rest = _answer_blocks(first_turn(reply))
    if not blocks:
        return _of_text(rest, options)
    if len(texts := {text for _, text in blocks}) > _MAX_ANSWERS:
        return HEDGE
    letters = {text: _of_text(text, options) for text in texts}
    stated = [
        Statement(before, letter, Rank.BLOCK)
        for before, text in blocks
        if (letter := letters[text])
    ]
    return (
        last_word([*stated, *statements_in(*in_english(_cleaned(rest), options))])
        if stated
        else None
    )


def _answer_blocks(turn: str) -> tuple[list[tuple[str, str]], str]:
    """Each `<answer>` block with the text that leads to it, and the rest, without reasoning."""
    said: list[str] = []  # since the last block
    answers: list[tuple[str, str]] = []
    drafts: list[tuple[str, str]] = []  # blocks inside the reasoning
    thoughts, in_answer, start = 0, False, 0
    for tag in (*_TAG.finditer(turn), None):
        text = turn[start : tag.start() if tag else None]
        if in_answer and thoughts:
            drafts.append(("", text))
        elif in_answer:
            answers.append(("\n".join(said), text))
            said = []
        elif not thoughts:
            said.append(text)
        if tag is None:
            break
        start, closes = tag.end(), bool(tag["end"] or tag["square_end"] or tag["channel_end"])
        in_answer = bool(tag["answer"]) and not closes
        if tag["answer"]:
            continue
        if not closes:
            thoughts += 1
        elif thoughts > 1 and "transcript" in tag[0].lower():
            thoughts -= 1
        else:
            if not thoughts:  # the prompt opened the reasoning
                drafts += answers
                said, answers = [], []
            # Reasoning that speaks of its own tags opens more of them than it closes.
            thoughts = 0
    rest = "\n".join(said)
    if not answers and drafts and (thoughts or not _cleaned(rest)):
        return drafts, ""
    return answers, rest


def _cleaned(text: str) -> str:
    if len(text := text.strip()) > 2 * _END_CHARACTERS:
        text = f"{text[:_END_CHARACTERS]} ... {text[-_END_CHARACTERS:]}"
    text = _MARKUP.sub("\n", unicodedata.normalize("NFKC", text))
    return _LATEX.sub("", text).replace("\r", "").strip()


def _of_text(text: str, options: Sequence[str]) -> str | None:
    text = _ECHOED_EXAMPLE.sub("", _cleaned(text))
    return of_text(*in_english(_TRANSCRIPT_LINE.sub("", text).strip() or text, options))
