"""A pool of contained instances, each with a thread of its own."""

import atexit
import contextlib
import math
import os
import queue
import threading
import time
import weakref
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from typing import Any, Callable, Optional, Sequence, Union

from ._checkpoint import Checkpoint
from ._errors import Error, TimedOut, failures
from ._library import CDLL, Path

_Job = tuple["Future[Any]", Callable[..., Any], tuple[Any, ...], dict[str, Any]]


class _Worker(threading.Thread):
    """It ends when it takes None from the queue, and puts that back for the next worker."""

    def __init__(self, jobs: "queue.SimpleQueue[Optional[_Job]]", open_instance: Callable[[], CDLL],
                 fresh: bool, timeout: float) -> None:
        super().__init__(name="berth worker", daemon=True)
        self.started: Future[None] = Future()
        self.deadline = math.inf
        self._jobs = jobs
        self._open_instance = open_instance
        self._fresh = fresh
        self._timeout = timeout
        self._library: Optional[CDLL] = None
        self._start: Optional[Checkpoint] = None
        self._lock = threading.Lock()  # so that a stop cannot hit the next job
        self._running: Optional[Future[Any]] = None
        self._verdict: Optional[BaseException] = None

    def _open(self) -> None:
        """An instance that cannot be saved is opened anew whenever it must go back."""
        self._library = self._open_instance()
        with contextlib.suppress(Error):
            self._start = self._library.checkpoint()

    def _close(self) -> None:
        library, self._library, self._start = self._library, None, None
        if library is not None:
            with contextlib.suppress(Error):  # one that is held goes once it is dropped
                library.terminate()

    def _go_back(self) -> None:
        if self._library is not None and self._start is not None:
            with contextlib.suppress(Error):
                self._library.restore(self._start)
                return
        self._close()

    def stop_job(self, verdict: BaseException, future: "Optional[Future[Any]]" = None,
                 now: float = math.inf) -> None:
        """Ends the job with that exception, if it is that future's and its time is up."""
        with self._lock:
            if self._running and future in (None, self._running) and self.deadline <= now:
                self._verdict, self.deadline = verdict, math.inf
                with contextlib.suppress(Error):  # the job may have closed it
                    if self._library is not None:
                        self._library.interrupt()

    def _perform(self, future: "Future[Any]", function: Callable[..., Any],
                 arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        result = error = None
        failed_before = failures.count
        self.deadline = time.monotonic() + self._timeout
        self._running = future
        try:
            result = function(self._library, *arguments, **keywords)
        except BaseException as raised:
            error = raised
        with self._lock:
            verdict, self._verdict, self._running = self._verdict, None, None
            self.deadline = math.inf
        # Before the future is done, so that its user finds all of the job's output flushed.
        if self._fresh or verdict or failures.count != failed_before or isinstance(error, Error):
            self._go_back()
        if verdict is not None or error is not None:
            future.set_exception(verdict or error)
        else:
            future.set_result(result)

    def _serve(self, job: _Job) -> None:
        if not job[0].set_running_or_notify_cancel():
            return
        try:
            if self._library is None or self._library.closed:
                self._close()
                self._open()
        except BaseException as error:
            broken = BrokenExecutor("the worker cannot open its instance again")
            broken.__cause__ = error
            job[0].set_exception(broken)
        else:
            self._perform(*job)

    def run(self) -> None:
        try:
            self._open()
        except BaseException as error:
            self.started.set_exception(error)
            return
        self.started.set_result(None)
        while (job := self._jobs.get()) is not None:
            self._serve(job)
            del job  # its arguments may be large
        self._jobs.put(None)
        self._close()


def _watch(workers: list[_Worker], timeout: float) -> None:
    """No job that begins during a sleep can be due before that sleep ends."""
    while alive := [worker for worker in workers if worker.is_alive()]:
        now = time.monotonic()
        for worker in alive:
            worker.stop_job(TimedOut(f"the job has taken more than {timeout} s"), now=now)
        alive[0].join(min(now + timeout, *(worker.deadline for worker in alive)) - time.monotonic())


@atexit.register
def _finish_all() -> None:
    """As with Python's own pools, the jobs that are queued run before it exits."""
    workers = [thread for thread in threading.enumerate() if isinstance(thread, _Worker)]
    for worker in workers:
        worker._jobs.put(None)
    for worker in workers:
        worker.join()


class Pool(Executor):
    """A concurrent.futures.Executor over contained instances of one library.

        with berth.Pool("./model.so", 4, timeout=2) as pool:
            results = list(pool.map(lambda library, case: library.solve(case), cases))

    A job gets its instance as its first argument. It runs on a thread, so nothing is pickled. One
    that crashes, exits or runs out of time fails only its own future, and its instance goes back
    to the state after the initializer.
    """

    def __init__(self, name: Path, max_workers: Optional[int] = None,
                 initializer: Optional[Callable[..., object]] = None, initargs: Sequence[Any] = (),
                 *, fresh: bool = False, timeout: Optional[float] = None,
                 cwd: Union[None, Path, Callable[[int], Path]] = None, **options: Any) -> None:
        """Opens the instances, and raises what the first that fails has raised.

        initializer: is called with each instance and initargs.
        fresh: the instance goes back after every job.
        timeout: the seconds that each job may take.
        cwd: a folder, or a function that gives one for each worker's number. That is then made.
        The other options are those of CDLL.
        """
        count = len(os.sched_getaffinity(0)) if max_workers is None else max_workers
        if count <= 0:
            raise ValueError("max_workers must be greater than 0")
        if timeout is not None and not timeout > 0:
            raise ValueError("timeout is a number of seconds above 0, or None")
        self._jobs: queue.SimpleQueue[Optional[_Job]] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._is_open = True
        self._process = os.getpid()
        self._workers = [
            _Worker(self._jobs, _opener(name, _folder_for(cwd, number), options, initializer,
                                        initargs), fresh, timeout or math.inf)
            for number in range(count)]
        weakref.finalize(self, self._jobs.put, None)
        self._start(timeout)

    def _start(self, timeout: Optional[float]) -> None:
        for worker in self._workers:
            worker.start()
        try:
            for worker in self._workers:
                worker.started.result()
        except BaseException:
            self.shutdown(wait=False)
            raise
        if timeout is not None:
            threading.Thread(target=_watch, name="berth watch", daemon=True,
                             args=(self._workers, min(timeout, threading.TIMEOUT_MAX))).start()

    def submit(self, function: Callable[..., Any], /,
               *arguments: Any, **keywords: Any) -> "Future[Any]":
        """Has a worker call function(library, *arguments, **keywords)."""
        future: Future[Any] = Future()
        if os.getpid() != self._process:
            raise BrokenExecutor("the pool's workers have stayed with the parent of this process")
        with self._lock:
            if not self._is_open:
                raise RuntimeError("cannot schedule new futures after shutdown")
            self._jobs.put((future, function, arguments, keywords))
        return future

    def interrupt(self, future: "Future[Any]") -> None:
        """Cancels a job even if it is running. Its result() then raises CancelledError."""
        if not future.cancel():
            for worker in self._workers:
                worker.stop_job(CancelledError(), future)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """As for any executor. The instances are unloaded once their jobs are done."""
        with self._lock:
            self._is_open = False
        if cancel_futures:
            self._cancel_queued()
        self._jobs.put(None)
        try:
            for worker in self._workers if wait else ():
                worker.join()
        except KeyboardInterrupt:
            self._abandon()
            raise

    def _cancel_queued(self) -> None:
        with contextlib.suppress(queue.Empty):
            while (job := self._jobs.get_nowait()) is not None:
                job[0].cancel()
                job[0].set_running_or_notify_cancel()

    def _abandon(self) -> None:
        self.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.stop_job(CancelledError())

    def __exit__(self, kind: Any, error: Optional[BaseException], traceback: Any) -> None:
        """After Ctrl-C, sys.exit or a cancelled task, the jobs are not waited for but ended."""
        if error is not None and not isinstance(error, Exception):
            self._abandon()
        self.shutdown()


def _folder_for(cwd: Union[None, Path, Callable[[int], Path]], number: int) -> Optional[Path]:
    if not callable(cwd):
        return None if cwd is None else os.path.abspath(cwd)
    folder = os.path.abspath(cwd(number))
    os.makedirs(folder, exist_ok=True)
    return folder


def _opener(name: Path, folder: Optional[Path], options: dict[str, Any],
            initializer: Optional[Callable[..., object]],
            initargs: Sequence[Any]) -> Callable[[], CDLL]:
    """An instance may be opened again much later, when Python is in another folder."""
    path = os.path.abspath(name) if "/" in os.fsdecode(name) else name
    options = {**options, "contained": True, "cwd": folder}

    def open_instance() -> CDLL:
        library = CDLL(path, **options)
        try:
            if initializer is not None:
                initializer(library, *initargs)
        except BaseException:
            with contextlib.suppress(Error):
                library.terminate()
            raise
        return library

    return open_instance
