"""The flags that several subcommands share: which model, where it runs, and the policy."""

import json
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import TYPE_CHECKING, Any

from ft_graph._support.defaults import DEFAULT_MODEL

if TYPE_CHECKING:
    from ft_graph.evaluation.strategies import Strategy
    from ft_graph.graph.compiled import ReasoningGraph
    from ft_graph.policy import Policy

SAMPLING_FLAGS = {"top_k": int, "min_p": float, "presence_penalty": float}
POLICY_FLAGS = (
    "task",
    "lanes",
    "thinking_budget",
    "answer_budget",
    "deadline",
    "seed",
    *SAMPLING_FLAGS,
)


def add_model_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("model")
    group.add_argument(
        "--model", default=DEFAULT_MODEL, help="a hub name, a folder or a PEFT adapter's folder (%(default)s)"
    )
    group.add_argument(
        "--backend",
        choices=["embedded", "vllm", "chat"],
        help="in this process (embedded), or any chat server",
    )
    group.add_argument("--quantization", choices=["int8"], help="of the embedded runtime's weights (none)")
    group.add_argument("--base-url", metavar="URL", help="a server to use instead, such as vLLM or Ollama")
    group.add_argument(
        "--option",
        type=_setting,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a setting of the backend",
    )


def add_checkpoint_argument(parser: ArgumentParser) -> None:
    parser.add_argument("--checkpoint", metavar="DIR", help="a codebook and router from `ft-graph train`")


def add_policy_arguments(parser: ArgumentParser, *, strategy: bool = True) -> None:
    group = parser.add_argument_group("policy")
    group.add_argument("--policy", metavar="FILE", help="a policy file; the flags below override it")
    if strategy:
        group.add_argument(
            "--strategy",
            metavar="NAME",
            help="auto, joint, drafts, fast or think, or a report's name for one, such as think:lanes=2",
        )
        group.add_argument(
            "--deadline", type=float, metavar="SECONDS", help="for a turn, which still answers"
        )
        group.add_argument("--lanes", type=int, metavar="N", help="Thinking samples to race")
    group.add_argument("--task", choices=["auto", "math", "choice", "code"])
    group.add_argument("--thinking-budget", type=int, metavar="TOKENS")
    group.add_argument("--answer-budget", type=int, metavar="TOKENS")
    group.add_argument("--seed", type=int)
    for name, kind in SAMPLING_FLAGS.items():
        group.add_argument(f"--{name.replace('_', '-')}", type=kind, metavar="N", help="(the model's own)")


def add_graph_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser)
    add_checkpoint_argument(parser)
    add_policy_arguments(parser)


def graph_of(arguments: Namespace) -> ReasoningGraph:
    from ft_graph.graph.builder import create_graph

    policy = policy_of(arguments)
    return create_graph(
        arguments.model, policy=policy, checkpoint=arguments.checkpoint, **backend_options(arguments)
    )


def backend_options(arguments: Namespace) -> dict[str, Any]:
    """Keyword arguments for `load_model` and `create_graph`."""
    where = {name: getattr(arguments, name) for name in ("backend", "base_url", "quantization")}
    return {name: value for name, value in where.items() if value} | dict(arguments.option)


def policy_of(arguments: Namespace) -> Policy:
    from ft_graph.policy import Policy

    given = {name: value for name in POLICY_FLAGS if (value := getattr(arguments, name, None)) is not None}
    policy = Policy.of(arguments.policy or None)
    if (name := getattr(arguments, "strategy", None)) is not None:
        policy = _strategy(name, arguments.checkpoint).policy(policy)
    return policy.replace(**given)


def _strategy(name: str, checkpoint: str | None) -> Strategy:
    from ft_graph.errors import InputError
    from ft_graph.evaluation.report.usage import RUNNABLE
    from ft_graph.evaluation.strategies import Strategy

    strategy = Strategy.parse(name)
    if strategy.kind not in RUNNABLE:
        raise InputError(f"{strategy.kind} is a baseline that only `ft-graph eval` can run.")
    if strategy.kind == "nothinking" and checkpoint:
        raise InputError("nothinking uses no checkpoint. Leave out --checkpoint, or give --strategy fast.")
    return strategy


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value
