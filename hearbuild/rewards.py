"""Rewards for reinforcement learning on a reply that transcribes, and then answers.

A `grpo` export carries a copy of this file and of those that it imports from hearbuild, so the
trainer's environment needs only SciPy and RapidFuzz, and OpenCC for Mandarin. That is why those
imports are relative. See docs/evaluate-and-train.md.
"""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple

from .errors import InputError
from .replies import first_turn, stated_letter

# Each part's weight in the `total` that `reward` returns.
WEIGHTS = {"answer": 1.0, "format": 0.2, "cpwer": 0.5, "speaker_count": 0.5, "speaker_order": 0.5}

_TAG = re.compile(r"(</?(?:reasoning|transcript|answer)>)")
_TAGS = ("<reasoning>", "<transcript>", "</transcript>", "</reasoning>", "<answer>", "</answer>")
_TAGS_WITHOUT_TRANSCRIPT = (_TAGS[0], *_TAGS[3:])
_ANSWER = re.compile(r'\s*\{\s*"Answer"\s*:\s*"[A-F]"\s*\}\s*')
_END = re.compile(r"\s*(?:<\|\w+\|>\s*)?")  # some trainers leave the end-of-turn token on
_LABEL = re.compile(
    r"^[ \t*-]*(?:speaker|说话[人者]|說話[人者]|发言人|hablante|(?:ال)?متحدث)"
    r"[ _]?0?(\d{1,4})[ *]*[:\uff1a]",
    re.IGNORECASE | re.MULTILINE,
)
_ANSWER_LINE = re.compile(
    r'^[ \t*#{"]*(?:(?:final )?answer|(?:最终)?答案|respuesta|الإجابة)[ *"]*[:\uff1a]',
    re.IGNORECASE | re.MULTILINE,
)
_HAN = "\u3400-\u9fff"  # each counts as a word
_WORD = re.compile(rf"[{_HAN}]|[^\W_{_HAN}]+(?:'[^\W_{_HAN}]+)*")
_CHINESE, _ARABIC = re.compile(f"[{_HAN}]"), re.compile("[\u0621-\u064a]")
# As in the word gate: no diacritics or hamza, one alef, one ya and Western digits.
_PLAIN_ARABIC = (
    dict.fromkeys([0x621, 0x640, 0x670, *range(0x64B, 0x660)], "")
    | {0x671: "\u0627", 0x649: "\u064a", 0x6CC: "\u064a"}
    | {0x660 + digit: str(digit) for digit in range(10)}
)


class TranscriptLine(NamedTuple):
    """One labelled line of a transcript."""

    speaker: int  # numbered by first appearance
    words: list[str]


def reward(completion: str, solution: str, transcript: str | Sequence[str]) -> dict[str, float]:
    """Score a reply against the gold letter and the gold `Speaker N:` lines, as text or a list.

    Returns each part named in `WEIGHTS`, from 0 (worst) to 1, and their weighted sum as `total`.
    No reply raises an error. A `solution` or `transcript` that cannot be read does.
    """
    if not isinstance(transcript, str):
        transcript = "\n".join(transcript)
    letter, gold = stated_letter(solution), turns_of(transcript)
    if letter is None:
        raise InputError(f"The solution {solution!r:.40} names no option. Give its letter.")
    if not gold and transcript.strip():
        raise InputError(f"The transcript {transcript!r:.40} has no `Speaker N:` line with words.")
    reply = completion if isinstance(completion, str) else ""
    written = transcript_in(reply)
    # One this long is mostly insertions, and aligning it would stall the trainer.
    heard = turns_of(written) if len(written) <= 10 * len(transcript) + 10_000 else []
    parts = dict.fromkeys(WEIGHTS, 0.0)
    parts["answer"] = float(stated_letter(reply) == letter)
    # Of the whole reply, so that running on past the turn's end has a cost.
    parts["format"] = _format(reply, has_turns=bool(heard))
    if gold and heard:
        parts["cpwer"] = max(0.0, 1 - cp_word_error_rate(gold, heard))
        parts["speaker_count"] = _speaker_count(gold, heard)
        parts["speaker_order"] = _speaker_order(gold, heard)
    return parts | {"total": sum(WEIGHTS[name] * value for name, value in parts.items())}


def gold_reply(solution: str, transcript: str) -> str:
    """A reply in the paper's format that earns every reward in full."""
    reasoning = f"<reasoning>\n<transcript>\n{transcript}\n</transcript>\n</reasoning>"
    return f"{reasoning}<answer>{json.dumps({'Answer': solution})}</answer>"


def transcript_in(reply: str) -> str:
    """The transcript that a reply writes in its first turn.

    That is the last `<transcript>` block, even if it is cut off, or else the text up to the answer.
    """
    _, tag, rest = (turn := first_turn(reply)).rpartition("<transcript>")
    if not tag:
        rest = turn.lstrip().removeprefix("<reasoning>")
        first_label = _LABEL.search(rest)
        answer = first_label and _ANSWER_LINE.search(rest, first_label.end())
        rest = rest[: answer.start()] if answer else rest
    return _TAG.split(rest, maxsplit=1)[0]


def turns_of(transcript: str) -> list[TranscriptLine]:
    """Split a transcript into its `Speaker N:` turns, each of which runs to the next label.

    A turn without words is left out, and adds no speaker.
    """
    _, *pieces = _LABEL.split(transcript)
    numbers: dict[str, int] = {}
    return [
        TranscriptLine(numbers.setdefault(label, len(numbers) + 1), words)
        for label, text in zip(pieces[::2], pieces[1::2], strict=True)
        if (words := _words(text))
    ]


def cp_word_error_rate(gold: Sequence[TranscriptLine], heard: Iterable[TranscriptLine]) -> float:
    """The concatenated minimum-permutation word error rate (cpWER): errors for each gold word."""
    return cp_word_errors(gold, heard) / sum(len(turn.words) for turn in gold)


def cp_word_errors(gold: Iterable[TranscriptLine], heard: Iterable[TranscriptLine]) -> int:
    """Word errors between each speaker's joined words, under the best pairing of speakers."""
    from rapidfuzz.distance import Levenshtein
    from scipy.optimize import linear_sum_assignment

    expected, given = _words_by_speaker(gold), _words_by_speaker(heard)
    if any(_CHINESE.match(word) for words in expected for word in words):
        expected, given = (
            [list(map(_simplified, own)) for own in side] for side in (expected, given)
        )
    # Every word of an unpaired speaker is an error. A pairing saves some of those.
    savings = [[len(e) + len(g) - Levenshtein.distance(e, g) for g in given] for e in expected]
    pairs = zip(*linear_sum_assignment(savings, maximize=True), strict=True)
    return int(sum(map(len, [*expected, *given])) - sum(savings[e][g] for e, g in pairs))


def _speaker_count(gold: Sequence[TranscriptLine], heard: Sequence[TranscriptLine]) -> float:
    fewer, more = sorted(len({turn.speaker for turn in turns}) for turns in (gold, heard))
    return fewer / more


def _speaker_order(gold: Sequence[TranscriptLine], heard: Sequence[TranscriptLine]) -> float:
    """How alike the two sequences of speakers are, from 0 to 1.

    A speaker's run of lines counts once, since no one can hear where ours break.
    """
    from rapidfuzz.distance import LCSseq

    expected, given = ([s for s, _ in groupby(t.speaker for t in turns)] for turns in (gold, heard))
    return LCSseq.similarity(expected, given) / max(len(expected), len(given))


def _format(reply: str, has_turns: bool) -> float:
    """1 for the paper's tags in order, 0.5 if they hold no transcript, and otherwise 0."""
    pieces = _TAG.split(reply, maxsplit=len(_TAGS))
    texts, tags = pieces[::2], tuple(pieces[1::2])
    if tags not in (_TAGS, _TAGS_WITHOUT_TRANSCRIPT):
        return 0.0
    before, *_, between, answer, after = texts
    if (before + between).strip() or not _ANSWER.fullmatch(answer) or not _END.fullmatch(after):
        return 0.0
    return 1.0 if tags == _TAGS and has_turns else 0.5


def _words(text: str) -> list[str]:
    if _ARABIC.search(text):
        text = unicodedata.normalize("NFKD", text).translate(_PLAIN_ARABIC)
    elif _CHINESE.search(text):
        text = unicodedata.normalize("NFKC", text)
    return _WORD.findall(text.casefold().replace("\u2019", "'").replace("[unintelligible]", " "))


def _words_by_speaker(turns: Iterable[TranscriptLine]) -> list[list[str]]:
    words = defaultdict[int, list[str]](list)
    for turn in turns:
        words[turn.speaker] += turn.words
    return list(words.values())


def _simplified(word: str) -> str:
    return str(_simplifier().convert(word)).replace("著", "着") if _CHINESE.match(word) else word


@cache
def _simplifier() -> Any:
    from opencc import OpenCC

    return OpenCC("t2s")
