"""Saved states of a contained library."""

from ctypes import c_void_p
from typing import Callable

from ._native import libberth


class Checkpoint:
    """What CDLL.checkpoint() gives and CDLL.restore() takes. It lasts until nothing refers to it,
    or until the library is reset or closed."""

    def __init__(self) -> None:
        self._pointer = c_void_p()

    def __reduce__(self) -> str:
        raise TypeError("a berth.Checkpoint cannot be pickled or copied")

    def __del__(self, close: Callable[[c_void_p], None] = libberth.berth_checkpoint_close) -> None:
        close(self._pointer)
