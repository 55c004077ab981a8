"""The graph as one node of a larger graph, which has state and context of its own.

python examples/subgraph.py [MODEL]
"""

import sys
from dataclasses import dataclass

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.runtime import Runtime

from ft_graph import DEFAULT_MODEL, Policy, create_graph


class Homework(MessagesState):
    question: str
    pupils_answer: str
    mark: str


@dataclass
class Classroom:
    pupil: str


def pose(state: Homework) -> dict:
    return {"messages": [("user", state["question"])]}


def grade(state: Homework, runtime: Runtime[Classroom]) -> dict:
    solution = state["messages"][-1].response_metadata["ft_graph"]["answer"]
    verdict = "right" if state["pupils_answer"] == solution else f"wrong: it is {solution}"
    return {"mark": f"{runtime.context.pupil} is {verdict}."}


model = sys.argv[1] if len(sys.argv) > 1 else DEFAULT_MODEL

builder = StateGraph(Homework, Classroom)
builder.add_sequence([pose, ("reason", create_graph(model, policy=Policy(task="math", seed=0))), grade])
builder.add_edge(START, "pose")

question = "Mia has 12 pens. Mia loses 5, then finds 3. How many pens does Mia have now?"
result = builder.compile().invoke({"question": question, "pupils_answer": "9"}, context=Classroom("Sam"))
print(result["mark"])
