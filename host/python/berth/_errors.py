"""The exceptions. Each can be pickled, so that it comes back from a worker process."""

import os
import signal
import threading
from ctypes import c_int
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
    return _KINDS.get(status, otherwise)(os.fsdecode(libberth.berth_error()))


def check(status: int, otherwise: type[Error] = Error) -> None:
    if status != Status.OK:
        raise error_for(status, otherwise)


def _gets_keyboard_interrupts() -> bool:
    return (threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGINT) is signal.default_int_handler)


@kept_for_good
def raise_for_call() -> NoReturn:
    """libberth calls this as a call fails. ctypes then finds the exception set, and raises it."""
    code = c_int()
    error = error_for(libberth.berth_function_status(code))
    if isinstance(error, Exited):
        error.code = code.value
    elif isinstance(error, Crashed):
        error.signal = code.value - 128
    elif isinstance(error, Closed):
        error = Closed(f"the library is closed or stopped: {error}")
    elif isinstance(error, Interrupted) and _gets_keyboard_interrupts():
        raise KeyboardInterrupt  # the library's own handler, or a callback, has taken the signal
    raise error
