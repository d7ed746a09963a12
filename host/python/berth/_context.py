"""A context, from its opening to its unload."""

import contextlib
import ctypes
import math
import os
import sys

import threading
import time
import warnings
import weakref
from ctypes import c_char_p, c_void_p
from typing import Callable, NamedTuple, Optional, Sequence

from . import _native
from ._errors import Closed, Held, LoadError, check, error_for
from ._native import Status, libberth
from ._symbols import Symbols, modules_of


class Usage(NamedTuple):
    """What a contained library has. Memory is in bytes."""

    memory: int
    memory_peak: int
    descriptors: int
    threads: int


class _Notices(threading.local):
    """What berth has to say during this thread's load. A callback could not raise a warning."""

    texts: Optional[list[str]] = None


_notices = _Notices()


def _keep_notice(event: "ctypes._Pointer[_native.Event]", _: None) -> None:
    if _notices.texts is not None:
        _notices.texts.append(os.fsdecode(event[0].text))


_on_event = _native.kept_for_good(_native.OnEvent(_keep_notice))


_LONGEST_WAIT = 0.1  # in seconds; Python runs no signal's handler while libberth waits


def _wait_for_results() -> None:
    """A call leaves its handle just before ctypes reads the result, which may lie in the library.
    The GIL keeps other threads out of that gap. Without one, this function waits until each thread
    is between two bytecodes."""
    if not getattr(sys, "_is_gil_enabled", lambda: True)():
        sys._current_frames()


class Context:
    """It has a runtime of its own, so that berth keeps nothing once the last has gone."""

    _dropped: list["Context"] = []
    _all: "weakref.WeakSet[Context]" = weakref.WeakSet()

    def __init__(self, paths: Sequence[bytes], config: Optional[bytes],
                 options: _native.ContextOptions, function_flags: int) -> None:
        self._runtime = c_void_p()
        self._reference = c_void_p()
        self.lock = threading.RLock()
        self.is_closed = False
        self._is_native = True
        self.symbols = Symbols(self._reference)
        self._all.add(self)
        self.finish_dropped()
        check(libberth.berth_runtime_open(_native.RuntimeOptions(
            events=_native.NOTICE_EVENTS, on_event=_on_event, config_file=config,
            paths=(c_char_p * (len(paths) + 1))(*paths)), self._runtime))
        try:
            check(libberth.berth_context_open_with(self._runtime, options, self._reference))
        except BaseException:
            libberth.berth_runtime_close(self._runtime)
            raise
        self.is_contained = libberth.berth_context_usage(self._reference, _native.Usage()) == 0
        if self.is_contained:  # elsewhere they would only cost time
            self.symbols.set_flags(function_flags)

    def load(self, name: bytes, flags: int) -> None:
        outer, notices = _notices.texts, list[str]()
        _notices.texts = notices
        try:
            check(libberth.berth_context_load_with(self._reference, name, flags), LoadError)
        finally:
            _notices.texts = outer
        self._is_native = all(module.dl_handle for module in modules_of(self._reference))
        if self.is_contained:
            self.symbols.guard_any_address()
        for text in notices:
            warnings.warn(text, RuntimeWarning, stacklevel=4)

    def require_open(self) -> None:
        if self.is_closed:
            raise Closed("the library is closed")

    def dl_handle(self) -> int:
        self.require_open()
        handle = modules_of(self._reference)[0].dl_handle
        if not handle:
            raise ValueError("a library that is not native exports no variables")
        return handle

    def _holders(self) -> list[tuple[int, str]]:
        holders: list[tuple[int, str]] = []

        def add(holder: _native.Holder) -> None:
            holders.append((holder.kind, "  " * holder.depth + os.fsdecode(holder.description)))

        _native.visit_each(libberth.berth_context_holders, self._reference, add)
        return holders

    def _check(self, status: int) -> None:
        if status == Status.OK:
            return
        error = error_for(status)
        if isinstance(error, Held):
            error.holders = tuple(text for _, text in self._holders())
        raise error

    def _has_calls(self) -> bool:
        return any(kind == _native.HOLDER_HANDLE for kind, _ in self._holders())

    def _wait_for_calls(self, end: float) -> None:
        while self._has_calls() and time.monotonic() < end:
            time.sleep(0.001)
        _wait_for_results()

    def _unload(self, how: Callable[[c_void_p, int], int], end: float) -> int:
        """libberth answers Held before the time is up only where waiting cannot help."""
        while True:
            start = time.monotonic()
            wait = min(max(end - start, 0), _LONGEST_WAIT)
            status = how(self._reference, math.ceil(wait * 1000))
            if status != Status.HELD or wait < _LONGEST_WAIT or time.monotonic() - start < wait / 2:
                return status

    def end(self, seconds: Optional[float], terminates: bool) -> None:
        with self.lock:
            self.is_closed = True
            self.symbols.let_go()
        if terminates and self.is_contained and self._has_calls():
            libberth.berth_context_interrupt(self._reference)
        end = math.inf if seconds is None else time.monotonic() + seconds
        self._wait_for_calls(end)
        how = libberth.berth_context_terminate if terminates else libberth.berth_context_unload
        self._check(self._unload(how, end))
        self._close_runtime()

    def _close_runtime(self) -> None:
        with self.lock:
            runtime, self._runtime = self._runtime, c_void_p()
        libberth.berth_runtime_close(runtime)

    def reset(self) -> None:
        with self.lock:
            self.require_open()
            self.symbols.let_go()
            try:
                if self._has_calls():
                    self._raise_in_use()
                _wait_for_results()
                self._check(libberth.berth_context_reset(self._reference))
            finally:
                self.is_closed = libberth.berth_context_state(self._reference) != 0
                self.symbols.take_again()

    def _raise_in_use(self) -> None:
        holders = tuple(text for _, text in self._holders())
        error = Held("\n  ".join(("a call is in progress:",) + holders))
        error.holders = holders
        raise error

    def perform(self, function: Callable[..., int], *arguments: object) -> None:
        self.require_open()
        self._check(function(self._reference, *arguments))

    def usage(self) -> Usage:
        usage = _native.Usage()
        self.perform(libberth.berth_context_usage, usage)
        return Usage(usage.memory, usage.memory_peak, usage.descriptors, usage.threads)

    @classmethod
    def mend_in_child(cls) -> None:
        """A fork leaves the other threads behind: one that has the lock, and those of a runtime
        such as .NET's, whose code would crash here."""
        for context in cls._all:
            context.lock = threading.RLock()
            if not context._is_native:
                context.is_closed = True
                context.symbols.let_go()

    def drop(self) -> None:
        """Nothing in Python refers to the library any more."""
        self._dropped.append(self)

    @classmethod
    def finish_dropped(cls) -> None:
        """One that is held stays for the next time."""
        for _ in range(len(cls._dropped)):
            with contextlib.suppress(IndexError):  # another thread has been quicker
                cls._dropped.pop(0)._try_to_finish()

    def _try_to_finish(self) -> None:
        try:
            self.end(0, terminates=False)
        except Held:
            self._dropped.append(self)
            return
        self.symbols.free()
        libberth.berth_context_close(self._reference)
        self._reference.value = None


os.register_at_fork(after_in_child=Context.mend_in_child)
