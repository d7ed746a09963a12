"""What this package uses of berth.h."""

import enum
import os
from ctypes import (CDLL, CFUNCTYPE, POINTER, Structure, c_char_p, c_int, c_size_t, c_uint,
                    c_uint32, c_uint64, c_void_p, py_object, pythonapi, sizeof)
from typing import Any, Callable, Generator, TypeVar

_Kept = TypeVar("_Kept")


class Status(enum.IntEnum):
    OK = 0
    HELD = 1
    INVALID = 2
    NOT_FOUND = 4
    CLOSED = 8
    EXITED = 10
    CRASHED = 14
    TIMED_OUT = 15
    INTERRUPTED = 16


NOTICE_EVENTS = 1 << 1
CONTEXT_CONTAINED = 1 << 0
CONTEXT_HOSTS_LOCALE = 1 << 1
LOAD_GLOBAL = 1 << 0
FUNCTION_KEEP_HANDLERS = 1 << 0
FUNCTION_INTERRUPTIBLE = 1 << 1
FUNCTION_TAKES_FFI_CALLS = 1 << 3
FUNCTION_NO_WIDE_VECTORS = 1 << 4
MODULE_SHARED = 1
HOLDER_HANDLE = 0


class Sized(Structure):
    """A struct that begins with its size."""

    _fields_: Any = [("size", c_size_t)]

    def __init__(self, **members: Any) -> None:
        super().__init__(sizeof(self), **members)


class Event(Sized):
    _fields_ = [("kind", c_int), ("exit_code", c_int), ("context_id", c_uint64),
                ("context_name", c_char_p), ("text", c_char_p)]


OnEvent = CFUNCTYPE(None, POINTER(Event), c_void_p)


class RuntimeOptions(Sized):
    _fields_ = [("flags", c_uint32), ("events", c_uint32), ("app_folder", c_char_p),
                ("config_file", c_char_p), ("paths", POINTER(c_char_p)),
                ("properties", POINTER(c_char_p)), ("entry", c_char_p), ("predecessor", c_void_p),
                ("on_event", OnEvent), ("user", c_void_p)]


class ContextOptions(Sized):
    _fields_ = [("flags", c_uint32), ("name", c_char_p), ("memory_limit", c_size_t),
                ("folder", c_char_p), ("environment", POINTER(c_char_p)),
                ("streams", POINTER(c_int)), ("stack_size", c_size_t)]


class FunctionOptions(Sized):
    _fields_ = [("flags", c_uint32), ("lock_holder", c_void_p), ("calling_thread", c_void_p),
                ("unlock", c_void_p), ("relock", c_void_p), ("on_failure", c_void_p),
                ("user", c_void_p), ("on_failure_without_lock", c_void_p)]


class Usage(Sized):
    _fields_ = [("memory", c_size_t), ("memory_peak", c_size_t), ("descriptors", c_size_t),
                ("threads", c_size_t)]


class ModuleInfo(Sized):
    _fields_ = [("name", c_char_p), ("path", c_char_p), ("sharing", c_int),
                ("dl_handle", c_void_p)]


class Holder(Sized):
    _fields_ = [("kind", c_int), ("depth", c_uint), ("thread", c_int), ("description", c_char_p)]


# These leave out the last parameter, which is the user's.
VisitModule = CFUNCTYPE(None, POINTER(ModuleInfo))
VisitHolder = CFUNCTYPE(None, POINTER(Holder))

# The result, and then the parameters.
_PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "berth_error": (c_char_p,),
    "berth_free": (None, c_void_p),
    "berth_version": (c_char_p,),
    "berth_parse_size": (c_int, c_char_p, POINTER(c_size_t)),
    "berth_runtime_open": (c_int, POINTER(RuntimeOptions), POINTER(c_void_p)),
    "berth_runtime_close": (None, c_void_p),
    "berth_context_open_with": (c_int, c_void_p, POINTER(ContextOptions), POINTER(c_void_p)),
    "berth_context_load_with": (c_int, c_void_p, c_char_p, c_uint32),
    "berth_context_reset": (c_int, c_void_p),
    "berth_context_unload": (c_int, c_void_p, c_int),
    "berth_context_terminate": (c_int, c_void_p, c_int),
    "berth_context_save": (c_int, c_void_p, POINTER(c_void_p)),
    "berth_context_restore_to": (c_int, c_void_p, c_void_p),
    "berth_checkpoint_close": (None, c_void_p),
    "berth_context_give_descriptor": (c_int, c_void_p, c_int),
    "berth_context_take_descriptor": (c_int, c_void_p, c_int),
    "berth_context_interrupt": (c_int, c_void_p),
    "berth_context_close": (None, c_void_p),
    "berth_context_state": (c_int, c_void_p),
    "berth_context_usage": (c_int, c_void_p, POINTER(Usage)),
    "berth_context_modules": (c_int, c_void_p, VisitModule, c_void_p),
    "berth_context_holders": (c_int, c_void_p, VisitHolder, c_void_p),
    "berth_context_symbol": (c_int, c_void_p, c_char_p, c_char_p, POINTER(c_uint64)),
    "berth_context_ffi": (c_int, c_void_p, c_void_p, POINTER(c_uint64)),
    "berth_handle_enter": (c_void_p, c_uint64),
    "berth_handle_leave": (None, c_uint64),
    "berth_handle_close": (None, c_uint64),
    "berth_handle_function": (c_int, c_uint64, POINTER(FunctionOptions), POINTER(c_void_p)),
    "berth_function_status": (c_int, POINTER(c_int)),
    "berth_function_set_handle": (None, c_void_p, c_uint64),
    "berth_function_set_timeout": (None, c_void_p, c_uint64),
    "berth_function_free": (None, c_void_p),
}


def kept_for_good(thing: _Kept) -> _Kept:
    """For what libberth may call, which it can still do while Python shuts down."""
    pythonapi["Py_IncRef"](py_object(thing))
    return thing


def _visitor(visit: Callable[[Any], None],
             errors: list[BaseException]) -> Generator[None, Any, None]:
    """A signal's handler can raise before a function's first line, and ctypes drops what leaves a
    callback. A generator is already inside its try block."""
    while True:
        try:
            while True:
                visit((yield)[0])
        except GeneratorExit:
            return
        except BaseException as error:
            errors.append(error)


def visit_each(function: Any, context: c_void_p, visit: Callable[[Any], None]) -> int:
    """Gives the status of one of berth's functions that call back with each item of a list."""
    errors: list[BaseException] = []
    visitor = _visitor(visit, errors)
    next(visitor)
    status: int = function(context, function.argtypes[1](visitor.send), None)
    visitor.close()
    if errors:
        raise errors.pop()
    return status


def _open_libberth() -> CDLL:
    """A wheel has the file itself there, and an installation a link to it."""
    library = CDLL(os.path.join(os.path.dirname(os.path.abspath(__file__)), "lib", "libberth.so.1"))
    for name, (result, *parameters) in _PROTOTYPES.items():
        function = getattr(library, name)
        function.restype = result
        function.argtypes = parameters
    return library


libberth = _open_libberth()
