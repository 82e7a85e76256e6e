"""Questions as programs over a timeline."""

from hearbuild.questions.tasks import answer, is_consistent

__all__ = ["answer", "is_consistent"]
