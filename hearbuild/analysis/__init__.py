"""Runs the models that some corpora need before they can be read, and keeps the results."""

from hearbuild.analysis.running import analyse, pending_jobs

__all__ = ["analyse", "pending_jobs"]
