"""Questions as programs over a timeline. These names are all that a plug-in task needs."""

from hearbuild.questions.facts import ClipFacts, Revoicing
from hearbuild.questions.question import (
    LETTERS,
    Proposal,
    Question,
    Task,
    answer,
    is_consistent,
    only,
)

__all__ = [
    "LETTERS",
    "ClipFacts",
    "Proposal",
    "Question",
    "Revoicing",
    "Task",
    "answer",
    "is_consistent",
    "only",
]
