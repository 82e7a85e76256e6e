"""Solvers that hear nothing, and how often they are right all the same."""

from hearbuild.evaluation.audit.auditing import audit
from hearbuild.evaluation.audit.report import AuditReport

__all__ = ["AuditReport", "audit"]
