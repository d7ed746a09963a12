"""Unloading a library once nothing in Python refers to it."""

import ctypes
import gc
import sys
import weakref
from typing import Any, Callable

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


def _has_address(kind: Any) -> bool:
    """Whether a value of that ctypes type is an address, or has one inside."""
    if not isinstance(kind, type):
        return False
    if issubclass(kind, (ctypes.Structure, ctypes.Union)):
        return any(_has_address(field[1]) for base in kind.__mro__
                   for field in vars(base).get("_fields_", ()))
    if issubclass(kind, ctypes.Array):
        return _has_address(kind._type_)
    function = ctypes.CFUNCTYPE(None).__bases__[0]
    return issubclass(kind, (ctypes._Pointer, function, ctypes.c_void_p, ctypes.c_char_p,
                             ctypes.c_wchar_p))


def may_give_address(attribute: str, value: Any) -> bool:
    """Whether a function with that restype, or those argtypes, can hand Python an address."""
    if attribute == "restype":  # ctypes copies the text of these two
        return value not in (ctypes.c_char_p, ctypes.c_wchar_p) and _has_address(value)
    return attribute == "argtypes" and any(
        isinstance(kind, type) and issubclass(kind, ctypes._Pointer)
        and _has_address(getattr(kind, "_type_", None)) for kind in value or ())


class Lifetime:
    """What the library and each of its functions refer to."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._self = weakref.ref(self)
        self._has_given_address = False

    def keep_until_closed(self) -> None:
        """An address can live on as a plain number, so nothing tells when its last use is over.
        The library then stays as it would under ctypes."""
        self._has_given_address = True

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        """Other destructors may still call the library: in Python's shutdown, after which libberth
        finishes it, and in a collection of cycles, which clears weak references first."""
        if is_finalizing() or (self._has_given_address and not self._context.is_closed):
            return
        self._context.drop()
        if self._self() is not None:
            Context.finish_dropped()
        else:
            _after_collection.request()
