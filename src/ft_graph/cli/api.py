"""Serve the graph as an OpenAI-compatible endpoint, with a chat page to try it in."""

import os
from argparse import ArgumentParser, Namespace

from ft_graph.cli import options
from ft_graph.cli.problem_options import positive

KEY = "FT_GRAPH_SERVER_KEY"


def add_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("server")
    group.add_argument("--host", default="127.0.0.1", help="any other needs a key (%(default)s)")
    group.add_argument("--port", type=int, default=8000)
    group.add_argument("--api-key", metavar="KEY", help=f"what clients must send (${KEY})")
    group.add_argument("--max-turns", type=positive, default=256, metavar="N", help="under way at once (256)")
    group.add_argument("--log", metavar="FILE", help="append users' turns, for calibrate and train (none)")
    options.add_graph_arguments(parser)


def run(arguments: Namespace) -> None:
    from ft_graph.api import create_app
    from ft_graph.api.server import serve
    from ft_graph.errors import InputError
    from ft_graph.graph.builder import create_graph
    from ft_graph.models.loading import load_models

    key, policy = (arguments.api_key or os.environ.get(KEY, "")).strip(), options.policy_of(arguments)
    if not key and arguments.host not in ("127.0.0.1", "localhost", "::1"):
        raise InputError(
            f"Anyone who can reach {arguments.host} could use the model. Set {KEY} or --api-key."
        )
    model, fast = load_models(arguments.model, None, arguments.checkpoint, options.backend_options(arguments))
    limits = {"api_key": key, "max_turns": arguments.max_turns}
    app = create_app(model, fast_model=fast, policy=policy, log=arguments.log, **limits)
    # One short turn loads the model, so that a fault shows now and the first client does not wait.
    short = policy.replace(thinking_budget=1, answer_budget=1)
    create_graph(model, fast_model=fast, policy=short).invoke({"messages": ["Hello!"]})
    serve(app, host=arguments.host, port=arguments.port)
