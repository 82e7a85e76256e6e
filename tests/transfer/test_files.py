"""The two files that users write: exam scripts, and a voice bank."""

import shutil

import pytest

from hearbuild import InputError
from hearbuild.transfer.exam import exam_scripts
from hearbuild.transfer.voices import read_bank
from tests.conftest import ROOT

SCRIPT = """# Plans
Man: I am leaving at 10:30.
Woman: I will stay until noon.
Question: When do I leave?
Answer Woman: At noon
Answer Man: At 10:30
"""


def scenes_of(text, tmp_path, encoding="utf-8"):
    (tmp_path / "script.txt").write_bytes(text.encode(encoding))
    return exam_scripts(0, tmp_path / "script.txt")


def test_each_answer_belongs_to_its_speaker(tmp_path):
    [scene], model_written = scenes_of(SCRIPT, tmp_path)
    assert not model_written
    assert [(line.speakers, line.option) for line in scene.scripts[0].lines] == [
        *(((0, 0), "At 10:30"), ((1, 1), "At noon"), ((0, 1), None))
    ]
    typed = SCRIPT.replace("\n", " \r\n\r\n").replace("Answer Man", "answer  MAN ")
    assert scenes_of(typed, tmp_path, "utf-16")[0] == [scene]


def test_the_example_script_is_read():
    scenes, model_written = exam_scripts(0, ROOT / "assets/exam-scripts.txt")
    assert model_written
    assert sorted(len(scene.scripts) for scene in scenes) == [1, 2]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("# Plans", "Plans", "line 1: write `SPEAKER: words`"),
        ("# Plans", "Title: Plans", "line 3: Woman would be a third speaker"),
        ("Woman: I", "Man: I", "line 4: a question must follow a dialogue of two"),
        ("do I leave", "does he leave", "line 4: the question has no I"),
        ("Answer Man: At 10:30\n", "", "line 4: this question has no `Answer Man:`"),
        ("Answer Man", "Answer", "line 6: say for which speaker"),
        ("Answer Man", "Answer Woman", "line 6: Woman has an answer already"),
        ("Man: At 10:30", "Man: at noon.", "line 6: both speakers have this answer"),
        ("I will stay until noon.", "...", "line 3: has no English words"),
        ("until noon", "on " * 100, "line 3: is longer than 250"),
        ("Question: When do I leave?\n", "", "line 4: an answer must follow"),
        ("Man: At 10:30\n", "Man: At 10:30\nA: Hello.\n", "line 7: this dialogue has no `Question"),
        ("# Plans\n", SCRIPT, "line 9: repeats the dialogue and question of line 4"),
        (SCRIPT, "", "holds no dialogue"),
    ],
)
def test_a_bad_script_is_named_with_its_line(old, new, message, tmp_path):
    with pytest.raises(InputError, match=message):
        scenes_of(SCRIPT.replace(old, new), tmp_path)


def edited(bank, tmp_path, old, new):
    copy = shutil.copytree(bank.parent, tmp_path / "bank") / bank.name
    copy.write_text(bank.read_text().replace(old, new))
    return copy


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("yes,Signed form 1", "pending,Signed form 1", "line 3: consent is `pending`"),
        ("yes,Signed form 1", ",Signed form 1", "line 3: has no consent\\."),
        ("Signed form 1", "", "line 3: has no consent_record"),
        ("secret1.wav,female", "secret1.wav,tall", "line 3: sex is `tall`"),
        ("secret1", "lost", "line 3: .*lost.wav: cannot be read"),
        ("secret1", "secret0", "line 3: .* the same audio"),
        ("Person 1", "person 0", "line 3: .* has a row already"),
        ("speaker,", "who,", "has no header row"),
    ],
)
def test_a_bad_bank_is_named_with_its_line(old, new, message, bank, tmp_path):
    with pytest.raises(InputError, match=message):
        read_bank(edited(bank, tmp_path, old, new))


def test_a_spreadsheets_bank_gives_the_same_voices(bank, tmp_path):
    copy = edited(bank, tmp_path, ",", ";")
    copy.write_text("Our voices\n" + copy.read_text().replace("consent_record", "Consent record"))
    assert [s.id for s in read_bank(copy).speakers] == [s.id for s in read_bank(bank).speakers]


def test_a_speaker_without_consent_needs_no_audio_and_is_not_cast(bank, tmp_path):
    read = read_bank(edited(bank, tmp_path, "secret1.wav,female,yes", "gone.wav,,No"))
    assert read.refusing == ("Private Person 1",)
    assert len(read.speakers) == 8
