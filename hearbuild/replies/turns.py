"""The model's own first turn, in text that may echo the prompt or run on into invented turns."""

import re

from .glossary import BEFORE_THE_FORM, ECHOED_EXAMPLE, LAST_REQUESTS, OPENINGS

THOUGHTS = "think|thinking|thought|reasoning|analysis|transcript"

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
    rf"|(?P<thought><(?:{THOUGHTS})>)|(?P<thought_end></(?:{THOUGHTS})>))"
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
_LETTER = re.compile(r"\b[A-F]\b")
# The prompts of `evaluate` and the exports, which a model with no chat template continues.
_OWN_PROMPT = re.compile(
    rf"\s*+(?:{OPENINGS}).*?(?:{ECHOED_EXAMPLE}[.。]|{LAST_REQUESTS}"
    rf"|(?:{BEFORE_THE_FORM})\n.{{0,200}}?</answer>)"
    r"|\s*+Listen to the audio\. [^\n]*+(?:\n\([A-F]\) [^\n]*+){2,6}",
    re.DOTALL,
)


def first_turn(reply: str) -> str:
    """Without the prompt before it, or anything after its end. Empty if the model never speaks."""
    turn = _between_markers(reply)
    return turn[echo.end() :] if (echo := _OWN_PROMPT.match(turn)) else turn


def _between_markers(reply: str) -> str:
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
        return asks or (bool(question_mark or following[0]["model"]) and not _LETTER.search(ending))
    if kinds == ["end", "model"]:
        return asks
    return kinds[0] == "user" and bool(_SYSTEM_TEXT.match(lead))
