"""Scoring a model's replies against a release."""

from hearbuild.evaluation.scoring.accuracy import Score, score_release

__all__ = ["Score", "score_release"]
