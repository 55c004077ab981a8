"""The graph: its nodes and its edges."""

from collections.abc import Callable
from typing import Any

from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Checkpointer

from ft_graph import DEFAULT_MODEL
from ft_graph.loading import Name, load_models
from ft_graph.nodes.consistency_check import after_check, consistency_check
from ft_graph.nodes.fast_answer import fast_answer
from ft_graph.nodes.gain_router import after_router, gain_router
from ft_graph.nodes.nothinking import nothinking
from ft_graph.nodes.respond import respond
from ft_graph.nodes.second_thinking import second_thinking
from ft_graph.nodes.thinking import thinking
from ft_graph.nodes.turn import Setup, Turn
from ft_graph.passes import Model
from ft_graph.policy import Policy
from ft_graph.running import ReasoningGraph, as_edge, as_node
from ft_graph.state import State


def create_graph(
    model: Name | Model = DEFAULT_MODEL,
    *,
    policy: Policy | Name | None = None,
    checkpoint: Name | None = None,
    fast_model: Name | Model | None = None,
    compare: Callable[[str, str], bool] | None = None,
    checkpointer: Checkpointer = None,
    **options: Any,
) -> ReasoningGraph:
    """Builds the reasoning graph. It takes `{"messages": [...]}` and adds one assistant message.

    Args:
        model: The model that thinks: a hub name, a folder, a PEFT adapter's folder, or from `load_model`.
        policy: The default policy, or a policy file. A call's `context` overrides any of its fields.
        checkpoint: A trained codebook and router. It names the model that it runs on.
        fast_model: The model for fast answers, if that is not `model` or the checkpoint's own.
        compare: Your own test of whether two extracted answers are the same.
        checkpointer: LangGraph's checkpointer, to keep conversations and resume runs.
        **options: Where named models run, as for `load_model`: `backend`, `base_url`, a backend's settings.
    """
    policy = Policy.of(policy)
    setup = Setup(*load_models(model, fast_model, checkpoint, options), policy, compare)

    graph = StateGraph(State, Policy, input_schema=MessagesState, output_schema=MessagesState)
    graph.add_node("gain_router", as_node(gain_router, setup, Turn.begin))
    for node in (fast_answer, thinking, nothinking, consistency_check, second_thinking, respond):
        graph.add_node(node.__name__, as_node(node, setup, Turn.resume))

    graph.add_edge(START, "gain_router")
    graph.add_conditional_edges(
        "gain_router", as_edge(after_router), ["fast_answer", "thinking", "nothinking"]
    )
    graph.add_edge("fast_answer", "respond")
    graph.add_edge("thinking", "consistency_check")
    graph.add_edge("nothinking", "consistency_check")
    graph.add_conditional_edges("consistency_check", as_edge(after_check), ["second_thinking", "respond"])
    graph.add_edge("second_thinking", "respond")
    graph.add_edge("respond", END)
    return ReasoningGraph.of(graph.compile(checkpointer, name="ft_graph"))
