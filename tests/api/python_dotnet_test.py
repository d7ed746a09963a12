"""Managed libraries, through the Python package."""

import ctypes
import gc
import os
import shutil
from pathlib import Path

import pytest
from conftest import BUILD, compile_library, run_python

import berth

ASSEMBLIES = BUILD / "tests/dotnet"
PART = str(ASSEMBLIES / "part/Part.dll")


@pytest.fixture(autouse=True)
def need_dotnet(monkeypatch):
    monkeypatch.setenv("DOTNET_EnableDiagnostics", "0")
    if not os.path.exists(PART) and not os.environ.get("BERTH_REQUIRE_DOTNET"):
        pytest.skip("no .NET SDK was found when berth was built; set DOTNET_ROOT")


def part(edition="first", *paths):
    return berth.CDLL(PART, paths=[ASSEMBLIES / edition, *paths])


def test_methods_by_entry_point_or_by_name():
    with part() as library:
        half = library["Shop.Part.Half"]
        half.restype = ctypes.c_double
        assert (library.twice(21), library["Part.Twice"](4)) == (42, 8)
        assert half(ctypes.c_double(3)) == 1.5
    with pytest.raises(berth.Closed):
        half(ctypes.c_double(3))


def test_two_have_their_own_statics_and_versions():
    with part("first") as one, part("second") as two:
        assert [one.count(), one.count(), two.count()] == [1, 2, 1]
        assert [chr(one.greeting()), chr(two.greeting())] == ["f", "s"]
        one.reset()
        assert [one.count(), two.count()] == [1, 2]


def test_dependencies_beside_it_and_native_ones():
    shutil.copy(PART, ".")
    shutil.copy(ASSEMBLIES / "second/Greeting.dll", ".")
    compile_library("libnative.so", "int f(void) { static int n; return ++n; }")
    for _ in range(2):
        with berth.CDLL("./Part.dll") as library:
            assert (chr(library.greeting()), library.native()) == ("s", 1)
    assert "libnative" not in Path("/proc/self/maps").read_text()


def test_a_held_one_says_so():
    library = part()
    library.keep_a_while()
    with pytest.raises(berth.Held, match="loader dotnet: .* refers to its assemblies"):
        library.close(0)
    library.close(60)
    library = part()
    library.keep()
    with pytest.raises(berth.Closed, match="the reset became an unload"):
        library.reset()
    assert library.closed


@pytest.mark.parametrize("name, words", [
    ("Part.Absent", "no symbol Part.Absent"), ("Part.Ordinary", "not marked UnmanagedCallersOnly"),
    ("Part.Overloaded", "could mean"), ("Part.Broken.Call", "no licence")])
def test_a_method_that_cannot_be_called_is_named(name, words):
    with part() as library, pytest.raises(berth.Error, match=words) as failure:
        library[name]
    assert name in str(failure.value)


def test_what_is_missing_is_named(monkeypatch):
    with pytest.raises(berth.LoadError, match="Part needs the assembly Greeting"):
        berth.CDLL(PART)
    with pytest.raises(berth.LoadError, match="Absent.dll"):
        berth.CDLL("./Absent.dll")
    Path("Cut.dll").write_bytes(Path(PART).read_bytes()[:1000])
    with pytest.raises(berth.LoadError, match="cut short"):
        berth.CDLL("./Cut.dll")
    with pytest.raises(berth.LoadError, match="contained"):
        berth.CDLL(PART, contained=True)
    monkeypatch.delenv("DOTNET_ROOT_X64", raising=False)
    monkeypatch.setenv("DOTNET_ROOT", os.getcwd())
    with pytest.raises(berth.LoadError, match="no .NET runtime"):
        part()


def test_a_contained_crash_is_still_caught_beside_the_runtime():
    assert run_python(f"""
        native = berth.CDLL(SIGNATURES, contained=True)
        managed = berth.CDLL({PART!r}, paths=[{str(ASSEMBLIES / "first")!r}])
        try:
            native.crash()
        except berth.Crashed:
            print(managed.twice(2))""") == "4\n"


def test_a_forked_child_is_refused_the_parents_runtime():
    assert run_python(f"""
        import os, warnings
        warnings.simplefilter("ignore", DeprecationWarning)

        def load():
            return berth.CDLL({PART!r}, paths=[{str(ASSEMBLIES / "first")!r}])

        library = load()
        library.count()
        if os.fork() == 0:
            for use in library.count, lambda: library.twice, library.close, load:
                try:
                    use()
                except berth.Error as error:
                    print(type(error).__name__, "fork" in str(error), flush=True)
            os._exit(0)
        print(os.wait()[1], library.count())
        library.close()""") == "Closed False\nClosed False\nHeld True\nLoadError True\n0 2\n"


def test_a_thousand_cycles_leave_memory_flat():
    """Each instance has 100 KB, and its code and types take as much again. The runtime itself
    grows by some megabytes as it optimizes."""
    def kilobytes_after(cycles):
        for cycle in range(cycles):
            with part() as library:
                assert library.count() == 1
            if cycle % 100 == 0:
                gc.collect()  # without the GIL, Python lets much more garbage wait
        return int(Path("/proc/self/statm").read_text().split()[1]) * 4

    warm = kilobytes_after(1000)
    assert kilobytes_after(1000) - warm < 10000
