import pytest
import yaml
from huggingface_hub import DatasetCard
from markdown_it import MarkdownIt

from hearbuild.evaluation.audit import audit
from hearbuild.release.card import render_card
from hearbuild.release.manifest import read_manifest
from hearbuild.release.splice_audit import Detection
from tests.releases import as_table, read_records


@pytest.fixture
def built(tone_builds):
    release = tone_builds["hear"].release
    return read_manifest(release), read_records(release)


def card_of(manifest, records, voices=None):
    return render_card(
        manifest, as_table(records), Detection(0, None), voices or {}, audit(records), ""
    )


def confirmed(record):
    swap = record.swap and record.swap.model_copy(update={"reviewed": True})
    return record.model_copy(update={"swap": swap, "reviewed": True})


def test_the_hub_reads_its_configs_licence_and_form(tone_builds, tmp_path):
    import datasets

    release = tone_builds["cash"].release
    data = DatasetCard.load(release / "README.md").data
    assert data.license == "cc-by-nc-4.0"
    assert "checkbox" in data.extra_gated_fields.values()
    for term in ("non-commercial", "pass it on", "identify", "impersonate", "synthetic", "revoke"):
        assert term in data.extra_gated_prompt
    records = datasets.load_dataset(str(release), "records", split="train", cache_dir=tmp_path)
    assert records["question_id"] == [record.question_id for record in read_records(release)]


def test_it_is_a_candidate_until_every_pair_is_reviewed(built):
    manifest, records = built
    pairs = manifest.counts.pairs
    assert "No person has reviewed" in card_of(manifest, records)
    last = next(record.pair_id for record in records if record.swap)
    nearly = card_of(manifest, [r if r.pair_id == last else confirmed(r) for r in records])
    assert f"{pairs - 1} of {pairs} pairs" in nearly and "candidate" in nearly
    whole = card_of(manifest, [confirmed(record) for record in records])
    assert f"{pairs} of {pairs} pairs (100%)" in whole and "candidate" not in whole


def test_it_explains_its_tasks_and_what_a_take_is(built):
    manifest, records = built
    manifest.settings["questions"]["mix"] = {"TR": 1}
    card = card_of(manifest, records)
    assert "| `TR1_last` | Reasoning | What does a quoted speaker say last? |" in card
    for record in records:
        assert f"| `{record.task}` | {record.taxonomy} | {record.as_task().asks} |" in card
    assert "plug-in." not in card
    assert card.index("A take is one attempt") < card.index("Distinct takes")


def test_thin_cells_are_flagged(built):
    manifest, records = built
    rows = sum(record.task == "CVA" for record in records)
    manifest.settings["questions"]["mix"] = {"CVA": 1}
    many = {record.clip_id: list("abcdefghij") for record in records}
    few = {record.clip_id: ["a", "b"] for record in records}
    manifest.settings["target_rows"] = rows
    assert f"| CVA | all | {rows} | {rows} | 10 |  |" in card_of(manifest, records, many)
    manifest.settings["target_rows"] = 100
    flagged = f"| CVA | all | {rows} | 100 | 2 | **under target, few voices** |"
    assert flagged in card_of(manifest, records, few)


def test_a_users_text_stays_text(built):
    manifest, records = built
    text = "<script>alert(1)</script> [a](b) *c* `d` &lt; {{ 7*7 }} =1+1 a_b@c.org\n---\n# _e_"
    fields = ("title", "contact", "custom_credit", "custom_licence")
    manifest.settings["release"] |= dict.fromkeys(fields, text)
    manifest.sources[0].corpus = "custom"
    turns = tuple(turn.model_copy(update={"text": text}) for turn in records[0].timeline)
    records[0] = records[0].model_copy(update={"timeline": turns})
    _, header, body = card_of(manifest, records).split("---\n", 2)
    line = " ".join(text.split())
    assert yaml.safe_load(header)["pretty_name"] == line
    tokens = [child for token in MarkdownIt().parse(body) for child in token.children or [token]]
    assert not {token.type for token in tokens} & {"html_inline", "html_block", "link_open"}
    assert sum(token.content.count(line) for token in tokens if token.type == "text") == len(fields)


def with_swap(record, **fields):
    return record.model_copy(update={"swap": record.swap.model_copy(update=fields)})


def test_it_counts_twins_and_takes_by_recipe_and_names_one_that_gave_none(built):
    manifest, records = built
    manifest.settings["swaps"]["recipes"] = ["a", "b", "idle"]
    made = [("a", "take 1"), ("a", "take 1"), ("a", "take 2"), ("b", "take 3")]
    twins = [record for record in records if record.swap]
    twins = [with_swap(t, recipe=r, take_id=k) for t, (r, k) in zip(twins, made, strict=False)]
    card = card_of(manifest, twins)
    assert "|---|\n| `a` | 3 | 2 |\n| `b` | 1 | 1 |\n\nThe 4 twins hold 3 distinct takes." in card
    assert "gave no twin: `idle`." in card


def test_twins_of_the_first_release_are_given_no_recipe_by_guess(built):
    manifest, records = built
    old = [with_swap(r, recipe=None, take_id=None) for r in records if r.swap]
    counts = f"| {len(old)} | {manifest.counts.swaps} |"
    assert f"| `any_participant` {counts}" in card_of(manifest, old)
    manifest.settings["swaps"]["recipes"] = ["a", "b"]
    card = card_of(manifest, old)
    assert f"| `not recorded` {counts}" in card and "gave no twin" not in card


def test_it_warns_of_twins_whose_splice_gives_the_answer_away(built):
    manifest, records = built
    assert "gives the answer away" not in card_of(manifest, records)
    twin = next(record for record in records if record.swap)
    records.append(twin.model_copy(update={"subtaxonomy": "VCD", "task_name": "change"}))
    for has_control in (False, True):
        manifest.settings["swaps"]["matched_control"] = has_control
        card = render_card(manifest, as_table(records), Detection(0, None), {}, "", "")
        assert ("In 1 `VCD_change` twins the splice gives the answer away" in card) != has_control
