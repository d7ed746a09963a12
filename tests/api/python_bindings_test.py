"""Functions that ctypes and cffi come by in their other ways, and bindings that know no berth."""

import ctypes
import functools
import importlib.util
import pickle
import signal
from ctypes import CDLL as ImportedEarly
from ctypes import CFUNCTYPE, c_char_p, c_int, c_void_p
from unittest import mock

import pytest
from conftest import SIGNATURES, compile_library, run_python

import berth

PLUGIN = """
#include <stdlib.h>
#include <string.h>
int level = 7;
char *check(int *number) {
    if (*number == 1) exit(4);
    while (*number == 2) *(volatile int *)&level = 7;
    return "fine";
}
void *find(void) { return check; }
void *pointer = check;
int reset(void) { return ++level; }
char *copy(const char *text) { return strdup(text); }
"""
Check = CFUNCTYPE(c_char_p, c_void_p)


@pytest.fixture
def plugin():
    return compile_library("plugin.so", PLUGIN)


def returned(library):
    library.find.restype = Check
    return library.find()


@pytest.mark.parametrize("way", [
    lambda library: ctypes.cast(library.check, Check), lambda library: Check(("check", library)),
    returned, lambda library: Check(c_void_p.in_dll(library, "pointer").value)])
def test_a_failure_raises_however_ctypes_has_come_by_the_function(plugin, way):
    with berth.CDLL(plugin, timeout=0.3) as library:
        for number, error in (None, berth.Crashed), (1, berth.Exited), (2, berth.TimedOut):
            check, results = way(library), []
            assert check(ctypes.byref(c_int(0))) == b"fine"
            with pytest.raises(error) as raised:
                results.append(check(number and ctypes.byref(c_int(number))))
            assert not results
            copy = pickle.loads(pickle.dumps(raised.value))
            assert type(copy) is error and vars(copy) == vars(raised.value)
            assert number or copy.signal == signal.SIGSEGV
            library.reset()


OPENER = """
#include <dlfcn.h>
static void *opened;
void *open_check(const char *path) { return dlsym(opened = dlopen(path, RTLD_NOW), "check"); }
int close_it(void) { return dlclose(opened); }
"""


def test_a_call_is_guarded_at_an_address_that_was_the_hosts_before(plugin):
    """The host and a context open and close one library in turn, until an address repeats."""
    printed = run_python("""
        import ctypes, sys
        from ctypes import byref, c_int, c_void_p
        Check = ctypes.CFUNCTYPE(ctypes.c_char_p, c_void_p)
        opener, plugin = sys.argv[1], sys.argv[2].encode()
        host, context = ctypes.CDLL(opener), berth.CDLL(opener, contained=True)
        host.open_check.restype = context.open_check.restype = c_void_p
        for _ in range(10):
            hosts = host.open_check(plugin)
            Check(hosts)(byref(c_int(0)))
            host.close_it()
            if context.open_check(plugin) == hosts:
                try:
                    Check(hosts)(None)
                except berth.Crashed as crash:
                    print("caught", crash.signal)
                break
            context.close_it()
        """, compile_library("opener.so", OPENER), plugin)
    if not printed:
        pytest.skip("the kernel gave no address twice")
    assert printed == f"caught {signal.SIGSEGV:d}\n"


def test_cffi(plugin):
    ffi = pytest.importorskip("cffi").FFI()
    ffi.cdef("extern int level; char *check(int *); int reset(void);")
    with berth.CDLL(plugin, contained=True) as library:
        guarded = berth.for_cffi(ffi, library)
        guarded.level = 20
        assert (guarded.reset(), guarded.level) == (21, 21)
        with pytest.raises(berth.Crashed):
            guarded.check(ffi.NULL)


class Subclass(ctypes.CDLL):
    def __init__(self, path):
        super().__init__(path, use_errno=True)


@pytest.mark.parametrize("load", [
    lambda path: ctypes.CDLL(path), ImportedEarly, ctypes.cdll.LoadLibrary, Subclass,
    lambda path: ctypes.cdll[path]])
def test_every_way_of_loading_is_replaced(plugin, load):
    plain = load(plugin)
    with berth.replacing_ctypes(contained=True) as libraries:
        first, second, libc = load(plugin), load(plugin), ctypes.CDLL(None)
    assert len(libraries) == 1 and not isinstance(load(plugin), berth.CDLL)
    assert (first.reset(), second.reset(), c_int.in_dll(plain, "level").value) == (8, 9, 7)
    first.copy.restype = c_void_p
    libc.free(c_void_p(first.copy(b"text")))
    with pytest.raises(berth.Crashed):
        first.check(None)
    libraries[0].reset()
    assert second.reset() == 8
    libraries[0].close()


def test_the_class_itself_can_stand_in():
    with mock.patch("ctypes.CDLL", functools.partial(berth.CDLL, contained=True)):
        assert (ctypes.CDLL(SIGNATURES).count(), ctypes.CDLL(None).abs(-2)) == (1, 2)


@pytest.mark.skipif(not all(map(importlib.util.find_spec, ("magic", "libarchive"))),
                    reason="this Python lacks python-magic or libarchive-c")
def test_magic_and_libarchive(monkeypatch):
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    assert run_python("""
        with berth.replacing_ctypes(contained=True) as libraries:
            import libarchive, magic
        with libarchive.file_writer("all.tar.gz", "pax", "gzip") as archive:
            archive.add_file_from_memory("\\xe9.txt", 5, b"words")
        with libarchive.memory_reader(open("all.tar.gz", "rb").read()) as archive:
            print(ascii([(entry.pathname, b"".join(entry.get_blocks())) for entry in archive]))
        print(magic.from_file("all.tar.gz", mime=True), len(libraries))
        try:
            libarchive.ffi.libarchive.archive_entry_size(8)
        except berth.Crashed:
            print("crashed")
        """) == "[('\\xe9.txt', b'words')]\napplication/gzip 2\ncrashed\n"
