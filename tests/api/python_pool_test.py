"""berth.Pool"""

import asyncio
import ctypes
import os
import signal
import threading
from concurrent.futures import CancelledError, Executor
from pathlib import Path

import pytest
from conftest import SIGNATURES, run_python

import berth


def count(library):
    return library.count()


def spin(library, started):
    library.relay_then_spin(ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(
        lambda _: started.set() or 0), 0)


def test_jobs_get_their_instance_and_run_at_once():
    meeting = threading.Barrier(3, timeout=60)
    with berth.Pool(SIGNATURES, 3) as pool:
        assert isinstance(pool, Executor)
        assert list(pool.map(lambda library, a, b: library.add(a, b), range(500), range(500))) == [
            2 * each for each in range(500)]
        libraries = list(pool.map(lambda library, _: (meeting.wait(), library)[1], range(3)))
        assert len(set(map(id, libraries))) == 3
    assert all(library.closed for library in libraries)
    with pytest.raises(RuntimeError):
        pool.submit(count)


def catch_crash(library):
    with pytest.raises(berth.Crashed):
        library.crash()
    raise KeyError


@pytest.mark.parametrize("job, error", [
    (lambda library: library.crash(), berth.Crashed),
    (lambda library: library.quit(3), berth.Exited),
    (lambda library: library.spin(), berth.TimedOut), (catch_crash, KeyError),
    (lambda library: [library.sleep_ms(50) for _ in range(1000)], berth.TimedOut),
    (lambda library: library.close() or 1 / 0, ZeroDivisionError)])
def test_a_failure_is_its_futures_alone_and_undoes_the_jobs_before(job, error):
    with berth.Pool(SIGNATURES, 1, initializer=count, timeout=0.5) as pool:
        futures = [pool.submit(each) for each in (count, count, job, count)]
    assert isinstance(futures.pop(2).exception(), error)
    assert [future.result() for future in futures] == [2, 3, 2]


def test_fresh_and_a_folder_for_each_worker():
    meeting = threading.Barrier(2, timeout=60)

    def mark(library, name):
        meeting.wait()
        library.mkdir(name, 0o777)
        return library.count()

    with berth.Pool(SIGNATURES, 2, lambda library, times: [count(library) for _ in range(times)],
                    (4,), fresh=True, cwd=lambda number: f"work/{number}") as pool:
        assert list(pool.map(mark, (b"a", b"a", b"b", b"b"))) == [5] * 4
    assert sorted(map(str, Path("work").glob("*/*"))) == [
        "work/0/a", "work/0/b", "work/1/a", "work/1/b"]


def test_a_failure_to_start_is_raised_at_once():
    with pytest.raises(berth.LoadError):
        berth.Pool("./none.so", 2)
    with pytest.raises(berth.Crashed):
        berth.Pool(SIGNATURES, 2, initializer=lambda library: library.crash())


def test_cancelling():
    started = threading.Event()
    with berth.Pool(SIGNATURES, 1) as pool:
        running, waiting, last = pool.submit(spin, started), pool.submit(count), pool.submit(count)
        started.wait()
        assert waiting.cancel() and not running.cancel()
        pool.interrupt(running)
        with pytest.raises(CancelledError):
            running.result()
        assert last.result() == 1


def test_asyncio():
    async def main():
        with berth.Pool(SIGNATURES, 2) as pool:
            run = asyncio.get_running_loop().run_in_executor
            return await asyncio.gather(run(pool, lambda library: library.add(1, 2)),
                                        run(pool, lambda library: library.crash()),
                                        return_exceptions=True)

    total, crash = asyncio.run(main())
    assert total == 3 and crash.signal == signal.SIGSEGV


@pytest.mark.parametrize("waiting", ["futures[0].result()", "pass"])
def test_ctrl_c_ends_the_running_jobs_and_drops_the_rest(waiting):
    assert run_python(f"""
        import os, signal, threading
        try:
            with berth.Pool(SIGNATURES, 2) as pool:
                futures = [pool.submit(lambda library: library.spin()) for _ in range(50)]
                threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
                {waiting}
        except KeyboardInterrupt:
            print(futures[-1].cancelled())""") == "True\n"


def test_queued_jobs_run_before_python_exits():
    run_python("""
        pool = berth.Pool(SIGNATURES, 1)
        pool.submit(lambda library: library.sleep_ms(100))
        pool.submit(lambda library: library.mkdir(b"done", 0o777))""")
    assert os.path.isdir("done")
