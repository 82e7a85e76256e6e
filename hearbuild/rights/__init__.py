"""Whose voices a release holds: contamination checks and takedowns."""
