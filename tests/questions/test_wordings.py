import pytest

from hearbuild.errors import InputError
from hearbuild.planning.drafter import wordings_for
from hearbuild.planning.selection import choose_rows
from hearbuild.questions import is_consistent
from hearbuild.questions.tasks import TASKS
from hearbuild.settings import load_settings
from tests.planning.plans import plan_of

OWN = "Who else could have said {0}"


def wordings(*assignments):
    return wordings_for(load_settings(None, assignments), TASKS.shipped.values())


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (path := tmp_path / "wordings.yaml").write_text(text)
        return path

    return save


def test_the_benchmark_shares_no_wording_with_the_training_set():
    cash, hear = wordings("preset=cash"), wordings("preset=hear")
    for name, task in TASKS.shipped.items():
        assert cash[name].keys() == hear[name].keys() >= {"quote", *task.other_namings}
        assert all({*cash[name][way]}.isdisjoint(hear[name][way]) for way in cash[name])


def test_a_file_replaces_only_what_it_names_or_adds_to_ours(saved):
    path, ours = saved(f"IR: ['{OWN}']"), wordings()
    assert wordings(f"questions.wordings={path}") == ours | {"IR": ours["IR"] | {"quote": [OWN]}}
    added = wordings(f"questions.wordings=[shipped, {path}]")
    assert added["IR"]["quote"] == [*ours["IR"]["quote"], OWN]


def test_other_wordings_change_nothing_else_and_still_verify(saved):
    own = "questions.wordings=" + str(saved(f"IR: ['{OWN}']"))
    before, after = (choose_rows(plan_of(*extra), None).rows for extra in ((), (own,)))
    assert [(row.question_id, row.answer_idx) for row in before] == [
        (row.question_id, row.answer_idx) for row in after
    ]
    reworded = [row for row in after if row.question.task.name == "IR"]
    assert reworded
    assert all(row.question.text.startswith("Who else could") for row in reworded)
    assert all(is_consistent(row.question, row.timeline) for row in reworded)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("IRR: ['Who says {0}']", "IRR is no task"),
        ("IR: [Which is by the same speaker]", "must hold"),
        ("IR: ['Who says {0.__class__}']", "must hold"),
        ("IR: ['Who says {0:>99999}']", "must hold"),
        ("IR: ['Who says {0']", "must hold"),
        ("VC: ['How many say {0}']", "no braces"),
        ("VC: [[How many]]", "list of wordings"),
        ("VC: {cash: [How many speak]}", "no wording for hear"),
    ],
)
def test_a_wording_that_could_not_be_asked_is_refused(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        wordings("preset=hear", f"questions.wordings={saved(text)}")
