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
        limits = settings.gates.model_dump(exclude={"similarity"})
        return cls(settings.similarity_threshold, **limits)

    def gated(self, scores: "Scores") -> float | None:
        """The similarity to the target that these limits apply to."""
        return scores.held_out_similarity if self.similarity_to == "held_out" else scores.similarity


@dataclass(frozen=True)
class Scores:
    """None where a gate did not run, or had nothing to compare with."""

    similarity: float | None = None
    source_similarity: float | None = None
    held_out_similarity: float | None = None
    wer: float | None = None
    heard_text: str | None = None
    tail_seconds: float | None = None
    margin: float | None = None  # of the gated similarity, over that to the nearest other voice


class Voices(NamedTuple):
    """The embeddings that a take is compared with."""

    reference: Embedding
    replaced: Embedding | None  # None where a speaker replaces themselves
    held_out: Embedding | None = None
    rivals: tuple[Embedding, ...] = ()  # the clip's other voices, as they are heard there


class FittedTake(NamedTuple):
    """A take as it will be spliced in, before any other speaker is mixed back."""

    samples: Samples  # 16 kHz mono float32
    text: str  # what it should say
    voices: Voices | None = None  # None where they are not known, so only words can be checked
    sources: Sequence[str] = ()  # the recordings and voices in it, for the cache
    scores: Scores = Scores()  # from the gates that it has passed


class GateResult(NamedTuple):
    reason: str | None  # None if the take passed
    scores: Scores
    detail: str | None = None


class GateContext(NamedTuple):
    models: GateModels
    thresholds: Thresholds
    cache: Cache
    language: Language = ENGLISH  # the one that the transcriber listens for


class Gate(Extension):
    """A user's own check of a take. Give a subclass a `name`, and write `check`."""

    kind: ClassVar[str] = "gate"

    def check(self, take: FittedTake) -> str | None:
        """None to pass the take, or a few words on why it is rejected."""
        raise NotImplementedError


class ScoringGate(Gate):
    """One of hearbuild's own gates. It stores scores, from which `verify` can judge again."""

    label: str  # in the funnel
    reasons: tuple[str, ...]

    def run(self, takes: Sequence[FittedTake], context: GateContext) -> list[GateResult]:
        """A result for each take. A gate whose model can batch them overrides this."""
        return [self.judge(take, context) for take in takes]

    def judge(self, take: FittedTake, context: GateContext) -> GateResult:
        """With the take's earlier scores, and this gate's."""
        raise NotImplementedError

    def rejection(self, scores: Scores, thresholds: Thresholds, is_control: bool) -> str | None:
        """Why these scores fail. It must say what passes, so that a None or a NaN fails."""
        return None
