"""Judging a dataset and a model: the blind audit, and scores."""
