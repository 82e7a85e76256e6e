"""What a gate is, what it is given, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

from hearbuild.audio.io import Samples
from hearbuild.cache import Cache
from hearbuild.languages import ENGLISH, Language
from hearbuild.models import Embedding
from hearbuild.models.registry import GateModels
from hearbuild.plugins import Extension
from hearbuild.settings import Settings


@dataclass(frozen=True)
class Thresholds:
    """The limits of the `gates.*` settings, as a manifest states them."""

    similarity: float
    similarity_to: Literal["reference", "held_out"]
    max_wer: float
    max_tail_seconds: float
    min_margin: float = 0.0

    @classmethod
    def of(cls, settings: Settings) -> "Thresholds":
        """The limits of a build. An unset similarity is the usual one for its verifier."""
        limits = settings.gates.model_dump(exclude={"similarity"})
        return cls(settings.similarity_threshold, **limits)

    def gated(self, scores: "Scores") -> float | None:
        """The similarity to the target that these limits apply to."""
        return scores.held_out_similarity if self.similarity_to == "held_out" else scores.similarity


@dataclass(frozen=True)
class Scores:
    """What the gates measured. None where one did not run, or had nothing to compare with."""

    similarity: float | None = None  # cosine, to the reference that the engine was given
    source_similarity: float | None = None  # to the speaker who is replaced
    held_out_similarity: float | None = None  # to the target's speech that the engine was not given
    wer: float | None = None  # word error rate
    heard_text: str | None = None
    tail_seconds: float | None = None  # of sound after the last word
    margin: float | None = None  # of the gated similarity, over that to the nearest other voice


class Voices(NamedTuple):
    """The embeddings that a take is compared with."""

    reference: Embedding
    replaced: Embedding | None  # None where a speaker replaces themselves
    held_out: Embedding | None = None  # the target's speech that the engine was not given
    rivals: tuple[Embedding, ...] = ()  # the clip's other voices, as they are heard there


class FittedTake(NamedTuple):
    """A take as it will be spliced in, before any other speaker is mixed back."""

    samples: Samples  # 16 kHz mono float32
    text: str  # what it should say
    voices: Voices | None = None  # None where they are not known, so only words can be checked
    sources: Sequence[str] = ()  # the recordings and voices in it, for the cache
    scores: Scores = Scores()  # from the gates that it has passed


class GateResult(NamedTuple):
    """A gate's answer for one take, with all the scores that it has so far."""

    reason: str | None  # None if the take passed
    scores: Scores
    detail: str | None = None


class GateContext(NamedTuple):
    """What hearbuild's own gates work with, besides the take."""

    models: GateModels
    thresholds: Thresholds
    cache: Cache
    language: Language = ENGLISH  # the one that the transcriber listens for


class Gate(Extension):
    """A user's own check of a take. Give a subclass a `name`, and write `check`."""

    kind: ClassVar[str] = "gate"

    def check(self, take: FittedTake) -> str | None:
        """Returns None to pass the take, or a few words on why it is rejected."""
        raise NotImplementedError


class ScoringGate(Gate):
    """One of hearbuild's own gates. It stores scores, from which `verify` can judge again."""

    label: str  # in the funnel
    reasons: tuple[str, ...]  # all that it can give

    def run(self, takes: Sequence[FittedTake], context: GateContext) -> list[GateResult]:
        """A result for each take. A gate whose model can batch them overrides this."""
        return [self.judge(take, context) for take in takes]

    def judge(self, take: FittedTake, context: GateContext) -> GateResult:
        """The result for one take, with this gate's scores added to its earlier ones."""
        raise NotImplementedError

    def rejection(self, scores: Scores, thresholds: Thresholds, is_control: bool) -> str | None:
        """Why these scores fail, or None. Test for what passes, so that a None or a NaN fails."""
        return None
