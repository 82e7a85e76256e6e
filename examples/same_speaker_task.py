"""A task of your own: which two of these utterances are by one speaker?"""

from hearbuild.questions import Proposal, Task, only


class SameSpeaker(Task):
    name = "same_speaker"
    asks = "Which two utterances are by one speaker?"
    wordings = (
        "Which two of these utterances are by one speaker?",
        "In which of these pairs does one person say both?",
    )
    anchors = 1  # the utterance that all five pairs share

    def option_texts(self, question, timeline):
        pairs = [sorted([question.anchors[0], other]) for other in question.option_utterances]
        return [f'"{timeline[one].text}" and "{timeline[two].text}"' for one, two in pairs]

    def answer(self, question, timeline):
        speaker = timeline[question.anchors[0]].speaker
        return only([timeline[other].speaker == speaker for other in question.option_utterances])

    def flips(self, facts, swap, rng):
        before = facts.quotes_by(swap.from_speaker, besides=swap.utterance)
        after = facts.quotes_by(swap.to_speaker)
        wrong = facts.quotes_by_others(swap.from_speaker, swap.to_speaker)
        # Several proposals leave the planner room to find one with no shortcut.
        for _ in range(min(len(before) * len(after), 12)):
            right = (rng.choice(before), rng.choice(after))
            yield Proposal(right, wrong, anchors=(swap.utterance,))


TASK = SameSpeaker()
