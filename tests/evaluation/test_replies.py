import re
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hearbuild.planning.rows import RowRecord
from hearbuild.release.export.rows import REPLY_FORMATS, instruction_of
from hearbuild.replies import stated_letter
from hearbuild.transfer.items import instruction

COUNTS = ("4", "2", "1", "5", "3")
QUOTES = (
    "A remote should be simple.",
    "I think the answer is C, really.",
    "B two is the room we booked",
    "We met on Friday.",
    "We met on Friday, did we not?",
)
VOICES = tuple(f"Voice {letter}" for letter in "ABCDE")
LINES = (
    "we should move the launch to spring",
    "that gives the suppliers two more months",
    "who will tell the sales team",
    "i can write to them this afternoon",
    "please copy me in when you do",
)
RANGES = tuple(f"{start} to {start + 8} seconds" for start in (14, 28, 42, 56, 70))
LISTED = [f"({letter}) {line}" for letter, line in zip("ABCDE", LINES, strict=True)]
ASKED = "\n".join(["Which is it?", *LISTED])


@pytest.mark.parametrize(
    "form",
    [
        *("X", " x ", "(X)", "X.", "**X**", "(X) 3", "X. A woman", "Voice X", "<X>", "__X__"),
        *('{"Answer": "X"}', '```json\n{"Answer": "x"}\n```', "{'Answer': 'X'}", '{"Answer": X}'),
        *('["X"]', "['X']", '{"Answer": ["X"]}', '{"Answer": "X', "X, because he speaks"),
        *("A tough one. The answer is X.", "Answer: (X) 4", "Answer: Voice X", r"So \boxed{X}"),
        *("The answer is X since he speaks", "Answer: X because of her pitch", "I pick X."),
        *("The correct option is X", "X\n\nBecause he speaks.", "**X**\nA man.", "X is correct"),
        *("Voice X says it.", "Answer\uff1aX", "The answer is X, and E is wrong"),
        *("X<|im_end|>", "X</s>", "X<end_of_turn>\n", "X<\uff5cend\u2581of\u2581sentence\uff5c>"),
        *("<|begin_of_box|>X<|end_of_box|>", "<answer>X</answer>", "<ANSWER>\nx\n", "<s> X"),
        '<reasoning>At first I thought the answer is C</reasoning><answer>{"Answer": "X"}</answer>',
        "<reasoning><transcript>Speaker 1: hi</transcript>The answer is C</reasoning>X",
        "<think>The answer is C</think>\n\nX<|im_end|>",
        "[THINK]The answer is C[/THINK]X",
        "so the answer is C?</think>The answer is X.",
        "<think>I must write <answer>C</answer> after <think> ends</think>X",
        "<think>so <answer>X</answer></think>",
        "<reasoning>The answer is C, or not <answer>X</answer>",
        "<answer>X</answer><reasoning>The answer is C</reasoning>",
        "The answer is C. <answer>X</answer> Or the answer is D.",
        "<answer>...</answer> is the format. <answer>X</answer>",
        "<|channel|>analysis<|message|>The answer is C<|end|><|channel|>final<|message|>X",
        "<|im_start|>user\n(A) 1\n(B) 2<|im_end|><|im_start|>assistant\nX<|im_end|>",
        '{"why": "at first the answer is C", "answer": "X"}',
        "{'answer': 'X', 'why': 'at first the answer is C'}",
        'Perhaps the answer is C. No.\n{"Answer": "X"}',
        'Reply as JSON, like {"Answer": "A"}.\nThe answer is X',
        "Perhaps the answer is C. No.\n**Final answer:** X",
        "Speaker 1: the answer is C\nSpeaker 2: no\n\nAnswer: (X) 4",
    ],
)
def test_every_letter_is_read_in_every_form(form):
    replies = [re.sub(r"\bx\b", own.lower(), form.replace("X", own)) for own in "ABCDE"]
    assert list(map(stated_letter, replies)) == list("ABCDE")


@pytest.mark.parametrize(
    "reply",
    [
        *(["B"], ("B", "b"), {"Answer": "B"}, {"why": "A is wrong", "final_answer": ["(B) 3"]}),
        [{"role": "user", "content": "A"}, {"role": "assistant", "content": "B"}],
        {"choices": [{"message": {"content": [{"type": "text", "text": "<answer>B</answer>"}]}}]},
    ],
)
def test_json_that_holds_a_reply(reply):
    assert stated_letter(reply) == "B"


@pytest.mark.parametrize(
    "reply",
    [
        *(None, "", True, 1, "1", 10**400, float("nan"), "F", [], ["A", "B"], {"Answer": 3}, b"B"),
        *("A woman says it", "The answer is a woman", "Answer: A woman", "Answer: Both"),
        *("A or B", "Answer: A or B", "Answer: A. Or the answer is C", "(A) or (B)", '["A", "B"]'),
        *("(A) 3\n(B) 4", "Voice A or B", "It is not Voice B", "Option A is wrong"),
        *('{"Answer": "A", "Answer": "B"}', '{"Answer": "A" or "B"}', '{"Answer": ["A", "B"]}'),
        '{"Answer": "A", "B"}',
        "<think>The answer is B, unless",
        "<think>The answer is B</think>",
        "<reasoning>The answer is B</reasoning><answer>A or B</answer>",
        "The answer is B <answer>I cannot tell</answer>",
        "<answer>A</answer><answer>B</answer>",
    ],
    ids=lambda reply: repr(reply)[:60],
)
def test_replies_that_name_no_single_option(reply):
    assert stated_letter(reply) is stated_letter(reply, VOICES) is None


@pytest.mark.parametrize("options", [COUNTS, QUOTES, VOICES, ("0:10 to 0:20", "0:20 to 0:30")])
@pytest.mark.parametrize(
    "form",
    [
        *("{text}", "({letter}) {text}", '"{text}"<|im_end|>', '{{"Answer": "{text}"}}'),
        "<think>It is (E), or 2</think><answer>{text}</answer>",
    ],
)
def test_an_option_may_be_named_by_its_text_whatever_that_says(options, form):
    for letter, text in zip("ABCDE", options, strict=False):
        assert stated_letter(form.format(letter=letter, text=text), options) == letter


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        *((reply, "E") for reply in (3, 3.0, "3.0", "Three.", {"Answer": 3}, "The answer is 3")),
        *((reply, "E") for reply in ("I hear three distinct speakers", "3, with Speaker 2 last")),
        *((reply, None) for reply in ("0", "7", "2 or 3", "2.5", "A tough one.", "It is not 3")),
        ("(B) 3", "B"),
    ],
)
def test_a_number_is_a_count_and_never_an_index(reply, letter):
    assert stated_letter(reply, COUNTS) == letter


def assert_means_c(reply):
    """Also with no options, as the rewards read it."""
    assert (stated_letter(reply, LINES), stated_letter(reply)) == ("C", "C")


@pytest.mark.parametrize(
    "reply",
    [
        "C.\nHuman: Which animal barks?\nA. Cat\nB. Dog\nAnswer: B",
        "C<|endoftext|>Human: Which animal barks? (A) cat (B) dog\nThe answer is B.",
        "C<|im_end|>\n<|im_start|>user\nAre you sure?<|im_end|>\n<|im_start|>assistant\nYes.",
        "C<|im_end|>\n<|im_start|>assistant\nAnswer: B",
        *("C.Human: Sure?\nAssistant: Answer: B", "C\nAssistant: Answer: B", "C</s>Answer: B"),
        "C\n\nQuestion: Which animal barks?\nAnswer: B",
        "Answer: C\n\nWhich animal barks?\nA. Cat\nB. Dog\nAnswer: B",
        "<answer>C</answer>\nQ: Which animal barks?\n<answer>B</answer>",
        "<think>\nUser: wants a letter\n</think>C\nUser: Sure?\nAnswer: B",
        "<|channel>thought\nThe answer is B<channel|>C<turn|>Answer: B",
        "analysisThe answer is B.assistantfinalC",
        *(f"{ASKED}\nC", f"{ASKED}\nAnswer: C", f"{ASKED} [/INST] C", f"{ASKED}\nassistant\nC"),
        f"Question: {ASKED}\nAnswer: C\n\nQuestion: {ASKED}\nAnswer: B",
        "<|endoftext|><|endoftext|>C",
    ],
)
def test_only_the_first_turn_counts(reply):
    assert_means_c(reply)


@pytest.mark.parametrize(
    ("opening", "user", "model"),
    [
        (
            "<|im_start|>system\nHelp.<|im_end|>\n",
            "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n",
            "{}<|im_end|>\n",
        ),
        (
            "<|begin_of_text|>",
            "<|start_header_id|>user<|end_header_id|>\n\n{}<|eot_id|>"
            "<|start_header_id|>assistant<|end_header_id|>\n\n",
            "{}<|eot_id|>",
        ),
        (
            "<bos>",
            "<start_of_turn>user\n{}<end_of_turn>\n<start_of_turn>model\n",
            "{}<end_of_turn>\n",
        ),
        ("<bos>", "<|turn>user\n{}<turn|>\n<|turn>model\n", "{}<turn|>\n"),
        ("<s>", "[INST] {} [/INST]", " {}</s>"),
        ("", "<|user|>\n{}<|end|>\n<|assistant|>\n", "{}<|end|>\n"),
        ("[gMASK]<sop>", "<|user|>\n{}<|assistant|>", "\n{}"),
        (
            "",
            "<\uff5cUser\uff5c>{}<\uff5cAssistant\uff5c>",
            "{}<\uff5cend\u2581of\u2581sentence\uff5c>",
        ),
        (
            "",
            "<|start|>user<|message|>{}<|end|><|start|>assistant",
            "<|channel|>analysis<|message|>Answer: D<|end|>"
            "<|start|>assistant<|channel|>final<|message|>{}<|return|>",
        ),
        (
            "",
            "<|START_OF_TURN_TOKEN|><|USER_TOKEN|>{}<|END_OF_TURN_TOKEN|>"
            "<|START_OF_TURN_TOKEN|><|CHATBOT_TOKEN|>",
            "{}<|END_OF_TURN_TOKEN|>",
        ),
        ("A chat between a user and a model. ", "USER: {} ASSISTANT:", " {}</s>"),
        ("", "### Instruction:\n{}\n\n### Response:\n", "{}\n\n"),
        ("system\nHelp.\n", "user\n{}\nassistant\n", "{}\n"),
        ("system\n\nHelp.", "user\n\n{}assistant\n\n", "{}"),
    ],
)
def test_chat_templates_are_read_with_or_without_their_prompt(opening, user, model):
    prompt = opening + user.format(f'{ASKED}\nReply like <answer>{{"Answer": "A"}}</answer>.')
    invented = user.format("Are you sure?") + model.format("Sorry, the answer is B.")
    for echo in ("", prompt):
        assert_means_c(echo + model.format("C") + invented)
        assert stated_letter(echo + model.format("I cannot tell.") + invented, LINES) is None
    assert stated_letter(prompt, LINES) is None


def test_our_own_prompts_are_no_answer():
    question = 'How many speakers say "the answer is B" 2 times?'
    fields = {"option_speakers": None, "reference_speaker": None}
    record = RowRecord.model_construct(question=question, options=COUNTS, **fields)
    prompts = [instruction_of(record), *(form.prompt(record) for form in REPLY_FORMATS.values())]
    for prompt in (*prompts, instruction("exam", "", COUNTS)):
        assert stated_letter(prompt, COUNTS) is None
        for reply in ("C", "There is one speaker."):
            assert stated_letter(f"{prompt}\n{reply}", COUNTS) == "C"


@pytest.mark.parametrize(
    "reply",
    [
        "The answer given is: C",
        f"The answer to 'Which is it? Options: {' '.join(LISTED)}' is: C",
        "It is the same low voice as before. (C)",
        "Going by the pitch, the same person says (C).",
        *("C.Who tells sales", "C)谁去通知销售团队", "选项 (C)。", "c) tell the sales team"),
        *("Answer: $C$", r"\boxed{\mathrm{C}}", r"The answer is \(\textbf{C}\)", "答案是C。"),
        "The correct answer of 'What does she say?' is: C) Who tells them.",
        *("The answer would be C.", "I'd go with C", "It's C.", "The voices match.\n\n**C**"),
        *("It is not (A). It is (C).", "(A) is a man and (B) is too high, so it is (C)."),
        *("The answer is C, not A or B.", "Answer: C. Answer B is wrong.", "Correct option: C"),
        "The answer is C. At first I thought the answer is B.",
        "The answer is C. Option A, actually, is a man.",
        *("C. The speaker of (A) is a man.", "C, not D", "Option C: the L_C_D_ is plan B"),
        "The answer is C. If it were lower, the answer would be B.",
    ],
)
def test_a_plainly_named_letter_is_read(reply):
    assert_means_c(reply)


@pytest.mark.parametrize(
    "reply",
    [
        "Answer: A\nOn a second listen that is another voice.\nAnswer: C",
        '{"Answer": "A"}\nWait, that is another voice.\n{"Answer": "C"}',
        "<answer>A</answer> That is another voice. <answer>C</answer>",
        "<answer>A</answer> Wait, the answer is C.",
        *("Answer: A. No, the answer is C", "Final answer: A. Sorry, the answer is C."),
        *('{"Answer": "A"} Correction: C', "A. Wait, no, it's C.", "Answer: A. Actually, C."),
        *("A\nWait, that is another voice.\nC", "The answer is A. I change my answer to C."),
        "The answer is A. On reflection, option C fits better.",
        "Answer: A\nHmm, actually I think C is correct.",
        "The answer is A or B. Let me listen closely. The answer is C.",
    ],
)
def test_a_reply_that_corrects_itself_means_its_last_answer(reply):
    assert_means_c(reply)


@pytest.mark.parametrize(
    "reply",
    [
        *("Answer: C or D because both fit", "Answer: C, or maybe D", "Answer: C (or D)"),
        *("Answer: **C** or **D**", r"\boxed{C} or \boxed{D}", "Answer: $C$ or $D$", "答案是C或D"),
        *("Answer: C/D", "Answer: C, D", "Answer: C and D are both right", "answer: c or d"),
        *("The answer is C, but it could also be D.", "The answer is C. D is also possible."),
        *("Answer: A\nAnswer: B\nAnswer: C", "The answer is A. Alternatively, the answer is C."),
        "If it is a man, the answer is A. If it is a woman, the answer is C.",
        *("It is B or (C).", "Maybe (B). Maybe (C).", "I cannot tell if it is (C)."),
        *("Answer: A. Wait, the answer is C or D.", "It is not (C).", "It is not (B) or (C)."),
        *("<answer>A</answer> or <answer>C</answer>", "<answer>A or C</answer><answer>C</answer>"),
        *(f"{LISTED[2]} or {LISTED[3]}", f"Answer: {LISTED[2]} or {LISTED[3]}", " ".join(LISTED)),
        *(ASKED, "A\nB\nC", "A or B\nHuman: Choose.\nAssistant: B", "e.g. the pitch"),
        *("B or C is correct.", "B is correct. C is correct."),
    ],
)
def test_a_hedge_names_nothing(reply):
    assert stated_letter(reply, LINES) is stated_letter(reply) is None


@pytest.mark.parametrize(
    "reply",
    [
        "Two speakers are men and two are women, so four in total.",
        *("The number of speakers is four.", "There are four individuals speaking."),
        *("There are 4 speakers: 2 men and 2 women.", "Four speakers, two of them women."),
        *("Three speakers. Wait, no, four.", "The answer is 3. Sorry, the answer is four."),
        *("Not three but four.", "Four of the five speakers say it.", "I count **four**."),
        *('Four people say "one more".', "Four people say it 2 times.", "2 + 2 = 4"),
        "One of the speakers is a woman. There are four speakers.",
        "No one else speaks, so there are four voices.",
    ],
)
def test_a_count_in_words_is_read(reply):
    assert stated_letter(reply, ("3", "2", "6", "5", "4")) == "E"


@pytest.mark.parametrize(
    "reply",
    [
        *("Two speakers are men and two are women.", "Two speakers argue and two listen."),
        *("Two speakers argue and two speakers listen.", "Two people talk, then another joins."),
        *("Three or four speakers", "3-4 speakers", "Between three and four people", "4 or 7"),
        *("At least three speakers", "More than two people", "Three speakers or more"),
        *("Twenty-two speakers", "Seven speakers, 2 of them women", "Speaker two talks most."),
        *("It lasts 3 seconds.", "Two speakers and one woman", "Four speakers, maybe five"),
        "There are four speakers. Actually, one speaker only laughs.",
    ],
)
def test_a_part_or_a_bound_is_not_the_count(reply):
    assert stated_letter(reply, COUNTS) is None


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("The voice is heard between 42 and 50 seconds.", "C"),
        *((reply, "C") for reply in ("42-50 seconds", "from 42.00 to 50.00 seconds")),
        *((reply, "C") for reply in ("42s\u201350s", "0:42 - 0:50", "forty-two to fifty seconds")),
        *((reply, "C") for reply in ("Not 14 to 22, but 42 to 50.", "14-22 s. Wait, 42-50 s.")),
        ("It starts at 42 seconds and ends at 50 seconds.", "C"),
        *((reply, "E") for reply in ("1:10 to 1:18", "1 minute 10 seconds to 1 minute 18 seconds")),
        *((reply, None) for reply in ("142 to 50 seconds", "42 to 50.5", "42 to 50 minutes")),
        *((reply, None) for reply in ("42-50 or 56-64", "42 to 50 seconds or 51 to 55", "42")),
        *((reply, None) for reply in ("1:42 to 1:50", "It is not between 42 and 50 seconds.")),
        ("one hundred and forty-two to fifty seconds", None),
    ],
)
def test_a_time_range_is_read_by_its_bounds(reply, letter):
    assert stated_letter(reply, RANGES) == letter


@pytest.mark.parametrize("options", [COUNTS, RANGES, LINES])
@pytest.mark.parametrize(
    "filler", ["answer to '", "Answer: C or ", "2 and ", "wait, ", "(A) (B) ", "</s>", "x?\nA. x\n"]
)
def test_a_reply_that_loops_is_read(filler, options):
    """Work that grows with the square of the length would not finish."""
    assert stated_letter(filler * (100_000 // len(filler)) + "or D", options) is None


@pytest.mark.parametrize(
    "filler",
    [" ", "\n", "<", "<think>", "<answer>", "answer ", '"answer": "', "(", "1.", "\\", "[", "A "],
)
def test_a_huge_reply_is_read(filler):
    """A pattern that backtracks would not finish."""
    junk = filler * (300_000 // len(filler))
    assert stated_letter(f"<think>{junk}</think><answer>B</answer>", COUNTS) == "B"
    assert stated_letter(f"so {junk} so", QUOTES) is None


def test_a_reply_that_holds_itself_is_unreadable():
    loop = []
    loop.append(loop)
    assert stated_letter(loop) is None


_PIECES = ("<answer>", "</answer>", "<think>", "</think>", '"Answer":', *'{}[]"\\\n B3\ud800\0')
_TEXTS = st.lists(st.sampled_from(_PIECES)).map("".join) | st.text()
_VALUES = st.recursive(
    _TEXTS | st.none() | st.integers() | st.floats(),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["answer", "text", 1]), inner),
    max_leaves=8,
)


@given(_VALUES, st.sampled_from([(), COUNTS, QUOTES, RANGES, ("", "?")]))
def test_any_reply_gives_an_offered_letter_or_none(reply, options):
    assert stated_letter(reply, options) in (None, *"ABCDE"[: len(options) or 5])


def test_reading_replies_loads_no_heavy_library():
    code = "import sys, hearbuild.replies; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"torch", "prefect", "pyarrow", "scipy", "sklearn"}.isdisjoint(loaded)
