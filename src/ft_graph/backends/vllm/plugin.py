"""The `vllm.general_plugins` entry point. It only names the model class, which is imported if chosen."""

ARCHITECTURE = "FTGraphForCausalLM"


def register() -> None:
    from vllm import ModelRegistry

    ModelRegistry.register_model(ARCHITECTURE, f"ft_graph.backends.vllm.model:{ARCHITECTURE}")
