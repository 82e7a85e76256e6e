"""The table of tasks. Each shipped task is one file of this package, named for what it asks.

`same_voice.py` is the shortest with twins, and a good one to read first. A task of your own is a
plug-in, which `find_tasks` adds: see docs/extend.md.
"""

from collections.abc import Iterable, Sequence

from hearbuild.errors import InputError
from hearbuild.plugins import Table
from hearbuild.questions.question import (
    DETAILS,
    MAX_ANCHORS,
    OPTION_KINDS,
    TAXONOMIES,
    Task,
    name_of,
)
from hearbuild.questions.tasks.first_and_last import FirstOrLast
from hearbuild.questions.tasks.next_remark import NextRemark
from hearbuild.questions.tasks.overlapping_speech import OverlappingSpeech
from hearbuild.questions.tasks.phrase_count import PhraseCount
from hearbuild.questions.tasks.quote_to_voice import QuoteToVoice
from hearbuild.questions.tasks.same_voice import SameVoice
from hearbuild.questions.tasks.speaker_change import SpeakerChange
from hearbuild.questions.tasks.speaker_count import SpeakerCount
from hearbuild.questions.tasks.speaking_rank import SpeakingRank
from hearbuild.questions.tasks.voice_range import VoiceRange
from hearbuild.questions.tasks.voice_to_quote import VoiceToQuote

# A clip's rows come in this order.
TASKS = Table[Task](
    Task,
    [
        SpeakerCount(),
        VoiceRange("appear"),
        VoiceRange("notappear"),
        SpeakerChange(),
        OverlappingSpeech(),
        QuoteToVoice(),
        VoiceToQuote(),
        SameVoice(),
        PhraseCount(),
        SpeakingRank(),
        FirstOrLast("first"),
        FirstOrLast("last"),
        NextRemark(),
    ],
)


def find_tasks(plugins: Sequence[str]) -> dict[str, Task]:
    """The shipped tasks and those of these plug-ins, which are loaded and checked, by name."""
    tasks = TASKS.with_plugins(plugins)
    for task in tasks.values():
        if task.name not in TASKS.shipped and (fault := _fault(task, tasks.values())):
            raise InputError(f"The task {task}: {fault}.")
    return tasks


def tasks_named(name: str, tasks: Iterable[Task]) -> list[Task]:
    """The tasks with this name, subtaxonomy or taxonomy, in upper or lower case."""
    return [
        task
        for task in tasks
        if name.lower() in (task.name.lower(), task.subtaxonomy.lower(), task.taxonomy.lower())
    ]


def in_order(names: Iterable[str]) -> list[str]:
    """Each name once: shipped tasks in the table's order, then the others by the alphabet."""
    given = set(names)
    return [name for name in TASKS.shipped if name in given] + sorted(given - TASKS.shipped.keys())


def meanings(names: Iterable[str]) -> dict[str, str]:
    """What each of these tasks asks, in order. It loads no plug-in."""
    return {name: TASKS.shipped.get(name, Task).asks for name in in_order(names)}


def _fault(task: Task, tasks: Iterable[Task]) -> str | None:
    """What is wrong with a plug-in's task, if anything."""
    if not hasattr(task, "can_flip"):
        return "its __init__ must end with super().__init__()"
    allowed = {
        "taxonomy": TAXONOMIES,
        "options": OPTION_KINDS,
        "anchors": range(MAX_ANCHORS + 1),
        "detail": (None, *DETAILS),
        "overlap": ("measured", "overlap", "nonoverlap", None),
    }
    for field, values in allowed.items():
        if getattr(task, field) not in values:
            return f"`{field}` must be one of {', '.join(map(str, values))}"
    if not task.wordings or isinstance(task.wordings, str):
        return "`wordings` must be a list of one or more texts"
    if type(task).answer is Task.answer:
        return "define its `answer`"
    if not (task.can_flip or task.stands_alone):
        return "define `flips`, or else `propose` and a taxonomy other than Reasoning"
    # A record holds only these two columns, and must give the name with no plug-in loaded.
    if task.name != (name := name_of(task.subtaxonomy, task.task_name)):
        return f"its subtaxonomy and task_name make its name {name}. Use that, or leave them out"
    if any(other.name != task.name for other in tasks_named(task.name, tasks)):
        return "a group of tasks has that name. Rename it"
    return None
