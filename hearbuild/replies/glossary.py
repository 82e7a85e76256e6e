# ruff: noqa: RUF001
"""The words by which Mandarin, Spanish and Arabic state an answer, put into English.

So one set of rules reads them all. A model may reply in any of them, whatever the release's
language. These are not in `hearbuild.languages`, since an export carries only this package.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence

_Glosses = dict[str, str | Callable[[re.Match[str]], str]]

# How each language's instructions start and end, by which an echo of the prompt is known.
OPENINGS = (
    r"The audio is a conversation[.,]|You cannot hear the audio\."
    "|音频是一段对话[。，]|你听不到音频。"
    r"|El audio es una conversación[.,]|No puedes oír el audio\."
    r"|المقطع الصوتي محادثة[.،]|لا يمكنك سماع المقطع\."
)
ECHOED_EXAMPLE = r"JSON(?:, like|[,，]例如|, como|، مثل) \{[^{}]{0,40}\}"
LAST_REQUESTS = (
    r"as they appear\. Then answer\.|编号，然后作答。|aparecen\. Luego responde\.|ظهورهم\. ثم أجب\."
)
BEFORE_THE_FORM = "Reply in this form:|请按以下格式回复：|con este formato:|أجب بهذه الصيغة:"

_DIGITS = {sign: n for n, sign in enumerate("零一二三四五六七八九")} | {"两": 2, "兩": 2}
_UNITS = {"十": 10, "百": 100}


def _chinese_number(found: re.Match[str]) -> str:
    total = digit = 0
    for sign in found[0]:
        if sign in _UNITS:
            total, digit = total + (digit or 1) * _UNITS[sign], 0
        elif digit:
            return f"{digit} or {_DIGITS[sign]}"  # 三四个 is three or four
        else:
            digit = _DIGITS[sign]
    return str(total + digit)


def _numbers(words: str, form: str = "{}") -> _Glosses:
    """Map each of the space-separated `words` to its figure, counting from 1.

    Each word is a pattern, which goes into `form`.
    """
    return {form.format(f"(?:{word})"): str(n) for n, word in enumerate(words.split(), start=1)}


_NUMERAL = (
    "(?<![第统])[零一二两兩三四五六七八九十百]{1,6}"
    r"(?=[个個位名人秒到至或]|分[钟鐘\d一二三四五]|[。.]?$)"
)
_PEOPLE = r"(?:不同的?)?(?:说话[人者]|說話[人者]|发言[人者]|人|声音|聲音)"
_MANDARIN: _Glosses = {
    "[同每这這那哪]一[个個位]|第[一二三四五六1-9][个個位]": "that",
    "另外?一[个個位]": "another",
    _NUMERAL: _chinese_number,
    r"其中有? ?(\d+) ?[个個位名]?人?": r"\1 of them",
    rf"(?<=\d) ?(?:[个個位名](?:{_PEOPLE})?|人)": "people",
    r"(?<=\d) ?秒[钟鐘]?": "seconds",
    r"(?<=\d) ?分[钟鐘]?": "minutes",
    r"(?:不止|超[过過]|多[于於])(?= ?\d)": "more than",
    r"(?:不到|不足|少[于於])(?= ?\d)": "fewer than",
    "(?<=people )(?:或?以[上下]|多(?![^人。.,]))": "or more",
    r"[没沒]有(?= ?\d)|(?:不正[确確]|[错錯][误誤])的?(?:答案|[选選][项項])[是为為]": "not",
    "不[认認][为為]|不[觉覺]得": "not think",
    "[【】]": "",
    r"[到至](?= ?第?\d) ?第?": "to",
    "[从從]第?(?= ?\\d)|之[间間]": "",
    "至少|最少": "at least",
    "至多|最多有": "at most",
    "一共有?|[总總]共有?|共有": "in total",
    "最[终終后後]的?答案(?:[是为為]:?|:)?": "final answer:",
    "(?:正[确確]的?)?(?:答案|[选選][项項])(?:[应應][该該]?|就)?[是为為]:?": "answer is",
    "答案|答(?=:)": "answer is",
    "(?:不[应應]?[该該要能会會]?|(?<![分特])[别別])[选選][择擇]?": "not",
    "不[可]?[能会會]?是|[而并並]非|排除": "not",
    "我?[选選][择擇]?(?![项項])": "I choose",
    "[选選][项項]": "option",
    "[声聲]音(?= ?[A-F])": "voice",
    "(?:[说說][话話]|[发發]言)[人者](?= ?[A-F\\d])": "speaker",
    "(?<=[A-F]) ?[是并並]?(?:不正[确確]|[错錯][误誤]?|不太?[对對]|不符合?)的?": "is wrong",
    "(?<=[A-F]) ?也有?可能(?!是)": "is also possible",
    "是?正[确確](?:答案|的)?": "is correct",
    "不[对對]|等等|更正": "wait",
    "或者?是?|[还還]是": "or",
    "也?可能是|也[许許]是?": "maybe",
    "如果": "if",
    "否[则則]": "otherwise",
    "因[为為]": "because",
    "所以|因此": "so",
    "(?:[应應][该該])?是(?= ?\\(?[A-F]| (?:option|voice))": "it is",
    "(?<=[A-F]) ?[和与與]": "and",
    "。": ".",
    "、": ",",
}
_PERSONAS = "personas?|hablantes?|voces|voz|interlocutor(?:es)?|participantes?"
_SPANISH: _Glosses = {
    **_numbers(
        f"uno|una?(?=.(?:sol[oa].)?(?:{_PERSONAS})) dos tres cuatro cinco seis siete ocho nueve"
        f" diez once(?=.(?:{_PERSONAS})) doce",
        r"\b{}\b",
    ),
    rf"(?<=\d) (?:sol[oa] )?(?:{_PERSONAS})(?: (?:distint[oa]s|diferentes))?\b": "people",
    r"\bsegundos?\b": "seconds",
    r"\bentre (?:el |los )?(?:seconds )?([\d:.]+(?: seconds)?) y (?:el |los )?(?=\d)": r"\1 to",
    r"\b(?:al menos|por lo menos|más de)\b": "at least",
    r"\b(?:como mucho|como máximo|menos de)\b": "at most",
    r"\b(?:de|del|desde)(?: el| los)?(?: seconds)? (?=\d)": "from",
    r"(?:(?<=\d)|(?<=seconds)) (?:al?|hasta)(?: el| los)?(?: seconds)? (?=\d)": "to",
    r"\bno (?:elijo|escojo|hay|hablan|sé si es|creo que sea)(?: la| el)?\b": "not",
    r"\b(?:(?:respuesta|opci[oó]n) incorrecta|tampoco|nunca) es(?: la| el)?\b": "not",
    r"\bno creo que(?: la)?\b": "not think",
    r"\ben total\b": "in total",
    r"\brespuesta final(?: es\b|:)?": "final answer:",
    r"\b(?:respuesta|opci[oó]n)(?: correcta)?(?: (?:es|ser[ií]a)(?: la| el)?\b|:)": "answer is",
    r"\b(?:elijo|escojo|me quedo con)(?: la| el)?\b": "I choose",
    r"\b(?:la )?(?:opci[oó]n|letra)\b": "option",
    r"\b(?:la )?voz(?= [A-F]\b)": "voice",
    r"\b(?:no es (?:la )?correcta|es incorrecta|no coincide)\b": "is wrong",
    r"\bes (?:la )?(?:respuesta )?correcta\b": "is correct",
    r"\b(?:no (?:es|son|puede ser)|ni|descarto)(?: la| el)?\b": "not",
    r"\b(?:espera|perdón|en realidad|mejor dicho)\b": "wait",
    r"\b(?:quizás?|tal vez|podría ser)(?: la| el)?\b": "maybe",
    r"(?<=[\w)] )[ou](?: la| el)?(?= \(?(?:[A-F]\b|\d|option|voice|from|maybe))": "or",
    r"(?<=\b[A-F] )y(?: la)?(?= [A-F]\b)": "and",
    r"\b(?:porque|ya que)\b": "because",
    r"\b(?:es|sino)(?: la| el)?(?= \(?(?:[A-F]\b|option|voice))": "it is",
    r"\bla(?= [A-F]\b)": "option",
    r"\bsi no,": "otherwise",
    r"\bsi\b": "if",
}
_ARABIC_LETTERS = {"[أا]": "A", "ب": "B", "ج": "C", "د": "D", "ه": "E"}
_ARABIC: _Glosses = {
    r"\b(?:ال)?(?:[إا]جابة|جواب) النهائية?(?: ه[يو]\b)?:?": "final answer:",
    r"\b[وف]?(?:(?:ال)?(?:[إا]جابة|جواب)(?: الصحيحة?)?|الخيار الصحيح)(?: ه[يو]\b)?:?": "answer is",
    r"\b(?:لا|لن) (?:[أا]ختار|[يت]وجد)\b": "not",
    r"\bلا [أا](?:عتقد|ظن) [أا]ن\w{0,2}\b": "not think",
    r"\b[أا]ختار\b": "I choose",
    r"\bو(?=[أبج]\b)": "and",
    r"\bالخيار\b": "option",
    r"\bالصوت(?= \(?\w\b)": "voice",
    **{rf"(?<![\w]){sign}(?!\w)": letter for sign, letter in _ARABIC_LETTERS.items()},
    r"\b(?:شخصان|شخصين|متحدثان|صوتان|صوتين)(?: اثن(?:ان|ين))?\b": "2 people",
    r"\b(?:شخص|متحدث|صوت)ا? واحدا?\b": "1 people",
    **_numbers(
        "واحد اثنان|اثنين ثلاثة? [أا]ربعة? خمسة? ستة? سبعة? ثماني?ة? تسعة? عشرة?", r"\b{}\b(?! عشر)"
    ),
    r"(?<=\d) (?:[أا]شخاص|شخصا?|متحدث(?:ين|ون|ا)?|[أا]صوات)(?: مختلف\w*)?\b": "people",
    r"\bبين (?:الثانية )?([\d:.]+) و ?(?:الثانية )?(?=\d)": r"\1 to",
    r"\b[أا]كثر من\b": "more than",
    r"\b[أا]قل من\b": "fewer than",
    r"\bمن (?:الثانية )?(?=\d)": "from",
    r"\b(?:[إا]لى|حتى) (?:الثانية )?(?=\d)": "to",
    r"(?<=\d) (?:ثانية|ثواني?)\b": "seconds",
    r"\bعلى ال[أا](?:قل|كثر)\b": "or more",
    r"\b(?:(?:غير|ليست?) صحيح[ةا]?|خاطئة?|خط[أا])\b": "is wrong",
    r"\b(?:ه[يو] )?(?:ال)?صحيحة?\b": "is correct",
    r"\bو?ليست?\b": "not",
    r"\b(?:عفوا|انتظر|بل)\b": "wait",
    r"\b[أا][وم]\b": "or",
    r"\bو?ربما\b": "maybe",
    r"\bل[أا]ن\w{0,2}\b": "because",
    r"(?<=[A-F]) و ?(?=[A-F]\b)": "and",
    "[،؛]": ",",
}
# Without diacritics and tatweel, and with Western digits.
_PLAIN = dict.fromkeys([0x640, *range(0x64B, 0x653)], "") | {0x660 + n: str(n) for n in range(10)}

_SIGNS_OF_SPANISH = (
    r"(?i)\b(?:respuesta|opci[oó]n|elijo|escojo|correcta|segundos|hablantes?|voz|voces|hay|hablan"
    r"|es la|\w+ personas)\b|\A\W*la [A-F]\b"
    r"|\A\W*(?:uno|dos|tres|cuatro|cinco|seis|siete|ocho|nueve|diez|doce)\W*\Z"
)
_GLOSSARIES = [
    (re.compile("[\u4e00-\u9fff]"), _MANDARIN),
    (re.compile("[\u0621-\u0669]"), _ARABIC),
    (re.compile(_SIGNS_OF_SPANISH), _SPANISH),
]
_FIELD_NAME = re.compile(r"""(?<=["'])(?:答案|respuesta|الإجابة)(?=["'] ?:)""", re.IGNORECASE)
_BESIDE_A_CHARACTER = re.compile(r"(?<=[\u4e00-\u9fff])(?=[!-~])|(?<=[!-~])(?=[\u4e00-\u9fff])")
_SPARE_SPACE = re.compile(r"(?<![^ \n(]) | (?=[.,:)\n]|\Z)")


def in_english(text: str, options: Sequence[str]) -> tuple[str, Sequence[str]]:
    """Put the words by which `text` states an answer into English, and leave the rest.

    The options are changed alike, so that a reply still quotes them.
    """
    for signs, glosses in _GLOSSARIES:
        if any(map(signs.search, (text, *options[:1]))):
            text, *options = (_glossed(each, glosses) for each in (text, *options))
    return text, options


def _glossed(text: str, glosses: _Glosses) -> str:
    text = _FIELD_NAME.sub("answer", unicodedata.normalize("NFKC", text).translate(_PLAIN))
    for form, gloss in glosses.items():
        spaced = f" {gloss} " if isinstance(gloss, str) else gloss
        # A small letter is never an option's, and Spanish has the word "a".
        text = re.sub(form.replace("[A-F]", "(?-i:[A-F])"), spaced, text, flags=re.IGNORECASE)
        text = re.sub("  +", " ", text)
    return _SPARE_SPACE.sub("", _BESIDE_A_CHARACTER.sub(" ", text))
