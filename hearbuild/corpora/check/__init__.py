"""Checks a recording's transcript against its audio, since every answer is computed from it.

Start at `check_recording`. `times` finds an offset or a drift, `words` finds wrong, missing and
spoilt speech, and `voices` finds wrong speaker labels. They listen through `ears`, and give the
`findings` that keep a stretch out of clips. See docs/own-recordings.md.
"""

from dataclasses import replace

from hearbuild.corpora.check.ears import Ears, Levels, probes_in
from hearbuild.corpora.check.findings import (
    NO_SPEECH,
    SILENT_AUDIO,
    Check,
    Finding,
    bar_silent_speech,
    barred,
    joined,
    retimed,
)
from hearbuild.corpora.check.times import find_retiming, mistimed
from hearbuild.corpora.check.voices import known, mislabelled, tells_voices_apart, voices_in
from hearbuild.corpora.check.words import (
    FEWEST_PROBES,
    in_same_noise,
    misfits,
    spoilt,
    untranscribed,
)
from hearbuild.languages import ENGLISH, Language
from hearbuild.models import Transcriber, Verifier
from hearbuild.rights.lists import EXCLUDED_SPEAKER
from hearbuild.timeline import Recording, Span

CHECK_VERSION = 1  # raise it when a rule changes


def check_recording(
    recording: Recording, transcriber: Transcriber, verifier: Verifier, language: Language = ENGLISH
) -> Check:
    """Listens to a recording, and returns what is wrong with its transcript.

    Each step leaves out what the earlier ones have found, so that a fault gets one reason.
    """
    if not recording.utterances:
        return Check(words_checked=False, voices_checked=False)
    # An excluded speaker is heard too, or their voice under a second label would pass.
    barriers = tuple(each for each in recording.barriers if each.reason != EXCLUDED_SPEAKER)
    recording = replace(recording, barriers=barriers, excluded=frozenset())
    levels, ears = Levels.of(recording), Ears(recording.audio, transcriber, language)
    found: list[Finding] = []
    if retiming := find_retiming(recording, levels, ears):
        recording = retimed(recording, retiming)
        silent = (b for b in bar_silent_speech(recording, []).barriers if b.reason == SILENT_AUDIO)
        found += (Finding.at(Span(each.start, each.end), NO_SPEECH) for each in silent)
    found += mistimed(recording, levels)
    found += spoilt(barred(recording, found), levels)
    probes = probes_in(barred(recording, found), language)
    if misheard := list(misfits(recording, probes, levels, ears)):
        ears.check_hearing()
    found += misheard
    found += list(in_same_noise(recording, found, levels))
    found += untranscribed(barred(recording, found), levels, ears)
    voices = voices_in(barred(recording, found), verifier)
    if not tells_voices_apart(verifier, known(voices)):
        voices = {}
    found += mislabelled(recording, voices)
    has_speech_left = bool(probes_in(barred(recording, found), language)) or not found
    return Check(
        retiming=retiming,
        findings=joined(found),
        words_checked=len(probes) >= FEWEST_PROBES or not has_speech_left,
        voices_checked=len(known(voices)) > 1 or not has_speech_left,
    )
