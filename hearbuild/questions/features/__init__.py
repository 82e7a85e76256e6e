"""Shortcut features: what can be known of an option without listening.

The planner balances them and the audit's solvers use them. They are worked out from a `ClipText`,
which holds no speakers and no times, so neither can leak in.
"""
