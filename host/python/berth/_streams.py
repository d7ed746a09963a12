"""A contained library's standard streams, given as subprocess takes them."""

import contextlib
import fcntl
import io
import os
import select
import threading
from typing import IO, Any, BinaryIO, Union

Stream = Union[None, int, IO[Any]]

# As in subprocess, which takes longer to import than this whole package.
PIPE, STDOUT, DEVNULL = -1, -2, -3
_HOSTS = -1
_SET_PIPE_SIZE = 1031  # fcntl has its name only from Python 3.10 on
_PIPE_SIZE = 1 << 20


class _Capture(io.RawIOBase):
    """What has come through a pipe so far. A thread keeps the pipe empty, so that the library never
    waits, and a read takes what is there, so that Python never waits either."""

    def __init__(self, pipe: int) -> None:
        os.set_blocking(pipe, False)
        self._pipe = pipe
        self._lock = threading.Lock()
        self._bytes = bytearray()
        self._has_ended = False
        threading.Thread(target=self._keep_empty, name="berth capture", daemon=True).start()

    def _take_from_pipe(self) -> None:
        with contextlib.suppress(BlockingIOError):
            piece = b"" if self._has_ended else os.read(self._pipe, _PIPE_SIZE)
            self._has_ended = not piece
            if not self.closed:
                self._bytes += piece

    def _keep_empty(self) -> None:
        poll = select.poll()
        poll.register(self._pipe, select.POLLIN)
        while not self._has_ended:
            poll.poll()
            with self._lock:
                self._take_from_pipe()
        os.close(self._pipe)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with self._lock:
            if not self._bytes:
                self._take_from_pipe()
            size = min(len(buffer), len(self._bytes))
            buffer[:size] = self._bytes[:size]
            del self._bytes[:size]
        return size


class Streams(contextlib.ExitStack):
    """`numbers` are for berth_context_options, until the with block ends. `ends` has Python's end
    of each pipe, by the stream's name."""

    def __init__(self) -> None:
        super().__init__()
        self.numbers: list[int] = []
        self.ends: dict[str, BinaryIO] = {}

    def add(self, name: str, stream: Stream) -> None:
        """In the order stdin, stdout, stderr."""
        if stream is None:
            number = _HOSTS
        elif stream == PIPE:
            number = self._add_pipe(name)
        elif stream == DEVNULL:
            number = self._closing(os.open(os.devnull, os.O_RDWR))
        elif stream == STDOUT and name == "stderr":
            number = 1 if self.numbers[1] == _HOSTS else self.numbers[1]
        elif isinstance(stream, int):
            if stream < 0:
                raise ValueError(f"{name} cannot be {stream}")
            number = stream
        else:
            number = stream.fileno()
        self.numbers.append(number)

    def _closing(self, number: int) -> int:
        self.callback(os.close, number)
        return number

    def _add_pipe(self, name: str) -> int:
        reading, writing = os.pipe()
        if name != "stdin":
            self.ends[name] = io.BufferedReader(_Capture(reading))
            return self._closing(writing)
        with contextlib.suppress(OSError):  # the user's quota of pipe buffers may be used up
            fcntl.fcntl(writing, _SET_PIPE_SIZE, _PIPE_SIZE)
        self.ends[name] = open(writing, "wb", buffering=0)
        return self._closing(reading)
