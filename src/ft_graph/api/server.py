"""Runs the app in this process."""

import gc
from typing import Any

import uvicorn
from fastapi import FastAPI

YOUNG_OBJECTS = 20_000  # between two collections; at Python's 2,000, a turn's objects are traced many times


def serve(app: FastAPI, **settings: Any) -> None:
    """What is loaded by now is hidden from the garbage collector, whose passes hold up every stream."""
    gc.freeze()
    gc.set_threshold(YOUNG_OBJECTS)
    uvicorn.run(app, **settings)
