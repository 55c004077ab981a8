"""Models that can only be chatted with: behind a chat-completions server, or one of LangChain's."""
