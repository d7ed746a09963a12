"""The symbols that Python has taken from a context."""

import _ctypes
import contextlib
import ctypes
import sys
from ctypes import c_uint64, c_void_p
from typing import NamedTuple, Optional

from . import _native
from ._errors import Error, NoSymbol, check, error_for, raise_after_call, raise_for_call
from ._native import Status, libberth


class Module(NamedTuple):
    name: bytes
    is_shared: bool
    dl_handle: Optional[int]


def modules_of(context: c_void_p) -> list[Module]:
    """In the order of loading, which begins with the library itself."""
    modules: list[Module] = []

    def add(module: _native.ModuleInfo) -> None:
        modules.append(Module(module.name, module.sharing == _native.MODULE_SHARED,
                              module.dl_handle))

    check(_native.visit_each(libberth.berth_context_modules, context, add))
    return modules


def _address_of(python_function: str) -> Optional[int]:
    return ctypes.cast(ctypes.pythonapi[python_function], c_void_p).value


def _address_in(handle: int) -> int:
    """No Python runs between the two calls, so Ctrl-C cannot leave the handle entered."""
    (address, _), = zip(map(libberth.berth_handle_enter, [handle]),
                        map(libberth.berth_handle_leave, [handle]))
    return int(address or 0)


def _function_options() -> _native.FunctionOptions:
    """libberth gives up the GIL and raises the exception, so a good call runs no Python."""
    # PyGILState_Check would say yes to any thread once there are subinterpreters, and at exit.
    holder = ("PyThreadState_GetUnchecked" if sys.version_info >= (3, 13)
              else "_PyThreadState_UncheckedGet")
    caller = holder if sys.version_info >= (3, 12) else "PyGILState_GetThisThreadState"
    return _native.FunctionOptions(
        flags=_native.FUNCTION_NO_WIDE_VECTORS,  # ctypes has no such types
        lock_holder=_address_of(holder), calling_thread=_address_of(caller),
        unlock=_address_of("PyEval_SaveThread"), relock=_address_of("PyEval_RestoreThread"),
        on_failure=_address_of("PyObject_CallNoArgs"), user=id(raise_for_call),
        on_failure_without_lock=ctypes.cast(raise_after_call, c_void_p))


# No symbol has this name. It stands for the calls that ctypes makes to the library's own addresses.
_ANY_ADDRESS = b"\0"


class Symbols:
    """Each function has one guarded pointer, which lasts through resets, and a handle."""

    def __init__(self, context: c_void_p) -> None:
        self._context = context
        self._options = _function_options()
        self._pointers: dict[bytes, int] = {}
        # Each is here before it is opened and until it is closed, so that Ctrl-C loses none.
        self._handles: list[c_uint64] = []
        self._nanoseconds = 0

    def set_flags(self, flags: int) -> None:
        """For the pointers that are made from now on."""
        self._options.flags |= flags

    def _handle_for(self, name: bytes) -> int:
        """As dlsym would, this also looks in the libraries that are shared, such as libc."""
        handle = c_uint64()
        self._handles.append(handle)
        if name == _ANY_ADDRESS:
            check(libberth.berth_context_ffi(self._context, getattr(_ctypes, "_cast_addr"), handle))
            return handle.value
        status = libberth.berth_context_symbol(self._context, None, name, handle)
        if status == Status.NOT_FOUND:
            missing = error_for(status, NoSymbol)
            if not any(module.is_shared and libberth.berth_context_symbol(
                    self._context, module.name, name, handle) == Status.OK
                    for module in modules_of(self._context)):
                self._handles.remove(handle)
                raise missing
        else:
            check(status)
        return handle.value

    def address_for(self, name: bytes) -> int:
        """A function's guarded pointer, or a variable's own address."""
        if name in self._pointers:
            return self._pointers[name]
        handle = self._handle_for(name)
        pointer = c_void_p()
        status = libberth.berth_handle_function(handle, self._options, pointer)
        if status == Status.INVALID:
            address = _address_in(handle)
            self._close_last()
            return address
        check(status)
        libberth.berth_function_set_timeout(pointer, self._nanoseconds)
        return self._pointers.setdefault(name, pointer.value or 0)

    def guard_any_address(self) -> None:
        """For functions that ctypes has come by in other ways, such as a returned pointer. That
        cannot be done in a Python that has libffi built in."""
        with contextlib.suppress(Error):
            self._options.flags |= _native.FUNCTION_TAKES_FFI_CALLS
            self.address_for(_ANY_ADDRESS)
        self._options.flags &= ~_native.FUNCTION_TAKES_FFI_CALLS

    def defines(self, name: bytes) -> bool:
        """Whether the library or a private dependency has that symbol."""
        handle = c_uint64()
        status: int = libberth.berth_context_symbol(self._context, None, name, handle)
        libberth.berth_handle_close(handle)
        return status == Status.OK

    def is_function(self, name: bytes) -> bool:
        return name in self._pointers

    def set_timeout(self, nanoseconds: int) -> None:
        self._nanoseconds = nanoseconds
        for pointer in self._pointers.values():
            libberth.berth_function_set_timeout(pointer, nanoseconds)

    def let_go(self) -> None:
        """Calls are refused from now on."""
        while self._handles:
            self._close_last()

    def _close_last(self) -> None:
        libberth.berth_handle_close(self._handles[-1])
        self._handles.pop()

    def take_again(self) -> None:
        """A function that is no longer there, as in a plugin that a reset drops, stays refused."""
        for name, pointer in self._pointers.items():
            try:
                libberth.berth_function_set_handle(pointer, self._handle_for(name))
            except Error:
                pass

    def free(self) -> None:
        while self._pointers:
            libberth.berth_function_free(self._pointers.popitem()[1])
