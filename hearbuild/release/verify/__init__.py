"""Checking a release from its files alone."""

from hearbuild.release.verify.release import Verification, verify_release

__all__ = ["Verification", "verify_release"]
