"""Questions as programs over a timeline. The names here are all that a plug-in task needs.

Start at `question.py`, which says what a `Question` and a `Task` are, and has the `answer` that
every stage calls. `tasks/` has a file for each shipped task, and `options.py` what several share.

A task looks for questions in a clip's `facts.py`, which come from its words (`transcript.py`) and
its times (`activity.py`). `wordings.py` puts a question into words. `features.py` has what a solver
could know of an option without listening, which the planner balances and the audit tests.
"""

from hearbuild.questions.facts import ClipFacts, Revoicing
from hearbuild.questions.question import (
    LETTERS,
    Proposal,
    Question,
    Task,
    answer,
    is_consistent,
    only,
)

__all__ = [
    "LETTERS",
    "ClipFacts",
    "Proposal",
    "Question",
    "Revoicing",
    "Task",
    "answer",
    "is_consistent",
    "only",
]
