"""The exceptions. Each can be pickled, so that it comes back from a worker process."""

import functools
import os

import signal
import threading
from ctypes import CFUNCTYPE, PYFUNCTYPE, c_int, c_ulong, py_object, pythonapi

from typing import NoReturn, Optional

from ._native import Status, kept_for_good, libberth


class Error(Exception):
    """Any failure that berth reports."""


class LoadError(Error, OSError):
    """The library, or something that it needs, is missing or cannot be loaded."""


class NoSymbol(Error, AttributeError):
    """The library has no such symbol."""


class Closed(Error):
    """The library is closed, or has been stopped by an interrupt or a timeout."""


class Held(Error):
    """Something still uses the library. `holders` has a line for each."""

    holders: tuple[str, ...] = ()


class Exited(Error):
    """The library has called exit(). `code` is its status, unless no call has seen that."""

    code: Optional[int] = None


class Crashed(Error):
    """A contained library has crashed. `signal` is the number, unless no call has seen that."""

    signal: Optional[int] = None

    @property
    def backtrace(self) -> str:
        """The native frames, one on each line, the innermost first."""
        return str(self).partition("\n")[2]


class TimedOut(Error, TimeoutError):
    """A call has taken longer than `timeout`, and the library is stopped."""


class Interrupted(Error):
    """Ctrl-C has ended a call where there is no KeyboardInterrupt, and the library is stopped."""


_KINDS: dict[int, type[Error]] = {
    Status.HELD: Held, Status.CLOSED: Closed, Status.EXITED: Exited, Status.CRASHED: Crashed,
    Status.TIMED_OUT: TimedOut, Status.INTERRUPTED: Interrupted}


def error_for(status: int, otherwise: type[Error] = Error) -> Error:
    """This thread's last failure."""
    text = os.fsdecode(libberth.berth_error())
    # The advice after a failed search names the C function.
    return _KINDS.get(status, otherwise)(text.replace("with berth_context_add_path", "with paths="))


def check(status: int, otherwise: type[Error] = Error) -> None:
    if status != Status.OK:
        raise error_for(status, otherwise)


def _gets_keyboard_interrupts() -> bool:
    return (threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGINT) is signal.default_int_handler)


class _Failures(threading.local):
    """The calls that have failed on this thread, whether or not anybody has caught the error."""

    count = 0


failures = _Failures()


def _error_of_call() -> BaseException:
    failures.count += 1
    code = c_int()
    error = error_for(libberth.berth_function_status(code))
    if isinstance(error, Exited):
        error.code = code.value
    elif isinstance(error, Crashed):
        error.signal = code.value - 128
    elif isinstance(error, Closed):
        return Closed(f"the library is closed or stopped: {error}")
    elif isinstance(error, Interrupted) and _gets_keyboard_interrupts():
        return KeyboardInterrupt()  # the library's own handler, or a callback, has taken the signal
    return error


@kept_for_good
def raise_for_call() -> NoReturn:
    """libberth calls this as a call fails. ctypes then finds the exception set, and raises it."""
    raise _error_of_call()


def _class_for_error() -> type:
    """An exception that is left pending can only be a class, so this one knows the details."""
    error = _error_of_call()

    def fill(self: BaseException) -> None:
        self.args = error.args
        vars(self).update(vars(error))

    kind = type(error)
    return type(kind.__name__, (kind,), {"__init__": fill, "__module__": kind.__module__,
                                         "__reduce__": lambda _: error.__reduce__()})


# A prototype of ctypes or cffi gives up the GIL and looks for no exception. So this callback leaves
# one pending, which Python raises as soon as the call has returned. Its last step must run no
# bytecode, or the exception would come there; hence the map.
_leave_pending = PYFUNCTYPE(c_int, c_ulong, py_object)(("PyThreadState_SetAsyncExc", pythonapi))
raise_after_call = kept_for_good(CFUNCTYPE(None)(functools.partial(
    next, map(_leave_pending, iter(threading.get_ident, None), iter(_class_for_error, None)))))
