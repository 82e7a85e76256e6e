import pytest

from hearbuild.languages import find_language
from hearbuild.planning.rows import RowRecord
from hearbuild.release.export.rows import REPLY_FORMATS, instruction_of
from hearbuild.replies import stated_letter
from hearbuild.rewards import gold_reply, reward

QUOTES = {
    "zh": [
        "我们明天开会",
        "这个方案不是很好",
        "预算还是太高了",
        "请大家选择一个时间",
        "我们明天开会以后再说",
    ],
    "es": [
        "Nos vemos mañana",
        "No es una buena idea",
        "Hay dos opciones",
        "Es muy caro",
        "Ya lo sé",
    ],
    "ar": ["نلتقي غدًا صباحًا", "هذه ليست فكرة جيدة", "السعر مرتفع جدًا", "أعرف ذلك", "عندي سؤال آخر"],
}


def options(name, kind):
    language = find_language(name)
    return {
        "counts": list("23456"),
        "ranges": [language.range_option.format(start=n, end=n + 5) for n in range(10, 60, 10)],
        "voices": [language.voice_option.format(letter=letter) for letter in "ABCDE"],
        "quotes": QUOTES.get(name),
    }[kind]


# The language, the options, the letter or "-", and the reply.
REPLIES = """
zh quotes B 答案是B。
zh quotes B 答案：（B）
zh quotes B 正确答案应该是 B，因为声音相同。
zh quotes A 我选A因为声音相同
zh quotes B {"答案": "B"}
zh quotes C 不是A，是C。
zh quotes C 答案是B。不对，应该是C。
zh quotes B 选项B是正确的，选项A不正确。
zh quotes B 这个方案不是很好
zh quotes C 这个人还说了“预算还是太高了”。
zh quotes E 他说的是：我们明天开会以后再说。
zh quotes - 答案是B或者C
zh quotes - 可能是A，也可能是D。
zh quotes - 我听不出来。
zh quotes - 不应该选B
zh quotes - 别选A
zh quotes C 我不会选A，我选C
zh quotes - 我不认为答案是B
zh quotes - 不正确的选项是A
zh quotes - 选项A不符合
zh quotes B A不对答案是B
zh quotes - 答案是A，但B也有可能
zh quotes - 如果是男声，答案是A；如果是女声，答案是B
zh quotes C 【答案】C
zh counts - 不止三个人
zh counts - 不到四个人
zh counts - 三个人以上
zh counts - 没有三个人
zh counts B 有三个人多次说到这个词。
zh counts B 三
zh counts B 一共有三个人说话。
zh counts A 这段录音里有两位说话人。
zh counts C 共有4人，其中一个是女性。
zh counts - 有三四个人。
zh counts - 至少三个人
zh counts - 有十三个人。
zh ranges B 20秒至25秒
zh ranges B 说话人在第20秒到25秒之间发生了变化。
zh ranges C 三十到三十五秒
zh ranges D 40-45秒
zh ranges - 20秒至25秒或者30秒至35秒
zh voices D 声音D
zh voices D 这句话是声音D说的。
zh voices - 声音A和声音B
es quotes B La respuesta correcta es la B.
es quotes A La respuesta es A porque suena igual.
es quotes C Elijo la opción C.
es quotes C No es la A, es la C.
es quotes B {"respuesta": "B"}
es quotes B No es una buena idea
es quotes C También dice «Hay dos opciones».
es quotes - La respuesta es B o C.
es quotes - A mí me parece difícil saberlo.
es quotes B La B
es quotes - No elijo la B
es quotes - No sé si es la B
es quotes - Tampoco es la B
es quotes - La opción incorrecta es la B
es quotes - La opción B no coincide
es quotes - Si es hombre, la respuesta es A; si es mujer, la respuesta es B.
es quotes - Si es hombre, la respuesta es A; si no, B.
es counts - Más de tres personas
es counts - Menos de cuatro personas
es counts - No hay tres personas
es counts B Tres.
es counts B Hablan tres personas distintas.
es counts - Hay tres o cuatro hablantes.
es counts - Al menos tres personas.
es ranges B De 20 a 25 segundos
es ranges C El cambio ocurre entre los 30 y los 35 segundos.
es voices D Es la voz D.
ar quotes B الإجابة الصحيحة هي B.
ar quotes B الإجابة: (ب)
ar quotes C أختار الخيار ج لأن الصوت نفسه.
ar quotes B هذه ليست فكرة جيدة
ar quotes C يقول أيضًا: «السعر مرتفع جدا».
ar quotes - الإجابة هي B أو C
ar quotes - لا أستطيع التمييز.
ar quotes - لا أختار ب
ar quotes - لا أعتقد أن الإجابة هي ب
ar quotes - الخيار ب ليس صحيحا
ar quotes - الإجابة ب وربما ج
ar quotes - الإجابة أ وب
ar counts - أكثر من ثلاثة أشخاص
ar counts - أقل من أربعة أشخاص
ar counts B ٣
ar counts B يتكلم ثلاثة أشخاص.
ar counts A شخصان
ar counts - ثلاثة أو أربعة أشخاص
ar ranges B من الثانية ٢٠ إلى الثانية ٢٥
ar voices D الصوت D
en voices - I don't think the answer is B
en voices - I would not choose option B
en voices - The wrong answer is B
"""


@pytest.mark.parametrize("line", REPLIES.strip().splitlines())
def test_a_reply_is_read_in_its_own_language(line):
    name, kind, letter, reply = line.split(" ", 3)
    assert (stated_letter(reply, options(name, kind)) or "-") == letter


@pytest.mark.parametrize("name", QUOTES)
@pytest.mark.parametrize("kind", ["counts", "ranges", "voices", "quotes"])
def test_each_option_and_gold_answer_names_itself(name, kind):
    for letter, option in zip("ABCDE", own := options(name, kind), strict=True):
        for reply in (option, f"({letter}) {option}", f"Answer: ({letter}) {option}"):
            assert stated_letter(reply, own) == letter, reply


@pytest.mark.parametrize(
    ("gold", "heard", "cpwer"),
    [
        ("Speaker 1: 我们明天开会。", "说话人1：我們 明天，開會", 1),
        ("Speaker 1: 我们明天开会讨论预算", "Speaker 1: 我们今天开会讨论预算", 0.9),
        ("Speaker 1: ذهب أحمد إلى المدرسة", "المتحدث 1: ذَهَبَ احمد الي المدرسة.", 1),
        ("Speaker 1: ذهب أحمد إلى المدرسة", "Speaker 1: ذهب أحمد إلى السوق", 0.75),
        ("Speaker 1: ¿Vienes mañana?", "Hablante 1: vienes mañana", 1),
    ],
)
def test_the_transcripts_reward_counts_as_the_language_does(gold, heard, cpwer):
    assert reward(gold_reply("A", heard), "A", gold)["cpwer"] == pytest.approx(cpwer)


@pytest.mark.parametrize("language", QUOTES)
@pytest.mark.parametrize("voices", [{}, {"reference_speaker": "S1"}, {"option_speakers": ["S1"]}])
def test_a_prompt_is_in_its_language_and_its_echo_is_no_answer(language, voices):
    options, texts = QUOTES[language], find_language(language).instructions
    fields = {"option_speakers": None, "reference_speaker": None} | voices
    record = RowRecord.model_construct(question="B?", options=options, language=language, **fields)
    assert not set(texts) & set(find_language("en").instructions)
    for prompt in instruction_of(record), *(form.prompt(record) for form in REPLY_FORMATS.values()):
        assert prompt.startswith(texts.clip[:-1]) and "conversation" not in prompt
        for echo in prompt, f"{texts.no_audio}\n\n{options[0]}\n\n{prompt}":
            assert stated_letter(echo, options) is None
            assert stated_letter(f"{echo}\nC", options) == "C"
    assert stated_letter(f"C\n{texts.ask_for_letter}", options) == "C"
