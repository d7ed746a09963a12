"""Closing, exits, crashes and hangs, as Python sees them."""

import ctypes
import gc
import os
import pickle
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import SIGNATURES, compile_library, run_python

import berth

both_kinds = pytest.mark.parametrize("contained", [False, True])


def instances():
    return Path("/proc/self/maps").read_text().count("signatures.so")


def eventually(condition):
    end = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.01)


@both_kinds
def test_a_call_after_the_close_raises(contained):
    with berth.CDLL(SIGNATURES, contained=contained) as library:
        add = library.add
        assert add(1, 2) == 3 and instances()
    assert library.closed and not instances()
    for use in lambda: add(1, 2), lambda: library.count, library.reset, \
            lambda: ctypes.c_int.in_dll(library, "counter"):
        with pytest.raises(berth.Closed, match="closed"):
            use()
    library.close()


@both_kinds
def test_a_close_amid_calls_that_give_the_librarys_memory(contained):
    def call_until_closed(name):
        with pytest.raises(berth.Closed):
            while True:
                assert name() == b"signatures"

    with ThreadPoolExecutor(3) as pool:
        for _ in range(30):
            library = berth.CDLL(SIGNATURES, contained=contained)
            library.name.restype = ctypes.c_char_p
            jobs = [pool.submit(call_until_closed, library.name) for _ in range(3)]
            time.sleep(0.002)
            library.close(30)
            assert [job.result() for job in jobs] == [None] * 3


def test_it_goes_with_its_last_function_and_leaves_nothing():
    gc.collect()
    descriptors = os.listdir("/proc/self/fd")
    count = berth.CDLL(SIGNATURES).count
    assert count() == 1
    del count
    assert not instances() and os.listdir("/proc/self/fd") == descriptors


def test_in_a_cycle_it_outlasts_the_other_destructors():
    class Owner:
        def __del__(self):
            results.append(self.library.count())

    results = []
    library = berth.CDLL(SIGNATURES)
    library.owner = Owner()
    library.owner.library = library
    del library
    gc.collect()
    assert results == [1] and not instances()


def test_the_hosts_own_callbacks_see_such_a_collection_end():
    assert run_python("""
        import gc
        gc.disable()
        library = berth.CDLL(SIGNATURES)
        library.itself = library
        del library

        class Late:
            def __del__(self):
                gc.callbacks.append(lambda phase, _: print(phase))

        late = Late()
        late.itself = late
        del late
        gc.collect()
        gc.callbacks.clear()""") == "stop\n"


def test_a_held_library_names_its_holders():
    library = berth.CDLL(SIGNATURES)
    library.start_thread(500)
    with pytest.raises(berth.Held, match="thread") as held:
        library.close(0)
    assert "thread" in pickle.loads(pickle.dumps(held.value)).holders[0]
    library.close(None)
    assert not instances()


def test_one_that_is_dropped_while_it_is_held_goes_later():
    berth.CDLL(SIGNATURES).start_thread(100)
    assert instances()
    eventually(lambda: berth.CDLL("libz.so.1") and not instances())


@both_kinds
def test_terminate_ends_its_threads(contained):
    library = berth.CDLL(SIGNATURES, contained=contained)
    library.start_thread(1000000)
    library.terminate(30)
    assert not instances()


@both_kinds
def test_exit_raises_and_reset_gives_fresh_globals(contained):
    library = berth.CDLL(SIGNATURES, contained=contained)
    library.count.errcheck = lambda result, *_: -result
    with pytest.raises(berth.Exited) as exited:
        library.quit(3)
    assert pickle.loads(pickle.dumps(exited.value)).code == 3
    assert (library.count(), library.count()) == (-1, -2)
    library.reset()
    assert library.count() == -1 == -ctypes.c_int.in_dll(library, "counter").value


def test_a_reset_amid_a_call_changes_nothing():
    library = berth.CDLL(SIGNATURES)
    errors = []

    def reset(_):
        try:
            library.reset()
        except berth.Held as held:
            errors.append(held)
        return library.count()

    assert library.count() == 1
    assert library.relay(ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(reset), 0) == 3
    assert "relay" in errors[0].holders[0]


def test_a_crash_raises_until_a_restore_or_a_reset():
    library = berth.CDLL(SIGNATURES, contained=True)
    library.count()
    library.checkpoint()
    for mend, expected in (library.restore, 2), (library.reset, 1):
        with pytest.raises(berth.Crashed) as crashed:
            library.crash()
        assert crashed.value.signal == signal.SIGSEGV
        assert crashed.value.backtrace.split()[0] == "crash"
        with pytest.raises(berth.Crashed):
            library.count()
        mend()
        assert library.count() == expected


def test_close_waits_until_a_result_has_been_read():
    path = compile_library("long.so", """#include <stdlib.h>
        #include <string.h>
        char *text(void (*tell)(void)) {
            char *all = memset(calloc(1, (100 << 20) + 1), 'x', 100 << 20);
            return tell(), all; }""")
    library = berth.CDLL(path, contained=True)
    library.text.restype = ctypes.c_char_p
    nearly_done = threading.Event()
    with ThreadPoolExecutor() as pool:
        text = pool.submit(library.text, ctypes.CFUNCTYPE(None)(nearly_done.set))
        nearly_done.wait()
        library.close(60)
    assert len(text.result()) == 100 << 20


def test_any_state_can_be_restored():
    library, other = (berth.CDLL(SIGNATURES, contained=True) for _ in range(2))
    states = [(library.checkpoint(), library.count()) for _ in range(4)]
    for state, expected in states[2], states[0], states[3], states[1]:
        library.restore(state)
        assert library.count() == expected
    library.restore()
    assert library.count() == 4
    with pytest.raises(berth.Error, match="another context's"):
        other.restore(states[0][0])


def test_stack_size():
    path = compile_library("deep.so", "int deep(void) { volatile char all[1 << 20] = {1}; "
                                      "return all[0]; }")
    assert berth.CDLL(path, stack_size="2M").deep() == 1
    with pytest.raises(berth.Crashed):
        berth.CDLL(path, stack_size="256K").deep()


def test_only_a_descriptor_that_was_given_is_closed():
    path = compile_library("closer.so", "int close(int); int drop(int n) { return close(n); }")
    lent, given, taken = (os.open(os.devnull, os.O_RDONLY) for _ in range(3))
    with berth.CDLL(path, contained=True) as library:
        library.give_descriptor(given)
        library.give_descriptor(taken)
        library.take_descriptor(taken)
        assert library.drop(lent) == library.drop(given) == 0
        with pytest.raises(OSError):
            os.fstat(given)
    os.close(lent)
    os.close(taken)


def test_memory_limit_and_usage():
    library = berth.CDLL(SIGNATURES, memory_limit="20M")
    assert (library.take_megabytes(10), library.take_megabytes(15)) == (1, 0)
    library.start_thread(100000)
    usage = library.usage()
    assert 10 << 20 <= usage.memory <= 20 << 20 and (usage.descriptors, usage.threads) == (0, 1)
    for use in berth.CDLL.usage, berth.CDLL.checkpoint, lambda it: setattr(it, "timeout", 1):
        with pytest.raises(berth.Error, match="contained"):
            use(berth.CDLL(SIGNATURES))


def test_a_timeout_on_any_thread():
    library = berth.CDLL(SIGNATURES, timeout=0.05)
    library.checkpoint()
    with ThreadPoolExecutor(1) as pool:
        for call in library.spin, lambda: pool.submit(library.sleep_ms, 100000).result():
            with pytest.raises(berth.TimedOut):
                call()
            library.restore()
    library.timeout = None
    assert library.sleep_ms(100) == 100


def test_an_exception_that_leaves_a_with_block_ends_other_threads_calls():
    started = threading.Event()
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(lambda _: started.set() or 0)
    with ThreadPoolExecutor(1) as pool:
        with pytest.raises(ZeroDivisionError), berth.CDLL(SIGNATURES, contained=True) as library:
            job = pool.submit(library.relay_then_spin, callback, 0)
            started.wait()
            raise ZeroDivisionError
        assert isinstance(job.exception(), berth.Closed)


def test_held_does_not_hide_the_exception_that_leaves_a_with_block():
    with pytest.raises(berth.Exited), berth.CDLL(SIGNATURES) as library:
        library.start_thread(1000000)
        library.quit(3)
    assert library.closed
    library.terminate(30)


def test_ctrl_c_ends_calls_that_hang():
    assert run_python("""
        import os, signal, threading
        from concurrent.futures import ThreadPoolExecutor
        main, other = (berth.CDLL(SIGNATURES, contained=True) for _ in range(2))
        job = ThreadPoolExecutor(1).submit(other.sleep_ms, 1000000)
        for call in (main.spin, lambda: main.sleep_ms(1000000),
                     lambda: main.hang_with_own_handler(None)):
            signal.signal(signal.SIGINT, signal.default_int_handler)
            timer = threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT))
            timer.start()
            try:
                call()
            except KeyboardInterrupt:
                timer.cancel()
                main.reset()
                print(main.count())
        print(type(job.exception()).__name__)""").split() == ["1", "1", "1", "Interrupted"]


def test_ctrl_c_ends_a_close_that_waits():
    assert run_python("""
        import os, signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        library = berth.CDLL(SIGNATURES)
        library.start_thread(1000000)
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            library.close(None)
        except KeyboardInterrupt:
            library.terminate(30)
            print("gone")""") == "gone\n"


def test_ctrl_c_at_any_moment_is_raised_and_leaves_no_holder():
    assert run_python("""
        import ctypes, signal
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for microseconds in range(1, 1000):
            library = berth.CDLL(SIGNATURES)
            try:
                signal.setitimer(signal.ITIMER_REAL, microseconds / 1e6)
                while True:
                    library.count, library.counter, library.strlen
                    ctypes.c_int.in_dll(library, "counter")
                    library.reset()
            except KeyboardInterrupt:
                library.close(0)""") == ""


def test_faulthandler_may_come_and_go():
    assert run_python("""
        import faulthandler
        faulthandler.enable()
        library = berth.CDLL(SIGNATURES, contained=True)
        for change in lambda: None, faulthandler.disable, faulthandler.enable:
            for function in "crash", "overflow":
                change()
                try:
                    library[function](0)
                except berth.Crashed:
                    library.reset()
                    print("caught")""") == "caught\n" * 6


def test_faulthandler_still_reports_pythons_own_crash():
    output = run_python("""
        import ctypes, faulthandler, os
        if os.fork() == 0:
            faulthandler.enable()
            berth.CDLL(SIGNATURES, contained=True).count()
            ctypes.string_at(8)
        print(os.waitstatus_to_exitcode(os.wait()[1]))""")
    assert output.count("Fatal Python error") == 1 and output.endswith(f"-{signal.SIGSEGV}\n")


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_multiprocessing(method):
    assert run_python("""
        import multiprocessing, sys
        inherited = berth.CDLL(SIGNATURES, timeout=0.05)

        def work(function):
            try:
                inherited[function]()
            finally:
                inherited.reset()

        if __name__ == "__main__":
            inherited.count()
            with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
                for name in "crash", "spin":
                    try:
                        pool.apply(work, [name])
                    except berth.Error as error:
                        print(type(error).__name__)
            print(inherited.count())""", method).split() == ["Crashed", "TimedOut", "2"]


def test_a_fork_amid_another_threads_look_up():
    assert run_python("""
        import os, signal, threading, time, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        library = berth.CDLL(SIGNATURES)

        def look_up():
            while True:
                library.counter

        threading.Thread(target=look_up, daemon=True).start()
        for _ in range(10):
            time.sleep(0.01)
            if os.fork() == 0:
                signal.alarm(10)
                os._exit(library.count())
            print(os.waitstatus_to_exitcode(os.wait()[1]))""") == "1\n" * 10


def test_openblas_beside_the_hosts_own():
    assert run_python("""
        import ctypes, numpy
        from concurrent.futures import ThreadPoolExecutor
        matrix = numpy.random.default_rng(1).random((300, 300))
        expected = matrix @ matrix

        def square(_):
            out = numpy.zeros_like(matrix)
            with berth.CDLL("libopenblas.so.0", contained=True) as blas:
                blas.cblas_dgemm(101, 111, 111, 300, 300, 300, ctypes.c_double(1), matrix.ctypes,
                                 300, matrix.ctypes, 300, ctypes.c_double(0), out.ctypes, 300)
            return numpy.allclose(out, expected) and numpy.allclose(matrix @ matrix, expected)

        print(list(ThreadPoolExecutor(3).map(square, range(6))) == [True] * 6)""") == "True\n"


def test_a_library_that_is_never_closed_lasts_through_pythons_shutdown():
    Path("late.c").write_text('#include <stdio.h>\nint f(void) { return puts("f"); }\n'
                              '__attribute__((destructor)) static void end(void) { puts("end"); }')
    assert run_python("""
        import threading

        class Owner:
            def __del__(self, f=berth.CDLL("./late.c").f):
                f()

        owner = Owner()
        threading.Thread(target=berth.CDLL(SIGNATURES, contained=True).spin, daemon=True).start()
        """) == "f\nend\n"


LEVEL = """
int level = LEVEL;
int *address(void) { return &level; }
void give(int **out) { *out = &level; }
struct box { int *inside; } box(void) { return (struct box){&level}; }
"""
INT_POINTER = ctypes.POINTER(ctypes.c_int)


class Box(ctypes.Structure):
    _fields_ = [("inside", INT_POINTER)]


def returned(function, restype):
    function.restype = restype
    return function()


def given(function):
    function.argtypes = [ctypes.POINTER(INT_POINTER)]
    out = INT_POINTER()
    function(out)
    return out


@both_kinds
@pytest.mark.parametrize("take", [
    "ctypes.c_int.in_dll(library, 'level')",
    "returned(library.address, INT_POINTER).contents",
    "ctypes.c_int.from_address(returned(library.address, ctypes.c_void_p))",
    "returned(library.box, Box).inside.contents",
    "given(library.give).contents",
])
def test_an_address_keeps_a_library_that_nobody_has_closed(contained, take):
    one, two = (compile_library(f"{level}.so", LEVEL, f"-DLEVEL={level}") for level in (1, 2))
    value = eval(take, globals(), {"library": berth.CDLL(one, contained=contained)})
    gc.collect()
    with berth.CDLL(two, contained=contained):
        assert value.value == 1
