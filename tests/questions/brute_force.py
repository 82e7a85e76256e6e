"""A slow answerer that shares no code with the tasks: it looks at every hundredth of a second.

It knows only the vocabulary of `meetings.py`, and times on that grid.
"""

FILLERS = {"um", "uh", "mm-hmm"}
ACKNOWLEDGEMENTS = {"yeah", "okay"}
NEAR_FORMS = {"remote": "remotes", "remotes": "remote"}


def ticks(start, end):
    return set(range(round(start * 100), round(end * 100)))


def tokens(turn):
    return [word.strip(".,?").lower() for word in turn.text.replace("[unintelligible]", "").split()]


def said(turn):
    return [word for word in tokens(turn) if word not in FILLERS]


def occurrences(needle, haystack):
    return sum(haystack[i : i + len(needle)] == needle for i in range(len(haystack)))


def is_backchannel(turn):
    return "[" not in turn.text and set(said(turn)) <= ACKNOWLEDGEMENTS


def is_quotable(turn, timeline):
    everything = [word for other in timeline for word in said(other)]
    return (
        4 <= len(said(turn)) <= 40
        and "[" not in turn.text
        and not is_backchannel(turn)
        and occurrences(said(turn), everything) == 1
    )


def brute_force(question, timeline):
    quoted = [*question.anchors, *(question.option_utterances or ())]
    if len(set(quoted)) < len(quoted) or not all(
        is_quotable(timeline[i], timeline) for i in quoted
    ):
        return None
    voices = {}
    for turn in timeline:
        voices.setdefault(turn.speaker, set()).update(ticks(turn.start, turn.end))
    if question.option_ranges:
        verdicts = _ranges(question, voices)
    elif question.option_speakers:
        verdicts = [s == timeline[question.anchors[0]].speaker for s in question.option_speakers]
    elif question.option_utterances:
        right = _utterances(question, timeline, voices)
        verdicts = [timeline[index] in right for index in question.option_utterances]
    else:
        count = _sayers(question, timeline) if question.phrase else _speakers(timeline, voices)
        verdicts = [int(option) == count for option in question.options]
    return verdicts.index(True) if verdicts.count(True) == 1 and None not in verdicts else None


def _ranges(question, voices):
    windows = [ticks(*span) for span in question.option_ranges]
    if len(set().union(*windows)) != 5 * len(windows[0]) or len({len(w) for w in windows}) > 1:
        return [None]
    verdicts = []
    for window in windows:
        heard = {speaker: len(own & window) for speaker, own in voices.items() if own & window}
        if question.task.name == "VCD_overlap":
            crowded = sum(sum(tick in own for own in voices.values()) > 1 for tick in window)
            yes, no = crowded >= 50, crowded == 0
        elif question.task.name == "VCD_change":
            yes, no = sum(length >= 100 for length in heard.values()) > 1, len(heard) == 1
        else:
            length = heard.get(question.reference_speaker, 0)
            yes, no = length >= 100, length == 0
            if question.task.name == "VL_notappear":
                yes, no = no, yes
        verdicts.append(yes if heard and (yes or no) else None)
    return verdicts


def _speakers(timeline, voices):
    for speaker in voices:
        others = set().union(*(own for name, own in voices.items() if name != speaker))
        if not any(
            turn.speaker == speaker
            and len(said(turn)) >= 3
            and len(ticks(turn.start, turn.end) - others) >= 30
            for turn in timeline
        ):
            return None
    return len(voices)


def _sayers(question, timeline):
    phrase = question.phrase.lower().split()
    holders = [turn for turn in timeline if occurrences(phrase, tokens(turn))]
    sayers = {turn.speaker for turn in holders}
    for speaker in {turn.speaker for turn in timeline} - sayers:
        own = [word for turn in timeline if turn.speaker == speaker for word in said(turn)]
        own = [NEAR_FORMS[word] if NEAR_FORMS.get(word) in phrase else word for word in own]
        if occurrences(phrase, own):
            return None
    return len(sayers) if len(holders) >= 3 else None


def _utterances(question, timeline, voices):
    """The turns that would be right, were they offered."""
    if question.task.name == "QR2":
        speaker = _at_rank(question.rank, voices)
    else:
        speaker = question.reference_speaker or timeline[question.anchors[0]].speaker
    own = [turn for turn in timeline if turn.speaker == speaker]
    if not question.task.name.startswith("TR"):
        return own
    remarks = [turn for turn in own if not is_backchannel(turn)]
    if question.task.name == "TR2":
        feature = timeline[question.anchors[1]]
        if voices[speaker] & ticks(feature.start, feature.end):
            return []
        if any(timeline[index].start < feature.end for index in question.option_utterances):
            return []
        remarks = [turn for turn in remarks if turn.start >= feature.end]
    found = remarks[-1:] if question.task.name == "TR1_last" else remarks[:1]
    return [
        turn
        for turn in found
        if sum(bool(ticks(*turn[1:3]) & ticks(*other[1:3])) for other in remarks) == 1
    ]


def _at_rank(rank, voices):
    for speaker, own in voices.items():
        others = [len(theirs) for name, theirs in voices.items() if name != speaker]
        is_clear = all(
            abs(len(own) - other) >= 200
            and 100 * abs(len(own) - other) >= 15 * max(len(own), other)
            for other in others
        )
        if is_clear and sum(other > len(own) for other in others) == rank - 1:
            return speaker
    return None
