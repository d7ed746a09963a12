"""Unloading a library once nothing in Python refers to it."""

import gc
import sys
import weakref
from typing import Callable

from ._context import Context


class _AfterCollection:
    """It stays in gc.callbacks, since the next one there would miss its turn if this one left."""

    is_due = False

    def __call__(self, phase: str, _: dict[str, int]) -> None:
        if phase == "stop" and self.is_due:
            self.is_due = False
            Context.finish_dropped()

    def request(self) -> None:
        self.is_due = True
        if self not in gc.callbacks:
            gc.callbacks.append(self)


_after_collection = _AfterCollection()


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
        else:
            _after_collection.request()
