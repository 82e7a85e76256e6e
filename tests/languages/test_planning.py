"""Plans in other languages, judged by the answerer that shares no code with the tasks."""

import re
from dataclasses import replace

import pytest
from wordfreq import top_n_list

from hearbuild import InputError, load_settings
from hearbuild.corpora import read_corpora
from hearbuild.evaluation.audit import audit
from hearbuild.languages import ENGLISH, LANGUAGES, find_language
from hearbuild.planning.drafter import wordings_for
from hearbuild.planning.planner import make_plan
from hearbuild.planning.rows import RowRecord
from hearbuild.planning.selection import choose_rows
from hearbuild.questions import ClipFacts, answer, is_consistent
from hearbuild.questions.tasks import TASKS
from hearbuild.questions.tasks.phrase_count import count_sayers
from hearbuild.questions.transcript import ClipText
from hearbuild.questions.wordings import placeholders
from hearbuild.timeline import Clip, Turn, Utterance
from tests.questions import brute_force as oracle
from tests.questions.meetings import COMMON, RARE, meeting

OTHERS = ["ar", "es", "zh"]
SMALL_WORDS = {
    "ar": {"yeah": "نعم", "okay": "طيب", "mm-hmm": "همم", "um": "امم", "uh": "اه", "?": "؟"},
    "es": {"yeah": "sí", "okay": "vale", "mm-hmm": "ajá", "um": "em", "uh": "eh"},
    "zh": {
        "yeah": "对",
        "okay": "好的",
        "mm-hmm": "嗯",
        "um": "呃",
        "uh": "哎",
        ".": "。",
        "?": "？",
    },
}


def dictionary(name):
    """A real word for each made-up one. None shares a Chinese character with another."""
    language, words = find_language(name), []
    for word in top_n_list(name, 3000)[300:]:
        is_usable = language.words_of(word) == [word] and language.reads_well([word])
        if is_usable and (
            name != "zh" or (len(word) == 2 and set(word).isdisjoint("".join(words)))
        ):
            words.append(word)
    return dict(zip([*COMMON, *RARE], words, strict=False)) | SMALL_WORDS[name]


@pytest.mark.parametrize("name", OTHERS)
def test_a_translated_meeting_has_the_answers_of_the_original(name, monkeypatch):
    monkeypatch.setattr(oracle, "NEAR_FORMS", {})  # their translations are unlike
    words, language, recording = dictionary(name), find_language(name), meeting(1, seconds=420)

    def translated(text):
        each = re.sub(r"[\w-]+|[.?]", lambda found: words.get(found[0], found[0]), text.lower())
        return each.replace(" ", language.word_gap).capitalize()

    english = {translated(each.text): each.text for each in recording.utterances}
    english |= {word: source for source, word in words.items() if word not in english}
    said = tuple(replace(each, text=translated(each.text)) for each in recording.utterances)
    settings = load_settings(assignments=["preset=cash", "questions.mix=all", f"language={name}"])
    rows = choose_rows(make_plan([replace(recording, utterances=said)], settings), None).rows
    assert len({row.question.task for row in rows}) >= 9 and any(row.swap for row in rows)
    for row in rows:
        record = RowRecord.model_validate_json(RowRecord.of(row).model_dump_json())
        question, timeline = record.as_question(), record.as_timeline()
        assert record.language == name and is_consistent(question, timeline)
        assert answer(question, timeline) == record.answer_idx
        phrase = question.phrase and " ".join(map(english.get, question.phrase.split()))
        original = tuple(turn._replace(text=english[turn.text]) for turn in timeline)
        assert oracle.brute_force(replace(question, phrase=phrase), original) == record.answer_idx
        assert not re.search(
            r"\b(the|seconds|Voice)\b", " ".join([record.question, *record.options])
        )


@pytest.mark.slow
@pytest.mark.parametrize("size", ["preset=hear", "target_negatives=400"])
def test_real_mandarin_meetings_agree_with_the_oracle_and_pass_the_audit(
    real_data, monkeypatch, size
):
    """Here the oracle goes by characters, and so needs no dictionary."""
    settings = load_settings(
        assignments=[f"corpora.custom={real_data / 'mandarin'}", "preset=cash", size]
    )
    reading = read_corpora(settings, need_audio=False)
    settings = settings.in_language(reading.language)
    plan = make_plan(reading.recordings, settings, to_target=bool(settings.target_negatives))
    records = list(map(RowRecord.of, choose_rows(plan, None).rows))
    monkeypatch.setattr(oracle, "tokens", lambda turn: list(turn.text))
    monkeypatch.setattr(oracle, "FILLERS", set("嗯呃啊哦噢哎诶唉"))
    monkeypatch.setattr(oracle, "ACKNOWLEDGEMENTS", set("对是好行的吧呀啦嘞没错"))
    monkeypatch.setattr(
        oracle, "is_quotable", lambda turn, every: sum(turn.text in t.text for t in every) == 1
    )
    for record in records:
        question = replace(record.as_question(), phrase=record.phrase and " ".join(record.phrase))
        assert oracle.brute_force(question, record.as_timeline()) == record.answer_idx, record
        assert " " not in "".join([record.question, *record.options])
    lacking = set(TASKS.shipped) - {record.task for record in records}
    assert lacking <= ({"QR2"} if settings.preset == "hear" else set())
    assert audit(records).passed


@pytest.mark.parametrize("name", OTHERS)
def test_each_language_words_every_task_and_naming_and_its_presets_share_nothing(name):
    def wordings(*assignments):
        settings = load_settings(assignments=assignments)
        found = wordings_for(settings, settings.tasks)
        return {(task, way): own for task in found for way, own in found[task].items()}

    english = wordings()
    hear, cash = (wordings(f"preset={preset}", f"language={name}") for preset in ("hear", "cash"))
    assert hear.keys() == cash.keys() == english.keys()
    for key, own in english.items():
        assert {*map(placeholders, hear[key] + cash[key])} == {*map(placeholders, own)}
        assert set(hear[key]).isdisjoint(cash[key])


@pytest.mark.parametrize("language", LANGUAGES.shipped.values(), ids=str)
def test_its_word_sets_are_folded_and_its_wordings_name_only_backchannels(language):
    for words in (language.unstressed, language.left_hanging, *language.persons.values()):
        assert all(language.fold(word) == word for word in words)
    wording = TASKS.shipped["TR1_first"].wordings_in(language)[0]
    named = re.findall("{}(.+?){}".format(*language.quotation_marks), wording)
    assert len(named) == 3 and all(ClipText(tuple(named), language).is_backchannel)


@pytest.mark.parametrize(
    ("name", "text", "kind"),
    [
        ("zh", "嗯，对对对。", "backchannel"),
        ("zh", "啊是吧", "backchannel"),
        ("zh", "是不是", "neither"),
        ("zh", "我们下周再讨论这个问题吧。", "whole"),
        ("zh", "我們下週再討論這個問題啊", "whole"),
        ("zh", "因为预算太高所以我们不同意", "whole"),
        ("zh", "因为这个小区的预算太高", "neither"),
        ("zh", "我们下周再讨论一下这个", "neither"),
        ("zh", "可能当时是他的语气有些不太", "neither"),
        ("zh", "呃我我们呃下周嗯讨论问题", "neither"),
        ("es", "Sí, de acuerdo.", "backchannel"),
        ("es", "No.", "neither"),
        ("es", "¿Cuándo vamos a ver el presupuesto?", "whole"),
        ("es", "Mañana vamos a hablar de la.", "neither"),
        ("es", "Porque el presupuesto es muy alto.", "neither"),
        ("ar", "نَعَمْ، طيب.", "backchannel"),
        ("ar", "هل سنناقش الميزانية الجديدة غدًا؟", "whole"),
        ("ar", "سوف نناقش الميزانية الجديدة في", "neither"),
    ],
)
def test_backchannels_and_whole_sentences(name, text, kind):
    clip = Clip("custom", "talk", 0, 5, [Utterance("A", 0, 4, text)])
    facts = ClipFacts(clip, language=find_language(name))
    is_backchannel = facts.transcript.is_backchannel[0]
    assert ("backchannel" if is_backchannel else "whole" if facts.quotable else "neither") == kind


@pytest.mark.parametrize(
    ("name", "phrase", "another", "count"),
    [
        ("zh", "权利", "天气", 2),
        ("zh", "权利", "權利", 3),
        ("zh", "权利", "权力", None),
        ("zh", "安全", "安全感", None),
        ("es", "casa", "mesa", 2),
        ("es", "casa", "casas", None),
        ("es", "casa", "caza", None),
        ("ar", "مشروع", "سيارة", 2),
        ("ar", "مشروع", "مَشْرُوع", 3),
        ("ar", "مشروع", "والمشروع", None),
        ("ar", "مشروع", "مشاريع", None),
    ],
)
def test_a_phrase_is_not_counted_where_another_speaker_says_something_like_it(
    name, phrase, another, count
):
    said = zip("ABAC", [phrase] * 3 + [another], strict=True)
    timeline = tuple(Turn(who, n, n + 1, text) for n, (who, text) in enumerate(said))
    assert count_sayers(timeline, phrase, find_language(name)) == count


def test_an_english_record_has_no_language_field():
    settings = load_settings(assignments=["preset=cash", "language=en"])
    row = choose_rows(make_plan([meeting(1, seconds=120)], settings), None).rows[0]
    assert row.question.language == ENGLISH and "language" not in RowRecord.of(row).model_dump()


def test_a_plug_in_task_is_not_asked_in_english_of_another_language():
    task = ["plugins=examples/same_speaker_task.py", "questions.mix=all", "language=es"]
    with pytest.raises(InputError, match="has no wording in Spanish"):
        make_plan([meeting(1, seconds=60)], load_settings(assignments=task))
