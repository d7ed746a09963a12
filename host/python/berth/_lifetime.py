"""Unloading a library once nothing in Python refers to it."""

import gc
import sys
import weakref
from typing import Callable

from ._context import Context


def _finish_after_collection(phase: str, _: dict[str, int]) -> None:
    if phase == "stop":
        gc.callbacks.remove(_finish_after_collection)
        Context.finish_dropped()


class Lifetime:
    """What the library and each of its functions refer to."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._self = weakref.ref(self)

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        """Other destructors may still call the library: in Python's shutdown, after which libberth
        finishes it, and in a collection of cycles, which clears weak references first."""
        if is_finalizing():
            return
        self._context.drop()
        if self._self() is not None:
            Context.finish_dropped()
        elif _finish_after_collection not in gc.callbacks:
            gc.callbacks.append(_finish_after_collection)
