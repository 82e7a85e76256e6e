"""Which language a corpus is in, what is refused, and a build in another language."""

import csv
import json
import random
from dataclasses import replace
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import yaml

import hearbuild
from hearbuild import InputError, load_settings
from hearbuild.corpora import read_corpora
from hearbuild.corpora.detection import Sample, settle
from hearbuild.corpora.markup import parse_text
from hearbuild.corpora.tokens import utterance_of
from hearbuild.languages import LANGUAGES, find_language
from hearbuild.models.registry import Weights, check_engines_speak
from standins import tones

CASES = Path(__file__).with_name("cases")
TALK = {
    "en": "I think that we should talk about the budget before we decide what to do next week. ",
    "es": "Creo que tenemos que hablar del presupuesto antes de decidir lo que hacemos con esto. ",
    "ar": "أعتقد أننا يجب أن نتحدث عن الميزانية قبل أن نقرر ماذا سنفعل في الأسبوع القادم. ",
    "zh": "我觉得我们应该先讨论一下预算，然后再决定下个星期做什么。",
    "pt": "Eu acho que nós temos que falar do orçamento antes de decidir o que não vamos fazer. ",
}
ODD_ENGLISH = [
    "",
    "Hasta la vista, amigo.",
    "one two three four five six seven eight nine zero " * 9,
    "4 8 15 16 23 42 " * 20,
    "Juan de la Cruz. María García. José Luis. Hans Müller. Pierre Dupont. Wei Zhang. " * 5,
    "Mm-hmm. Uh-huh. Yeah. " * 30,
    " ".join(tones.NOUNS),
    "pizza pasta lasagna espresso cappuccino risotto tiramisu gelato " * 8,
]


def verdict(texts, *assignments, tag=None):
    samples = {f"custom/{n}": Sample(text, tag) for n, text in enumerate(texts)}
    return settle(samples, load_settings(assignments=assignments))


@pytest.mark.parametrize("name", ["en", "es", "ar", "zh"])
def test_the_text_shows_the_language_whatever_the_tag_and_however_it_is_divided(name):
    expected = (None if name == "en" else name, {}, [])
    assert verdict([TALK[name] * 5, "OK."], tag="nn") == verdict([TALK[name]] * 5) == expected


@pytest.mark.parametrize("odd", ODD_ENGLISH, ids=range(len(ODD_ENGLISH)))
def test_a_short_or_odd_recording_is_no_other_language(odd):
    assert verdict([TALK["en"] * 5, odd], tag="cy") == (None, {}, [])
    assert verdict([odd]).name is None


def test_a_tag_decides_where_the_text_is_too_short_and_not_english():
    assert verdict(["¿Vienes mañana?"], tag="es_MX").name == "es"
    assert verdict(["你好"], tag="cmn").name == "zh"
    assert verdict(["Are you coming?"], tag="cy").name is None


def test_a_mixed_corpus_is_refused_until_a_language_is_chosen():
    texts = [TALK[name] * 5 for name in ("zh", "en", "zh")]
    with pytest.raises(InputError, match=r"custom/0, custom/2 in Mandarin.*custom/1 in Eng.*=zh"):
        verdict(texts)
    assert list(verdict(texts, "language=zh").others) == ["custom/1"]


def test_a_neighbouring_language_is_not_taken_for_ours_but_the_setting_has_the_last_word():
    with pytest.raises(InputError, match="custom/0 in Portuguese"):
        verdict([TALK["pt"] * 5])
    name, others, [warning] = verdict([TALK["pt"] * 5], "language=es")
    assert (name, others) == ("es", {}) and "Portuguese" in warning


@pytest.mark.parametrize("command", ["inspect", "plan", "build"])
def test_german_is_refused_before_any_model(cli, tmp_path, command):
    building = ["--out", tmp_path / "work", "--set", "rights.may_clone_custom=true"]
    result = cli(command, "--corpus", f"custom={CASES / 'german'}", *building)
    assert result.returncode == 2 and "custom/call in German" in result.stderr


def test_mandarin_plans_in_chinese_and_lite_refuses_to_speak_it(cli, tmp_path):
    arguments = ["--preset", "cash", "--models", "lite", "--corpus", f"custom={CASES / 'mandarin'}"]
    arguments += ["--out", tmp_path / "work", "--set", "rights.may_clone_custom=true"]
    planned, built = cli("plan", *arguments), cli("build", *arguments)
    rows = list(map(json.loads, (tmp_path / "work/plan.jsonl").read_text().splitlines()))
    assert any(row["swap"] for row in rows) and {row["language"] for row in rows} == {"zh"}
    assert (planned.returncode, built.returncode) == (0, 2)
    assert all("piper engine cannot speak Mandarin" in run.stderr for run in (planned, built))


@pytest.mark.parametrize(
    ("written", "text"),
    [
        ("今 天 开 会 。", "今天开会。"),
        ("打开 APP 看 3.5 万", "打开APP看3.5万"),
        ("他说：“好，《红楼梦》！”", "他说：“好，《红楼梦》！”"),
        ("好（笑）的<sil>走吧", "好的走吧"),
        ("我们&嗯&走", "我们 [unintelligible] 走"),
        ("هل أنتَ موافقٌ ؟ نعم، شكرًا", "هل أنتَ موافقٌ؟ نعم، شكرًا"),
        ("¿Vienes? «Sí» [risas] ¡claro!", "¿Vienes? «Sí» ¡claro!"),
    ],
)
def test_a_quote_is_written_as_its_language_writes(written, text):
    assert utterance_of("A", (0, 1), parse_text(written).tokens).text == text


@pytest.mark.parametrize(("name", "encoding"), [("zh", "gb18030"), ("ar", "cp1256")])
def test_a_file_in_an_old_code_page_is_refused_and_not_read_as_western(tmp_path, name, encoding):
    table = f"speaker,start,end,text\nA,0,5,{TALK[name]}\n"
    (tmp_path / "talk.csv").write_bytes(table.encode(encoding))
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read_corpora(load_settings(flags={"corpora.custom": tmp_path}), need_audio=False)


def test_timed_characters_become_sentences(tmp_path):
    text = "我们明天开会。你们都同意吗？"
    pieces = [*"我们明天开", "会。", "你们", "都", "同意", "吗？"]
    words = [{"word": each, "start": n / 4, "end": (n + 1) / 4} for n, each in enumerate(pieces)]
    segment = {"start": 0, "end": 2.5, "speaker": "A", "text": text, "words": words}
    (tmp_path / "talk.json").write_text(json.dumps({"segments": [segment], "language": "zh"}))
    reading = read_corpora(load_settings(flags={"corpora.custom": tmp_path}), need_audio=False)
    said = [(each.text, each.start, each.end) for each in reading.recordings[0].utterances]
    assert said == [("我们明天开会。", 0, 1.5), ("你们都同意吗？", 1.5, 2.5)]
    assert reading.language == "zh"


def test_each_engine_gets_its_own_code_and_english_keys_stay():
    xtts, whisper = Weights("xtts-fp32", "", (), ()), Weights("openai-whisper", "", (), ())
    english, mandarin = find_language("en"), find_language("zh")
    assert (xtts.speaking(english), whisper.listening_for(english)) == (xtts, whisper)
    assert xtts.speaking(mandarin).language == "zh-cn"
    assert xtts.speaking(mandarin).fingerprint != xtts.fingerprint
    assert whisper.listening_for(mandarin).fingerprint != whisper.fingerprint
    with pytest.raises(InputError, match="piper engine cannot speak Arabic"):
        check_engines_speak(load_settings(None, ["language=ar", "models.fallback_engines=piper"]))


@pytest.mark.parametrize("language", LANGUAGES.shipped.values(), ids=str)
def test_every_announcement_is_heard_and_differs_from_the_letters(language):
    announcements = [language.announcement(name) for name in ("reference", *"ABCDE")]
    assert all(0.2 < len(each) / tones.RATE < 6 and abs(each).max() > 0.1 for each in announcements)
    assert len({each.tobytes() for each in announcements}) == len(announcements)


GERMAN = """
from pathlib import Path

from hearbuild.languages import Language, word_set


class German(Language):
    name, title = "de", "German"
    sound_check = "Bitte leg die grüne Mappe zurück auf den Tisch."
    fillers, acknowledgements = word_set("äh ähm hm"), word_set("ja genau okay")
    hesitations = fillers
    function_words = word_set("das dass der die ein einen ich und wir")
    wordings = Path(__file__).with_name("german.yaml")
    ordinals = ranks = ("erste", "zweite", "dritte", "vierte", "fünfte")
    range_option, voice_option = "{start} bis {end} Sekunden", "Stimme {letter}"


GERMAN = German()
"""


def test_a_plug_in_adds_a_language(tmp_path):
    (tmp_path / "german.py").write_text(GERMAN)
    (tmp_path / "german.yaml").write_text("IR: ['Jemand sagt: {0} Was sagt diese Person noch?']")
    given = [f"plugins={tmp_path / 'german.py'}", f"corpora.custom={CASES / 'german'}"]
    with pytest.raises(InputError, match="VC has no wording in German"):
        hearbuild.plan(load_settings(None, given), tmp_path / "work")
    plan = hearbuild.plan(load_settings(None, [*given, "questions.mix={IR: 1}"]), tmp_path / "work")
    rows = list(map(json.loads, plan.read_text().splitlines()))
    assert rows and all(row["question"].startswith("Jemand sagt") for row in rows)
    assert hearbuild.audit(plan).passed
    assert find_language("de", given[0].split("=")[1:]).compare("äh zwölf", "12").errors == 0


def test_a_build_in_arabic_verifies_and_its_card_says_so(tmp_path, monkeypatch):
    """Tones and fake models: this shows that the language reaches each stage, and no more."""
    words = "مدرسة كتاب طاولة سيارة نافذة حديقة مطبخ شارع جامعة مكتب طبيب رسالة مدينة جريدة".split()  # noqa: SIM905
    source, corpus, rng = (
        tones.write_tone_corpus(tmp_path / "tones", 1),
        tmp_path / "ar",
        random.Random(0),
    )
    corpus.mkdir()
    (source / "wav/talk0.wav").rename(corpus / "talk.wav")
    segments = json.loads((source / "metadata/talk0.json").read_text())["segments"]
    rows = [
        (s["speaker_id"], s["start"], s["end"], " ".join(rng.sample(words, 6))) for s in segments
    ]
    with (corpus / "talk.csv").open("w", encoding="utf-8") as file:
        csv.writer(file).writerows([("speaker", "start", "end", "text"), *rows])
    monkeypatch.setattr(tones, "tone_choice", lambda real=tones.tone_choice: with_xtts(real()))
    given = ["rights.may_clone_custom=true", "models.engine=xtts", "limit_clips=2"]
    result = tones.fake_build(corpus, tmp_path / "work", *given, corpus_name="custom")
    assert not hearbuild.verify(result.release).problems
    records = pq.read_table(result.release / "meta/rows.parquet")
    assert set(records["language"].to_pylist()) == {"ar"} and records["swap"].null_count < len(
        records
    )
    _, header, text = (result.release / "README.md").read_text().split("---", 2)
    assert yaml.safe_load(header)["language"] == ["ar"]
    assert "Arabic wordings are model-written" in text and "chime" in text


def with_xtts(choice):
    return replace(choice, engine=Weights("xtts", "tones", (), ()))
