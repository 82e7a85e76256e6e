"""Which option a model's reply names. Scores and training rewards share this one reading.

Start at `stated_letter`. This file cuts a reply down to the text that may hold the answer: the
model's first turn, without its reasoning. `glossary.py` puts that text's key words into English,
`statements.py` finds the answers that it states and the one that stands, and `option_words.py`
knows an option by its words where no letter is given.

The package uses only the standard library, and takes time in proportion to the reply's length. A
`grpo` export carries a copy of it, which is why its imports are relative.
"""

import re
import unicodedata
from collections.abc import Sequence

from .glossary import BEFORE_THE_FORM, ECHOED_EXAMPLE, LAST_REQUESTS, OPENINGS, in_english
from .option_words import HEDGE, LETTERS, agreed, of_whole_text
from .statements import Rank, Statement, last_word, of_text, statements_in

_USUAL_OPTIONS = 5
_MAX_DEPTH = 8
_MAX_ANSWERS = 16  # distinct blocks or list items; a reply with more has chosen nothing
_END_CHARACTERS = 50_000  # of prose, this much is read at each end

_ANSWER_KEYS = ("answer", "finalanswer", "答案", "respuesta", "الإجابة")
_WRAPPER_KEYS = ("content", "text", "message", "choices")  # of a chat completion

_THOUGHTS = "think|thinking|thought|reasoning|analysis|transcript"

_BAR = r"[|\uff5c]"  # DeepSeek's is full-width
# What stands before a role's name: ChatML, Llama 3 and 4, Granite, gpt-oss, Kimi and Gemma.
_HEADER = (
    r"(?:<\|(?:im_\w{4,9}|start_header_id|header_start|start_of_role|start)\|>"
    r"|<start_of_turn>|<\|turn>)"
)
_HEADER_END = r"(?:<\|(?:end_header_id|header_end|end_of_role|im_sep|im_middle|message)\|>)?"
_END_TOKENS = (
    r"im_end|end|return|eo[mst](?:_id)?|end.?of.?(?:text|turn|sentence)(?:_token)?|im_msg_end"
)
_MARKER = re.compile(
    # gpt-oss ends its reasoning as it would a turn, and starts its answer as a new one.
    r"(?=[<\[])(?i:(?P<channel><\|end\|>\s?(?:<\|start\|>assistant)?(?=<\|channel\|>))"
    rf"|(?P<end><{_BAR}(?:{_END_TOKENS}){_BAR}>|</s>|<(?:end_of_turn|turn\||eos|eoa)>"
    r"|\[\|endofturn\|\])"
    rf"|(?P<user>{_HEADER}(?:user|system|developer){_HEADER_END}|\[INST\]|\[SYSTEM_PROMPT\]"
    rf"|[<\[]{_BAR}(?:user|system)(?:_token)?{_BAR}[>\]])"
    rf"|(?P<model>{_HEADER}(?:assistant|model){_HEADER_END}|\[/INST\]"
    rf"|[<\[]{_BAR}(?:assistant|chatbot_token|bot){_BAR}[>\]])"
    rf"|(?P<thought><(?:{_THOUGHTS})>)|(?P<thought_end></(?:{_THOUGHTS})>))"
    # Roles in plain text. Decoding without special tokens leaves only their names, unspaced.
    r"|(?P<user_label>(?:Human|HUMAN|USER):|(?:^|(?<=[.>}]))[#* ]{0,5}User\*{0,2}:"
    r"|^(?:user|human|System|### Instruction):|^(?:user|system)\r?$|(?<=\S)user\n\n)"
    r"|(?P<model_label>(?:Assistant|ASSISTANT)\*{0,2}:|^(?:assistant|AI):"
    r"|(?<![ \t])assistant\r?\n|^model\r?$)"
    r"|(?P<response>^### Response:)",  # also a heading that a model may write itself
    re.MULTILINE,
)
_TOKEN = re.compile(r"<[^<>\s]{2,40}>|<s>|\[gMASK\]")
_WORD = re.compile(r"\w")
_SYSTEM_TEXT = re.compile(r"\s*+(?:A chat between|Below is an instruction|You are an? )")
_ASKS = re.compile(r"[?\uff1f]\s?\Z|^\W?A[).] .*+\n\W?B[).] ", re.MULTILINE)
_OPTION_LETTER = re.compile(r"\b[A-F]\b")
# The prompts of `evaluate` and the exports, which a model with no chat template continues.
_OWN_PROMPT = re.compile(
    rf"\s*+(?:{OPENINGS}).*?(?:{ECHOED_EXAMPLE}[.。]|{LAST_REQUESTS}"
    rf"|(?:{BEFORE_THE_FORM})\n.{{0,200}}?</answer>)"
    r"|\s*+Listen to the audio\. [^\n]*+(?:\n\([A-F]\) [^\n]*+){2,6}",
    re.DOTALL,
)

_TAG = re.compile(
    rf"<(?P<end>/?) ?(?:(?P<answer>(?:final[_ ]?)?answer)|{_THOUGHTS})(?: [^<>]{{0,40}})?>"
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


def first_turn(reply: str) -> str:
    """The model's own first turn, or an empty string if it never speaks.

    A reply may echo the prompt before that turn, and run on into invented turns after it.
    """
    turn = _between_markers(reply)
    return turn[echo.end() :] if (echo := _OWN_PROMPT.match(turn)) else turn


def _between_markers(reply: str) -> str:
    """The first stretch that is the model's, going by a chat template's roles and end tokens."""
    markers = list(_MARKER.finditer(reply))
    last_thought_end = max((m.start() for m in markers if m["thought_end"]), default=0)
    start, in_prompt, in_thought, has_header = 0, False, False, False
    for index, marker in enumerate(markers):
        kind = marker.lastgroup or ""
        if in_prompt:
            if kind in ("model", "model_label", "response", "channel"):
                start, in_prompt, has_header = marker.end(), False, True
        elif kind.startswith("thought"):
            in_thought = kind == "thought" and marker.start() < last_thought_end
        elif kind in ("channel", "response") or (in_thought and kind.endswith("label")):
            continue  # reasoning may well speak of "User:"
        elif not _WORD.search(said := _TOKEN.sub("", reply[start : marker.start()])):
            if has_header and kind.startswith("user"):
                return ""
            start, in_prompt = marker.end(), kind.startswith("user")
            has_header |= kind.startswith("model")
        elif has_header or not _is_prompt(said, markers[index : index + 2]):
            return reply[start : marker.start()]
        elif kind.startswith("model"):
            start, has_header = marker.end(), True
        else:
            in_prompt = True
    return "" if in_prompt else reply[start:]


def _is_prompt(lead: str, following: list[re.Match[str]]) -> bool:
    """Whether text that no role opens is the prompt's. It is usually the model's."""
    kinds = [(marker.lastgroup or "").removesuffix("_label") for marker in following]
    asks = bool(_ASKS.search(lead) or _OWN_PROMPT.fullmatch(lead.rstrip()))
    if kinds[0] == "model":
        _, question_mark, ending = lead.rpartition("?")
        return asks or (
            bool(question_mark or following[0]["model"]) and not _OPTION_LETTER.search(ending)
        )
    if kinds == ["end", "model"]:
        return asks
    return kinds[0] == "user" and bool(_SYSTEM_TEXT.match(lead))


def _of_value(value: object, options: Sequence[str], depth: int) -> str | None:
    """The letter in any JSON value, looking at most `depth` levels down."""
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
    """The letter in a reply's text, where `<answer>` blocks outweigh the prose round them."""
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
    """The text without markup, and without its middle if it is very long."""
    if len(text := text.strip()) > 2 * _END_CHARACTERS:
        text = f"{text[:_END_CHARACTERS]} ... {text[-_END_CHARACTERS:]}"
    text = _MARKUP.sub("\n", unicodedata.normalize("NFKC", text))
    return _LATEX.sub("", text).replace("\r", "").strip()


def _of_text(text: str, options: Sequence[str]) -> str | None:
    text = _ECHOED_EXAMPLE.sub("", _cleaned(text))
    return of_text(*in_english(_TRANSCRIPT_LINE.sub("", text).strip() or text, options))
