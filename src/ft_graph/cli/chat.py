"""Hold a conversation. Ctrl-C stops an answer; /clear starts over; Ctrl-D or /exit leaves."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ft_graph.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--system", metavar="TEXT", help="a system message")
    options.add_graph_arguments(parser)


def run(arguments: Namespace) -> None:
    from ft_graph.cli.display import show_turn
    from ft_graph.errors import InputError

    graph = options.graph_of(arguments)
    start: list[Any] = [("system", arguments.system)] if arguments.system else []
    history = start
    for line in lines():
        if line == "/clear":
            history = start
            continue
        try:
            history = show_turn(graph, [*history, ("user", line)])
        except InputError as error:  # the conversation so far is kept
            print(f"ft-graph: {error}", file=sys.stderr)
        except KeyboardInterrupt:
            print("Stopped.", file=sys.stderr)


def lines() -> Iterator[str]:
    with suppress(ImportError):
        import readline  # noqa: F401  (importing it gives `input` editing and history)
    with suppress(EOFError):
        while (line := input("> " if sys.stdin.isatty() else "").strip()) != "/exit":
            if line:
                yield line
