"""berth.CDLL does what ctypes.CDLL does. Most of these tests run against both."""

import ctypes
import errno
import functools
import os
import threading
from ctypes import CFUNCTYPE, POINTER, c_char, c_double, c_float, c_int, c_long, c_longdouble

import numpy
import pytest
from conftest import SIGNATURES, compile_library

import berth

Callback = CFUNCTYPE(c_int, c_int)


@pytest.fixture(params=[ctypes.CDLL, berth.CDLL, functools.partial(berth.CDLL, contained=True)],
                ids=["ctypes", "ordinary", "contained"])
def load(request):
    return request.param


@pytest.fixture
def library(load):
    return load(SIGNATURES)


def test_arguments_in_registers_and_on_the_stack(library):
    library.many.argtypes = [c_int, c_double, c_long, c_float,
                             *[c_int] * 6, *[c_double] * 7, c_char]
    library.many.restype = library.sum.restype = c_double
    library.extended.restype = c_longdouble
    library.name.restype = ctypes.c_char_p
    assert library.many(*range(1, 19)) == sum(n * n for n in range(1, 19))
    assert library.sum(10, *map(c_double, range(1, 11))) == 55
    assert library.extended(c_longdouble(1.5), 3) == 4.5
    assert library.name() == b"signatures"
    with pytest.raises(ctypes.ArgumentError):
        library.many("text", *range(17))


@pytest.mark.parametrize("kind", [ctypes.c_int8, ctypes.c_uint8, ctypes.c_int16, ctypes.c_uint16,
                                  ctypes.c_int32, ctypes.c_uint32, ctypes.c_int64, ctypes.c_uint64])
def test_integers_of_each_width_keep_their_sign(library, kind):
    library.labs.argtypes, library.labs.restype = [kind], c_long
    library.atol.restype = kind
    text = ctypes.create_string_buffer(32)
    for number in (3, -3, 200, -40000, 3 << 30, -3 << 40):
        assert library.labs(number) == abs(c_long(kind(number).value).value)
        assert library.atol(b"%d" % number) == kind(number).value
        assert library.sprintf(text, b"%d %d %d %d", 1, 2, 3, c_int(number)) == len(text.value)
        assert text.value == b"1 2 3 %d" % c_int(number).value


def test_structures_by_value(library):
    class Pair(ctypes.Structure):
        _fields_ = [("whole", c_long), ("fraction", c_double)]

    class Large(ctypes.Structure):
        _fields_ = [("values", c_long * 2000)]

    library.swap.restype, library.reverse.restype = Pair, Large
    pair = library.swap(Pair(3, 4))
    assert (pair.whole, pair.fraction) == (4, 3)
    assert list(library.reverse(Large(tuple(range(2000)))).values) == list(range(1999, -1, -1))


def test_errcheck_and_a_function_as_restype(library):
    library.add.errcheck = lambda result, function, given: (result, function.__name__, given)
    assert library.add(1, 2) == (3, "add", (1, 2))
    other = library["add"]
    other.restype = str
    assert other(1, 2) == "3"


def test_use_errno(load):
    library = load(SIGNATURES, use_errno=True)
    ctypes.set_errno(errno.EDOM)
    assert library.swap_errno(errno.ERANGE) == errno.EDOM
    assert ctypes.get_errno() == errno.ERANGE


@pytest.mark.parametrize("base", [ctypes.CDLL, berth.CDLL])
def test_a_subclass_or_the_function_type_sets_defaults(base):
    class Maths(base):
        _func_restype_ = c_double
        _func_flags_ = ctypes._FUNCFLAG_CDECL | ctypes._FUNCFLAG_USE_ERRNO

    ctypes.set_errno(0)
    assert Maths("libm.so.6").log(c_double(0)) == float("-inf")
    assert ctypes.get_errno() == errno.ERANGE
    one, other = (base(SIGNATURES, ctypes.DEFAULT_MODE, None, True) for _ in range(2))
    assert isinstance(one.add, one._FuncPtr) and not isinstance(other.add, one._FuncPtr)


def test_a_subclass_cannot_keep_the_gil():
    class Keeping(berth.CDLL, ctypes.PyDLL):
        pass

    with pytest.raises(ValueError, match="GIL"):
        Keeping(SIGNATURES)


def test_callbacks_that_call_again_also_on_the_librarys_thread(library):
    again = Callback(lambda number: library.add(number, 10))
    assert (library.relay(again, 1), library.relay_on_thread(again, 1)) == (12, 11)


def test_a_function_of_the_library_as_its_callback(library):
    assert library.relay(library.sleep_ms, 1) == 2
    assert library.relay_on_thread(library.sleep_ms, 1) == 1


def test_exported_variables(library):
    c_int.in_dll(library, "counter").value = 41
    assert library.count() == 42
    assert ctypes.cast(library.counter, POINTER(c_int))[0] == 42


def test_numpy_arrays(library):
    library.scale.argtypes = [numpy.ctypeslib.ndpointer(float), c_int, c_double]
    values = numpy.arange(3.0)
    library.scale(values, len(values), 2)
    assert values.tolist() == [0, 2, 4]


def test_symbols_of_libc_and_missing_ones(library, load):
    assert isinstance(library, ctypes.CDLL) and library._name == SIGNATURES
    assert library.strlen(b"four") == load("libc.so.6").strlen(b"four") == 4
    with pytest.raises(AttributeError, match="absent"):
        library.absent
    with pytest.raises(OSError, match="libabsent.so"):
        load("libabsent.so")


def test_free_takes_a_block_of_any_heap():
    maker = compile_library("maker.so", "#include <stdlib.h>\n"
                            "void *make(void) { return malloc(100); }")
    for library in berth.CDLL(maker), berth.CDLL(maker, memory_limit="4M"):
        library.make.restype = POINTER(c_char)
        for _ in range(50000):
            block = library.make()
            assert block
            berth.free(block)


def test_libcs_functions_act_within_a_contained_library():
    maker = compile_library("maker.so", "#include <stdlib.h>\n"
                            "void *make(void) { return malloc(100); }")
    with berth.CDLL(maker, memory_limit="4M") as library:
        library.make.restype = library.realloc.restype = library.malloc.restype = POINTER(c_char)
        library.checkpoint()
        for _ in range(50000):
            block = library.realloc(library.make(), 200)
            assert block
            library.free(block)
        assert not library.malloc(5 << 20)
        library.restore()
        assert library.open(b"/dev/null", os.O_RDONLY) > 2
        assert library.usage().descriptors == 1
        with pytest.raises(berth.Exited):
            library.exit(3)
        library.reset()
        assert library.usage().descriptors == 0
        library.free(library.make())


@pytest.mark.parametrize("contained", [False, True])
def test_a_library_may_jump_out_of_its_own_function_as_a_callback(contained):
    jumper = compile_library("jumper.so", """#include <setjmp.h>
        static jmp_buf back;
        void fail(int code) { longjmp(back, code); }
        int attempt(void (*callback)(int)) {
            int code = setjmp(back);
            if (!code)
                callback(7);
            return code;
        }""")
    with berth.CDLL(jumper, contained=contained) as library:
        assert [library.attempt(library.fail) for _ in range(3)] == [7, 7, 7]


def test_the_gil_is_released(library):
    """The call ends only when another thread in Python has written."""
    reading, writing = os.pipe()
    threading.Timer(0.05, os.write, (writing, b"x")).start()
    assert library.read(reading, ctypes.create_string_buffer(1), 1) == 1


def test_each_is_an_instance_with_search_paths_of_its_own():
    for value in 1, 2:
        compile_library(f"v{value}/libf.so", f"int f(void) {{ return {value}; }}")
    user = compile_library("user.so", "int f(void), n; int g(void) { return n += f(); }",
                           "-Lv1", "-lf")
    one, two = berth.CDLL(user, paths=["v1"]), berth.CDLL(user, paths="v2")
    assert [one.g(), two.g(), one.g(), two.g()] == [1, 2, 2, 4]
    with pytest.raises(berth.LoadError, match="(?s)libf.so, needed by.*folder with paths="):
        berth.CDLL(user)
    with open("own.ini", "w") as settings:
        settings.write("[search]\npath = v2\n[context]\ncontained = yes\n")
    assert berth.CDLL(user, config="own.ini", timeout=5).g() == 2


@pytest.mark.parametrize("options, error", [
    ({"name": "a\0b"}, ValueError), ({"name": 7}, TypeError), ({"name": ""}, berth.Error),
    ({"memory_limit": "512"}, berth.Error), ({"memory_limit": -1}, ValueError),
    ({"timeout": 0}, ValueError), ({"timeout": float("nan")}, ValueError),
    ({"config": "absent.ini"}, berth.Error), ({"handle": 1}, ValueError)])
def test_bad_options_are_refused(options, error):
    with pytest.raises(error):
        berth.CDLL(**{"name": SIGNATURES, **options})
