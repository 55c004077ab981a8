"""vLLM, with the plugin, against the embedded runtime."""
