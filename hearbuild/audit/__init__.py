"""Solvers that hear nothing, and how often they are right all the same."""

from hearbuild.audit.auditing import audit
from hearbuild.audit.report import AuditReport

__all__ = ["AuditReport", "audit"]
