"""The stand-in for ctypes.CDLL."""

import ctypes
import math
import os
import sys
from types import TracebackType
from typing import Any, Iterable, Mapping, Optional, Union

from . import _native
from ._checkpoint import Checkpoint
from ._context import Context, Usage
from ._errors import Error, Held, check
from ._lifetime import Lifetime, may_give_address
from ._native import libberth
from ._streams import Stream, Streams


Path = Union[str, bytes, "os.PathLike[str]", "os.PathLike[bytes]"]

# Its name may come to mean another class, as a way to put a binding on berth.
PlainCDLL = ctypes.CDLL


def function_type(flags: int, restype: object, use_errno: bool) -> Any:
    """With the flag of Python's own API, ctypes keeps the GIL and looks for an exception."""
    if flags & ctypes.PyDLL._func_flags_ & ~PlainCDLL._func_flags_:
        raise ValueError("a berth.CDLL cannot keep the GIL as a PyDLL does")
    usual: Any = ctypes.CFUNCTYPE(ctypes.c_int, use_errno=use_errno)
    flags |= usual._flags_ | ctypes.PyDLL._func_flags_
    base = usual.__bases__[0]

    def set_attribute(function: Any, name: str, value: Any) -> None:
        base.__setattr__(function, name, value)
        if "_lifetime" in vars(function) and may_give_address(name, value):
            function._lifetime.keep_until_closed()

    return type(usual)("_FuncPtr", (base,),
                       {"_flags_": flags, "_restype_": restype, "__setattr__": set_attribute})


def _encode(path: Path) -> bytes:
    """C would end it at a NUL, and so take it for another."""
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise ValueError("embedded null byte")
    return encoded


def _bytes_in(limit: Union[int, str, None], name: str) -> int:
    size = ctypes.c_size_t()
    if isinstance(limit, str):
        check(libberth.berth_parse_size(_encode(limit), size))
        return size.value
    if limit is not None and not 0 < limit < 2 ** 63:
        raise ValueError(f"{name} is a number of bytes above 0, or a size such as '512M'")
    return limit or 0


def _variables_in(env: Mapping[Any, Any]) -> Any:
    if any(b"=" in _encode(name) for name in env):
        raise ValueError("illegal environment variable name")
    variables = [_encode(name) + b"=" + _encode(value) for name, value in env.items()]
    return (ctypes.c_char_p * (len(variables) + 1))(*variables)


def _usual_stack_size() -> int:
    """From 3.14 on, Python ends the process if a callback comes on a stack that is not its own."""
    return 8 << 20 if sys.version_info < (3, 14) else 0


class CDLL(ctypes.CDLL):
    """An instance of a library, with its own globals and its own copies of what it needs.

    Its functions are those of ctypes, and can also raise an Error. Where one has the name of a
    method here, write library["close"]. The library is unloaded by close(), at the end of a
    with block. One that has given out no address is also unloaded once nothing refers to it or to
    its functions.
    """

    def __new__(cls, name: Optional[Path] = "", *arguments: Any, **options: Any) -> Any:
        """None stands for the process itself, of which there can be no second instance."""
        if name is None:
            return PlainCDLL(None, *arguments, **{
                key: options[key] for key in ("mode", "handle", "use_errno") if key in options})
        return super().__new__(cls)

    def __init__(self, name: Path, mode: int = ctypes.DEFAULT_MODE, handle: None = None,
                 use_errno: bool = False, use_last_error: bool = False,
                 winmode: Optional[int] = None, *,
                 paths: Iterable[Path] = (), config: Optional[Path] = None,
                 contained: bool = False, memory_limit: Union[int, str, None] = None,
                 timeout: Optional[float] = None, interruptible: bool = True,
                 cwd: Optional[Path] = None, env: Optional[Mapping[Any, Any]] = None,
                 stdin: Stream = None, stdout: Stream = None, stderr: Stream = None,
                 stack_size: Union[int, str, None] = None) -> None:
        """Loads a shared object, a C or C++ source file, or a .NET library.

        paths: folders to search first, for it and for all that it needs.
        config: a berth.ini with further settings.
        contained: gives it what a process has, and outlives its crash.
        interruptible: whether Ctrl-C ends a contained call.

        Each of the others implies contained:
        memory_limit: in bytes, or as "512M".
        timeout: the seconds that each call may take.
        cwd, env, stdin, stdout, stderr: as for subprocess.Popen. With PIPE, the attribute of that
            name is a binary file. Reading it gives what has been written so far, and never waits.
        stack_size: of the stack on which its calls run.
        """
        if handle is not None:
            raise ValueError("a berth.CDLL loads its own instance, and cannot take a handle")
        folders = [paths] if isinstance(paths, (str, bytes, os.PathLike)) else paths
        contains = contained or any(each is not None for each in (
            memory_limit, timeout, cwd, env, stdin, stdout, stderr, stack_size))
        options = _native.ContextOptions(
            flags=_native.CONTEXT_HOSTS_LOCALE | contains * _native.CONTEXT_CONTAINED,
            name=os.path.basename(_encode(name)) or None,
            memory_limit=_bytes_in(memory_limit, "memory_limit"),
            folder=None if cwd is None else _encode(cwd),
            environment=None if env is None else _variables_in(env),
            stack_size=_bytes_in(stack_size, "stack_size") or contains * _usual_stack_size())
        self._latest: Optional[Checkpoint] = None
        self._name = os.fsdecode(name)
        self._FuncPtr = function_type(self._func_flags_, self._func_restype_, use_errno)
        flags = _native.FUNCTION_KEEP_HANDLERS | interruptible * _native.FUNCTION_INTERRUPTIBLE
        with Streams() as streams:
            for each in ("stdin", stdin), ("stdout", stdout), ("stderr", stderr):
                streams.add(*each)
            options.streams = (ctypes.c_int * 3)(*streams.numbers) if contains else None
            self._context = Context([_encode(folder) for folder in folders],
                                    None if config is None else _encode(config), options, flags)
        vars(self).update(streams.ends)
        self._load(mode, timeout)

    def _load(self, mode: int, timeout: Optional[float]) -> None:
        self._lifetime = Lifetime(self._context)
        try:
            self.timeout = timeout
            self._context.load(_encode(self._name),
                               _native.LOAD_GLOBAL if mode & os.RTLD_GLOBAL else 0)
        except BaseException:
            del self._lifetime
            raise

    def __repr__(self) -> str:
        state = " (closed)" if self.closed else " (contained)" * self._context.is_contained
        return f"<berth.CDLL {self._name!r}{state} at {id(self):#x}>"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name.endswith("__") or "_lifetime" not in vars(self):
            raise AttributeError(name)
        symbol = self[name]
        # A variable may lie elsewhere after a reset.
        if self._context.symbols.is_function(_encode(name)):
            return vars(self).setdefault(name, symbol)
        return symbol

    def __getitem__(self, name: str) -> Any:
        with self._context.lock:
            self._context.require_open()
            symbol: Any = self._FuncPtr(self._context.symbols.address_for(_encode(name)))
        symbol.__name__ = name
        symbol._lifetime = self._lifetime
        if (not self._context.symbols.is_function(_encode(name))
                or may_give_address("restype", symbol.restype)):
            self._lifetime.keep_until_closed()
        return symbol

    def __reduce__(self) -> str:
        raise TypeError("a berth.CDLL cannot be pickled or copied; open another")

    def __enter__(self) -> "CDLL":
        self._context.require_open()
        return self

    def __exit__(self, kind: Optional[type[BaseException]], error: Optional[BaseException],
                 traceback: Optional[TracebackType]) -> None:
        """After an exception, a contained library's calls on other threads are not waited for.
        Nor does Held take that exception's place: the library then goes once it is dropped."""
        try:
            self._context.end(1.0, terminates=error is not None and self._context.is_contained)
        except Held:
            if error is None:
                raise

    @property
    def _handle(self) -> int:  # type: ignore[override]
        """For in_dll, whose variable does not refer to the library."""
        self._lifetime.keep_until_closed()
        return self._context.dl_handle()

    @property
    def closed(self) -> bool:
        """Whether calls are refused for good. A library that was held may still be loaded."""
        return self._context.is_closed

    @property
    def timeout(self) -> Optional[float]:
        """The seconds after which a call raises TimedOut, or None. It can be set at any time."""
        return self._timeout

    @timeout.setter
    def timeout(self, seconds: Optional[float]) -> None:
        if seconds is not None and not self._context.is_contained:
            raise Error("only a contained library can have a timeout")
        if seconds is not None and not seconds > 0:
            raise ValueError("timeout is a number of seconds above 0, or None")
        with self._context.lock:
            self._context.symbols.set_timeout(math.ceil(min(seconds or 0, 2 ** 32) * 1e9))
        self._timeout = seconds

    def close(self, timeout: Optional[float] = 1.0) -> None:
        """Refuses further calls, and unloads the library.

        Raises Held if a call or a thread still uses it after that many seconds. It can be tried
        again, and closing a library that has gone does nothing.
        """
        self._context.end(timeout, terminates=False)

    def terminate(self, timeout: Optional[float] = 1.0) -> None:
        """close(), but it ends the library's threads and, if it is contained, its calls."""
        self._context.end(timeout, terminates=True)

    def reset(self) -> None:
        """Gives fresh globals, also after a crash. Functions stay valid; variables do not."""
        self._context.reset()

    def checkpoint(self) -> Checkpoint:
        """Saves the state of a contained library, with its threads, for restore()."""
        state = Checkpoint()
        self._context.perform(libberth.berth_context_save, state._pointer)
        self._latest = state
        return state

    def restore(self, state: Optional[Checkpoint] = None) -> None:
        """Goes to that state, or to the latest, also after a crash, an exit or a timeout."""
        chosen = state or self._latest
        self._context.require_open()
        if chosen is None:
            raise Error("cannot restore the context: it has no checkpoint")
        self._context.perform(libberth.berth_context_restore_to, chosen._pointer)

    def give_descriptor(self, descriptor: int) -> None:
        """Makes a descriptor a contained library's, which may then close it."""
        self._context.perform(libberth.berth_context_give_descriptor, descriptor)

    def take_descriptor(self, descriptor: int) -> None:
        """Makes one of a contained library's descriptors Python's, so that it outlives it."""
        self._context.perform(libberth.berth_context_take_descriptor, descriptor)

    def interrupt(self) -> None:
        """Stops a contained library: calls on other threads, and later ones, raise Closed."""
        self._context.perform(libberth.berth_context_interrupt)

    def usage(self) -> Usage:
        """The memory, descriptors and threads of a contained library."""
        return self._context.usage()


def free(pointer: Any) -> None:
    """Frees a block that a library has allocated, while that is open and has not been reset.

    A contained library has a heap of its own, whose blocks libc's free() cannot take.
    """
    libberth.berth_free(pointer)
