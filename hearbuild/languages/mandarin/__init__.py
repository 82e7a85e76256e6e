"""Mandarin, in Simplified or Traditional characters. Speech is compared character by character."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from hearbuild.languages.language import Instructions, Language
from hearbuild.languages.readings import HAN, Patterns, WrittenForm, chain, has_characters, word_set
from hearbuild.timeline import UNINTELLIGIBLE

# Traditional forms that OpenCC leaves, since Simplified text has them too.
_VARIANTS = str.maketrans("著妳〇", "着你零")

_RUN = re.compile(rf"([{HAN}]+|[^\W{HAN}]+)(-(?![^\W{HAN}]))?")
_FILLERS = "嗯呃啊哦噢喔哎诶唉唔"
_WITH_ER = word_set("女儿 婴儿 幼儿 孤儿 少儿 胎儿 育儿 新生儿")  # in these 儿 is a syllable
_ACKNOWLEDGES = re.compile("(?:(?:对|是|好|行|没错|ok|okay)[的吧呀啦嘞哈]?)*")
# A clause that opens with one of these leans on another, unless that one follows.
_NEEDS = {
    "因为": "所以|就|才",
    "由于": "所以|因此|就",
    "如果": "就|那|的话|会|可以|要",
    "要是": "就|那|的话|会|可以",
    "虽然": "但|可是|不过|还是",
    "不仅": "而且|还|也",
}
_OPENS_A_PHRASE = word_set("包括 以及 或者 比如 比如说 例如 和 及 的 的话 等等")

_NUMBER = r"(?:[0-9]{1,3}(?:,[0-9]{3}(?![0-9])){1,4}|[0-9]{1,30})(?:\.[0-9]{1,30})?"
_TOKEN = re.compile(
    rf"(?P<hours>[0-9]{{1,2}}):(?P<minutes>[0-5][0-9])(?![0-9])"
    rf"|(?P<above>[0-9]{{1,4}})/(?P<below>[0-9]{{1,4}})(?![0-9])"
    rf"|(?P<minus>(?<![0-9a-z%])-)?(?P<money>[¥$€] ?)?(?P<number>{_NUMBER}) ?(?P<scale>[万亿%‰])?"
    rf"|(?P<range>(?<=[0-9%])[-~\u2013](?=[0-9]))|[{HAN}]|[^\W0-9_{HAN}]+|\S"
)
_DIGITS = ("零", "一|幺", *"二三四五六七八九")
_SCALES = {"万": 10**4, "亿": 10**8}
_SHARES = {"%": "百 分 之", "‰": "千 分 之"}
_CURRENCIES = {"¥": ["元|块", "块 钱"], "$": ["美 元|金"], "€": ["欧 元"]}
_MOST_DIGITS, _MOST_LETTERS = 15, 6
# Two is 两 alone and before a larger unit, and 二 among the tens and ones.
_MAY_BE_LIANG = re.compile("(?<!十 )二(?= [百千万亿])|^二$")
# 1,500 is also 一千五, without its last unit.
_LAST_UNIT = re.compile("(?:(?<=百 . )十|(?<=千 . )百|(?<=万 . )千)$")


class Mandarin(Language):
    """Its word lists are in Simplified characters, to which `fold` turns any text."""

    name, title = "zh", "Mandarin"
    codes = {"xtts": "zh-cn"}
    sound_check = "请你离开以前，把绿色的文件放回桌子上。"

    word_gap, full_stops = "", "。？！.?!"
    question_marks, commas = frozenset("？?"), frozenset("，、,")
    fillers = word_set(f"{' '.join(_FILLERS)} 额 哎呀 哎哟")
    acknowledgements = word_set("对 好 好的 行 是的 没错 ok okay")
    function_words = word_set(
        "一 一下 一个 一些 一块 一定 一样 一点 一种 上 下 不 不是 不要 与 个 为 么 之 也 也是 了"
        " 于 什么 从 他 他们 以 以后 们 会 但 但是 你 你们 像 其实 再 到 包括 去 又 及 可以 可能"
        " 吗 吧 呀 呗 呢 和 咱 咱们 哈 哪 哪些 啥 啦 嘛 嘞 因为 在 地 大家 她 她们 如果 它 它们"
        " 对于 就 就是 就是说 已经 应该 很 得 怎么 您 我 我们 或者 所以 所以说 才 把 时候 是"
        " 是不是 更 最 有 有些 有没有 有的 来 比 比如 比如说 比较 没 没有 然后 现在 的 的话 着 给"
        " 而且 能 自己 被 要 要是 让 说 跟 过 还 还是 还有 这 这个 这么 这些 这块 这样 这种 这边"
        " 这里 那 那个 那么 那些 那样 那种 那边 那里 都"
    )
    left_hanging = word_set(
        "一个 一些 与 也 于 从 以 以及 但 但是 像 再 包括 又 及 和 咱 咱们 因为 在 如果 对于 就"
        " 就是 就是说 很 我 我们 或 或者 所以 所以说 才 把 时候 是 更 最 比 比如 比如说 比较 然后"
        " 由于 的话 给 而 而且 虽然 被 要 要是 让 说 跟 还 还是 还有 这 这个 这种 进行 那 那个"
        " 那么 那种 都 你 他 不太 太 非常 特别 已经 正在 通过 根据 关于 为了"
    )
    subordinates = word_set("以及 包括 因为 或者 比如 比如说")
    joins = word_set("但 但是 就 所以 然后 而且")
    connectives = subordinates | joins | word_set("还有 另外 所以说")
    replies = word_set("不 不是 哦 噢 是 那")
    persons = {"I": word_set("我"), "you": word_set("你 您 你们"), "we": word_set("我们 咱 咱们")}

    wordings = Path(__file__).with_name("wordings.yaml")
    ordinals = ("第一", "第二", "第三", "第四", "第五")
    ranks = ("最", "第二", "第三", "第四", "第五")
    range_option, voice_option = "{start}秒至{end}秒", "声音{letter}"
    quotation_marks = ("“", "”")
    instructions = Instructions(
        clip="音频是一段对话。",
        clip_and_reference="音频是一段对话，之后是一个参考声音。",
        clip_and_voices="音频是一段对话，之后是五个声音，每个声音之前先报出它的字母，从A到E。",
        no_audio="你听不到音频。以下是其中的话，每行一句：",
        options="选项：",
        ask_for_letter='请给出正确选项的字母，格式为 JSON，例如 {"Answer": "A"}。',
        ask_for_transcript="请转写这段对话，按出场顺序给说话人编号，然后作答。",
        ask_for_reasoning="请转写这段对话，按首次出场的顺序给说话人编号。然后进行推理，并用正确选项的字母代替X。请按以下格式回复：",
    )
    announcements = {
        "reference": "对话到这里结束。下面是参考声音。",
        "options": "对话到这里结束。下面是五个声音。",
    }

    hesitations = word_set("呃 嗯 唔")
    signs = {"+": ["加"], "=": ["等 于"], "×": ["乘 以|"], "@": ["at", "艾 特"], "%": ["%"]}
    characters_a_token = 0.5

    def fold(self, text: str) -> str:
        # OpenCC takes neither a NUL nor half of a surrogate pair.
        plain = super().fold(re.sub("[\0\ud800-\udfff]", " ", text).replace("℃", "摄氏度"))
        return str(_simplifier().convert(plain)).translate(_VARIANTS).replace("甚么", "什么")

    def words_of(self, text: str) -> list[str]:
        """The words by jieba's dictionary alone, without the 儿 that only colours a word's end."""
        from rjieba import cut

        words: list[str] = []
        for run, hyphen in _RUN.findall(self.fold(text.replace(UNINTELLIGIBLE, " "))):
            for word in cut(run, False) if has_characters(run) else [run]:
                if not word.strip(_FILLERS + "对"):
                    words += word  # each 对 of 对对对
                elif word != "儿":
                    words.append(word if word in _WITH_ER else word.removesuffix("儿"))
            words[-1:] = [word + hyphen for word in words[-1:]]
        return words

    def only_acknowledges(self, said: list[str]) -> bool:
        return bool(_ACKNOWLEDGES.fullmatch("".join(said)))

    def stands_alone(self, said: list[str], is_statement: bool) -> bool:
        opener = next((word for word in said if word not in self.acknowledgements), "")
        if opener in _NEEDS:
            return bool(re.search(_NEEDS[opener], "".join(said[1:])))
        return opener not in _OPENS_A_PHRASE

    def breaks_off(self, text: str, spoken: list[str]) -> bool:
        """As for any language, but the filler 啊 may also close a sentence."""
        before = spoken[:-1] if spoken[-1] == "啊" else spoken
        return not before or super().breaks_off(text, before)

    def reads_well(self, phrase: list[str]) -> bool:
        """Only a single word of several characters, and no number, is worth asking about.

        One character has many homophones, and only the dictionary says where a pair of words parts.
        """
        word = phrase[0]
        is_number = not word.strip("零幺一二两三四五六七八九十百千万亿")  # others may have figures
        is_one_long_word = len(phrase) == 1 and len(word) > 1
        return is_one_long_word and not is_number and bool(re.fullmatch(f"[{HAN}]+", word))

    def as_written(self, phrase: str, texts: list[str]) -> str | None:
        runs = (texts[0][at : at + len(phrase)] for at in range(len(texts[0])))
        return (
            phrase
            if phrase in texts[0]
            else next((r for r in runs if self.fold(r) == phrase), None)
        )

    def spelled_out(self, said: Sequence[str]) -> str:
        """The words in pinyin without tones, so that a homophone is a near-form."""
        return " ".join(map(_syllable, "".join(said).replace("-", "")))

    def near_forms(self, spelled: str) -> str:
        """A pattern for any two of its syllables in a row, as a word is often shortened."""
        syllables = list(map(re.escape, spelled.split()))
        return rf"\b(?:{'|'.join(map(' '.join, pairwise(syllables))) or ''.join(syllables)})\b"

    def tokens_of(self, text: str) -> list[WrittenForm]:
        found = _TOKEN.finditer(self.fold(text))
        return [WrittenForm(each[0], readings) for each in found if (readings := self._read(each))]

    def _read(self, found: re.Match[str]) -> Patterns:
        if found["hours"]:
            return self._clock(int(found["hours"]), int(found["minutes"]))
        if found["above"]:
            above, below = (self.number_readings(found[part]) for part in ("above", "below"))
            return chain(below, "分 之", above) + chain(above, below)
        if found["number"]:
            amount = self._amount(found["number"], found["scale"] or "")
            currency = _CURRENCIES.get((found["money"] or "").strip(), "")
            return chain(["负", "零 下"] if found["minus"] else "", amount, currency)
        if found["range"]:
            return ["到|至|"]
        word = found[0]
        if word.isascii() and word.isalpha() and 1 < len(word) <= _MOST_LETTERS:
            return [word, " ".join(word)]  # APP, or A P P
        return self.readings_of(word)

    def _amount(self, figures: str, scale: str) -> list[str]:
        whole, _, places = figures.replace(",", "").partition(".")
        readings = chain(self.number_readings(whole), places and f"点 {_one_by_one(places)}")
        if scale in _SHARES:
            return chain(_SHARES[scale], ["一| 百"] if figures == "100" else readings)
        if scale and places and len(places) <= 4 and len(whole) <= 4:  # 1.5万 is 一万五
            exact = int(whole + places) * _SCALES[scale] // 10 ** len(places)
            return [*chain(readings, scale), self.spelled(exact)]
        return chain(readings, scale)

    def _clock(self, hours: int, minutes: int) -> list[str]:
        zero = "零 " if minutes < 10 else ""
        past = [f"{zero}{self.spelled(minutes)} |分"] if minutes else ["|整|钟"]
        past += {15: ["一 刻"], 30: ["半"], 45: ["三 刻"]}.get(minutes, [])
        return chain(self.spelled(hours), "点", past)

    def number_readings(self, figures: str) -> list[str]:
        if figures.startswith("0") or len(figures) > _MOST_DIGITS:
            return [_one_by_one(figures)]
        amount = self.spelled(int(figures))
        return [amount, _one_by_one(figures)] if len(figures) > 2 else [amount]

    def spelled(self, number: int) -> str:
        from cn2an import an2cn

        usual = _LAST_UNIT.sub(r"\g<0>|", " ".join(an2cn(number)))
        return _MAY_BE_LIANG.sub("二|两", usual)

    def syllables(self, word: str) -> int:
        return super().syllables(word) if word.isascii() else 1

    def letters(self, word: str) -> int:
        return len(word) if word.isascii() else 4


def _one_by_one(figures: str) -> str:
    return " ".join(_DIGITS[int(digit)] for digit in figures)


@cache
def _syllable(character: str) -> str:
    """A character's commonest reading in pinyin, so that it is always spelled alike."""
    from pypinyin import lazy_pinyin

    return "".join(lazy_pinyin(character))


@cache
def _simplifier() -> Any:
    from opencc import OpenCC

    return OpenCC("t2s")


MANDARIN = Mandarin()
