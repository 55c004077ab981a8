"""The little that Thinking and NoThinking must know of each other while both still run.

LangGraph shows a node's writes only to the next step, so this lives beside the state. Losing it, as
a resumed run does, costs nothing but holding the answer back until the verdict.
"""

from dataclasses import dataclass
from weakref import WeakValueDictionary


@dataclass
class Meeting:
    nothing_to_compare: bool = False
    """NoThinking has ended in a way that no verdict can use against Thinking."""
    thinking_error: Exception | None = None


_meetings: WeakValueDictionary[str, Meeting] = WeakValueDictionary()


def meet(message_id: str) -> Meeting:
    return _meetings.setdefault(message_id, Meeting())
