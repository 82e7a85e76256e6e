"""Running takes through the gates in order, and the reasons for which one can be rejected."""

from collections.abc import Sequence
from dataclasses import dataclass

from hearbuild.audio.io import Samples
from hearbuild.errors import InputError
from hearbuild.gates.gate import (
    FittedTake,
    Gate,
    GateContext,
    GateResult,
    Scores,
    ScoringGate,
    Thresholds,
)
from hearbuild.gates.speaker import SPEAKER_GATE, embedding_of
from hearbuild.gates.words import WORD_GATE, WordScreen
from hearbuild.models import Embedding
from hearbuild.plugins import Table, running

# The cheapest first, since a take goes no further than the gate that rejects it.
_AFTER_THE_SPEAKER_GATE: tuple[ScoringGate, ...] = (WordScreen(), WORD_GATE)
_SHIPPED = (SPEAKER_GATE, *_AFTER_THE_SPEAKER_GATE)
GATES = Table(Gate, _SHIPPED)

# A rejection's reason is a code, which takes.jsonl stores.
NOT_NEEDED = "not_needed"  # another take of its batch passed first
SOURCE_AUDIO = "source audio"  # the step that refuses a slot before any take is drawn

# The step that gives each reason.
_BESIDE_THE_GATES = {
    NOT_NEEDED: "spare take",
    "empty_slot": SOURCE_AUDIO,
    "edge_in_word": SOURCE_AUDIO,
    "other_words_in_slot": SOURCE_AUDIO,
    "engine_failed": "engine",
    "silent": "engine",
    "too_short": "fit",
    "too_long": "fit",
}
_LABELS = _BESIDE_THE_GATES | {reason: gate.label for gate in _SHIPPED for reason in gate.reasons}
_BY_PLUGIN = "plugin:"
_MEANINGS = {
    NOT_NEEDED: "A more similar take of the same swap had passed.",
    "empty_slot": "The recording is silent where the utterance should be.",
    "edge_in_word": "The utterance starts or ends inside a word.",
    "other_words_in_slot": "The recording says other words there than the transcript.",
    "engine_failed": "The engine crashed, hung or refused the line.",
    "silent": "The take has no sound.",
    "too_short": "Too short to be stretched to the utterance's length.",
    "too_long": "Too long to be squeezed to the utterance's length.",
    "low_similarity": "Not enough like the target voice.",
    "nearer_to_source": "More like the replaced speaker than the target.",
    "low_margin": "Too like another voice of the clip.",
    "no_held_out_speech": "The target has no other speech to compare it with.",
    "screened_out": "A quick first transcript had other words.",
    "no_words_expected": "The text has no word to check.",
    "word_errors": "The transcriber heard other words.",
    "sound_after_words": "Sound goes on after the last word.",
}


@dataclass(frozen=True)
class GateChain:
    """hearbuild's gates, and then the `plugins` on the takes that have passed."""

    context: GateContext
    plugins: Sequence[Gate] = ()

    def run(self, takes: Sequence[FittedTake]) -> list[GateResult]:
        """A result for each take, judged on its own merits."""
        return [result for [result] in self.choose([[take] for take in takes])]

    def choose(self, groups: Sequence[Sequence[FittedTake]]) -> list[list[GateResult]]:
        """Judges groups of rival takes, of which at most one a group passes. Gives every result.

        All meet the speaker gate. The costlier gates get its survivors, the most similar first,
        until one passes.
        """
        results = [SPEAKER_GATE.run(group, self.context) for group in groups]
        queues = {number: self._most_similar_last(own) for number, own in enumerate(results)}
        while turn := [(number, queue.pop()) for number, queue in queues.items() if queue]:
            takes = [
                groups[group][n]._replace(scores=results[group][n].scores) for group, n in turn
            ]
            for (group, n), result in zip(turn, self._later_gates(takes), strict=True):
                own = results[group]
                own[n] = result
                if not result.reason:
                    for spare in queues.pop(group):
                        own[spare] = own[spare]._replace(reason=NOT_NEEDED)
        return results

    def _most_similar_last(self, results: Sequence[GateResult]) -> list[int]:
        """The indexes of the takes that passed the speaker gate, with the most similar last."""
        gated = self.context.thresholds.gated
        passing = (n for n, result in enumerate(results) if result.reason is None)
        return sorted(passing, key=lambda n: (gated(results[n].scores) or 0, -n))

    def _later_gates(self, takes: Sequence[FittedTake]) -> list[GateResult]:
        """Runs the gates that follow the speaker gate.

        Each gets all the surviving takes at once, so that its model can batch them.
        """
        results = [GateResult(None, take.scores) for take in takes]

        def survivors() -> dict[int, FittedTake]:
            passing = ((n, result) for n, result in enumerate(results) if result.reason is None)
            return {n: takes[n]._replace(scores=result.scores) for n, result in passing}

        for gate in _AFTER_THE_SPEAKER_GATE:
            left = survivors()
            for n, result in zip(left, gate.run(list(left.values()), self.context), strict=True):
                results[n] = result
        for plugin in self.plugins:
            for n, take in survivors().items():
                results[n] = _check(plugin, take)
        return results

    def embed(self, samples: Samples, sources: Sequence[str] = ()) -> Embedding:
        """The audio's embedding by the speaker gate's model, through the cache.

        `sources` names the recordings and voices in the audio.
        """
        return embedding_of(samples, self.context.models.verifier, self.context.cache, sources)


def _check(gate: Gate, take: FittedTake) -> GateResult:
    """Runs a user's gate. It gets a copy and gives only a reason, so it can change nothing."""
    with running(gate):
        why = gate.check(FittedTake(take.samples.copy(), take.text, scores=take.scores))
    if why is None:
        return GateResult(None, take.scores)
    if not (isinstance(why, str) and why):
        raise InputError(
            f"The gate {gate.name} returned {why!r:.40}. Return None to pass a take, or the "
            "reason as text to reject it."
        )
    return GateResult(_BY_PLUGIN + gate.name, take.scores, why)


def plugin_gates(plugins: Sequence[str]) -> list[Gate]:
    """The user's own gates, from the plug-in files or modules that the settings name."""
    gates = [gate for gate in GATES.with_plugins(plugins).values() if gate not in _SHIPPED]
    if idle := [gate.name for gate in gates if type(gate).check is Gate.check]:
        raise InputError(f"The gate {idle[0]}: define its `check`.")
    return gates


def stored_rejection(
    scores: Scores, thresholds: Thresholds, is_control: bool = False
) -> str | None:
    """Why stored scores fail these thresholds, or None if they pass. It runs no model.

    `is_control` is for a take of a speaker in their own place, which has nobody to be unlike.
    """
    reasons = (gate.rejection(scores, thresholds, is_control) for gate in _SHIPPED)
    return next(filter(None, reasons), None)


def gate_of(reason: str) -> str:
    """The step that rejects a take for this reason, as the funnel names it."""
    return "plug-in gate" if reason.startswith(_BY_PLUGIN) else _LABELS.get(reason, "other")


def meaning_of(reason: str) -> str:
    """A rejection's code in plain words. Empty for a code that this version does not know."""
    return "Your own gate said no." if reason.startswith(_BY_PLUGIN) else _MEANINGS.get(reason, "")
