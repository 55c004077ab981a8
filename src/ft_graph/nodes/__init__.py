"""The graph's nodes, one a file. Each is one coroutine, which serves sync and async callers alike."""
