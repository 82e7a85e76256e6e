"""What can be told about an option without listening.

The planner balances these features and the audit plays them. They are worked out from a `Script`,
which holds no speakers and no times, so neither can leak in.
"""
