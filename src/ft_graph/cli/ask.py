"""Answer one question, showing how the answer was reached."""

import json
import sys
from argparse import ArgumentParser, Namespace

from ft_graph.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("question", help="the question, or - to read it from standard input")
    parser.add_argument("--json", action="store_true", help="print the reply as one JSON object")
    options.add_graph_arguments(parser)


def run(arguments: Namespace) -> None:
    from ft_graph.cli.display import show_turn

    graph = options.graph_of(arguments)
    messages = [("user", sys.stdin.read() if arguments.question == "-" else arguments.question)]
    if not arguments.json:
        show_turn(graph, messages)
        return

    reply = graph.invoke({"messages": messages})["messages"][-1]
    document = {
        "text": reply.text,
        "reasoning": [block["reasoning"] for block in reply.content_blocks if block["type"] == "reasoning"],
        "model": reply.response_metadata["model_name"],
        "finish_reason": reply.response_metadata["finish_reason"],
        **reply.response_metadata["ft_graph"],
        "usage": reply.usage_metadata,
    }
    print(json.dumps(document, indent=2))
