"""Builds the graph from the table in `nodes.diagram`.

START -> gain_router -+-> fast_answer -------------------------------------------+-> respond -> END
                      +-> thinking ---+-> consistency_check -+-------------------+
                      +-> nothinking -+                      +-> second_thinking-+
"""

from collections.abc import Callable
from typing import Any

from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Checkpointer

from ft_graph._support.defaults import DEFAULT_MODEL
from ft_graph.graph.compiled import ReasoningGraph, as_edge, as_node
from ft_graph.graph.history import store_history_sparingly
from ft_graph.models.loading import AnyModel, Name, load_models
from ft_graph.nodes.diagram import DIAGRAM, FIRST, LAST
from ft_graph.nodes.log import Log
from ft_graph.nodes.state import State
from ft_graph.nodes.turn import Setup, Turn
from ft_graph.passes import Router
from ft_graph.policy import Policy


def create_graph(
    model: AnyModel = DEFAULT_MODEL,
    *,
    policy: Policy | Name | None = None,
    checkpoint: Name | None = None,
    fast_model: AnyModel | None = None,
    router: Router | None = None,
    compare: Callable[[str, str], bool] | None = None,
    checkpointer: Checkpointer = None,
    log: Name | None = None,
    **options: Any,
) -> ReasoningGraph:
    """Builds the reasoning graph. It takes `{"messages": [...]}` and adds one assistant message.

    Args:
        model: The model that thinks: a hub name, a folder, a PEFT adapter's folder, or from `load_model`.
            Or a LangChain chat model that thinks, with one that does not as `fast_model`.
        policy: The default policy, or a policy file. A call's `context` overrides any of its fields.
        checkpoint: A trained codebook and router. It names the model that it runs on.
        fast_model: The model for fast answers, if that is not `model` or the checkpoint's own.
        router: Your own judge of which turns need thinking, for `auto`.
        compare: Your own test of whether two extracted answers are the same.
        checkpointer: LangGraph's checkpointer, to keep conversations and resume runs.
        log: A file to append each turn to, for `calibrate` and `train`. It will hold your users' text.
        **options: Where named models run, as for `load_model`: `backend`, `base_url`, a backend's settings.
    """
    policy = Policy.of(policy)
    models = load_models(model, fast_model, checkpoint, options)
    setup = Setup(*models, policy, compare, router, Log.at(log) if log else None)

    graph = StateGraph(State, Policy, input_schema=MessagesState, output_schema=MessagesState)
    graph.add_edge(START, FIRST.__name__)
    for node, edges in DIAGRAM.items():
        name, onward = node.__name__, [each.__name__ for each in edges.to]
        graph.add_node(name, as_node(node, setup, Turn.begin if node is FIRST else Turn.resume))
        if edges.choose:
            graph.add_conditional_edges(name, as_edge(edges.choose), onward)
        else:
            for each in onward:
                graph.add_edge(name, each)
    graph.add_edge(LAST.__name__, END)

    store_history_sparingly(graph, checkpointer)
    return ReasoningGraph.of(graph.compile(checkpointer, name="ft_graph"))
