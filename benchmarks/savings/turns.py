"""The turns that the default is measured on. `turns.txt` names each by its file and row.

A `+` makes it a later turn of a conversation: MT-Bench's own second turn, a word problem whose facts came a
turn earlier, or else a question that follows small talk.
"""

import json
import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from string import ascii_uppercase

HERE = Path(__file__).parent
KINDS = ("chat and writing", "tool calls", "word problems", "hard")
"""The default's test turns. The file has more word problems too, for LC-FT."""
SMALL_TALK = [("user", "Hi! Do you have a minute?"), ("assistant", "Of course. What do you need?")]
JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}


@dataclass
class Turn:
    id: str
    messages: list
    gold: object = None
    tools: list = field(default_factory=list)
    follows: Turn | None = None
    """The turn whose fast reply comes before `messages`."""


def read_turns(data: Path, limit: int | None = None) -> dict[str, list[Turn]]:
    kinds = (line.split("\t") for line in (HERE / "turns.txt").read_text().splitlines())
    return {kind: [read_turn(data, name) for name in names.split()[:limit]] for kind, names in kinds}


def read_turn(data: Path, name: str) -> Turn:
    source, number = name.rstrip("+").split(":")
    if source == "chat":
        return Turn(name, [("user", lines(HERE.parent / "chat.txt")[int(number)])])
    row, later = json.loads(lines(data / f"{source}.jsonl")[int(number)]), name.endswith("+")
    before, tools = SMALL_TALK if later else [], []
    match source:
        case "mt_bench":
            first = read_turn(data, name[:-1]) if later else None
            return Turn(name, [("user", row["turns"][later])], follows=first)
        case "bfcl_200":
            question, gold = row["problem"][-1]["content"], row["answer"]
            tools = [{"type": "function", "function": as_json_schema(each)} for each in row["function"]]
        case "gsm8k_test":
            question, gold = row["question"], row["answer"].rpartition("####")[2].strip()
            *facts, last = re.split(r"(?<=[.!])\s+", question)
            if later and facts:
                before, question = [("user", " ".join(facts)), ("assistant", "I see. Go on.")], last
        case "mmlu_pro_300":
            options = (f"({ascii_uppercase[place]}) {text}" for place, text in enumerate(row["options"]))
            question, gold = "\n".join([row["question"], *options]), row["answer"]
        case "bbh_200":
            question, gold = row["input"], row["target"].strip("()")
        case _:
            question, gold = row["problem"], row["answer"]
    return Turn(name, [*before, ("user", question)], gold, tools)


@cache
def lines(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").strip().split("\n")


def as_json_schema(value):
    if not isinstance(value, dict):
        return value
    return {
        key: JSON_TYPES.get(each, each) if key == "type" and isinstance(each, str) else as_json_schema(each)
        for key, each in value.items()
    }
