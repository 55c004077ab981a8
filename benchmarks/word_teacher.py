"""A teacher for the word problems that fills in templates."""

import re
from itertools import accumulate

from langchain_core.language_models import SimpleChatModel

from benchmarks.word_problems import LOSSES

PROBLEM = re.compile(r"(\w+) has (\d+) (\w+)\. \1 (.*?)\. How many")


def after(total: int, event: str) -> int:
    if not (amount := re.search(r"\d+", event)):
        return total * 2
    return total - int(amount[0]) if event.replace(amount[0], "{}") in LOSSES else total + int(amount[0])


class WordTeacher(SimpleChatModel):
    """It works out all but the last step, and leaves that one to the student."""

    @property
    def _llm_type(self) -> str:
        return "word-problem-templates"

    def _call(self, messages, stop=None, run_manager=None, **options) -> str:
        name, start, things, story = PROBLEM.search(messages[0].text).groups()
        *earlier, last = story.split(", then ")
        *_, total = accumulate(earlier, after, initial=int(start))
        return f"{name} has {total} {things}. {name} {last}. How many {things} does {name} have now?"
