"""A contained library's folder, environment, streams and locale."""

import ctypes
import os
import subprocess
import threading
import time
from pathlib import Path

import pytest
from conftest import compile_library, run_python

import berth

TALKER = r"""
#include <stdio.h>
#include <stdlib.h>
void say(int lines) { while (lines--) printf("%063d\n", lines); }
void complain(void) { fputs("trouble\n", stderr); }
int sum(void) { int all = 0, each; while (scanf("%d", &each) == 1) all += each; return all; }
int shell(const char *command) { return system(command); }
int length(const wchar_t *text) { return wcstombs(0, text, 0); }
"""


@pytest.fixture
def talker():
    return compile_library("talker.so", TALKER)


def test_each_has_its_own_folder_and_environment(talker):
    for name in "north", "south":
        os.mkdir(name)
        with berth.CDLL("./talker.so", cwd=Path(name), env={"WHO": name, b"X": b"1"}) as library:
            library.shell(b"echo $WHO$X$HOME >said")
        assert Path(name, "said").read_text() == f"{name}1\n"
    with pytest.raises(berth.Error, match="nowhere"):
        berth.CDLL(talker, cwd="nowhere")
    with pytest.raises(ValueError):
        berth.CDLL(talker, env={"A=B": "C"})


def test_capturing_megabytes_never_blocks(talker):
    threads = threading.active_count()
    with berth.CDLL(talker, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as library:
        assert library.stdout.read() == b""
        library.say(1 << 16)
        library.shell(b"echo child >/dev/stdout")
        library.complain()
        lines = library.stdout.read().splitlines()
        assert [int(line) for line in lines[:-1]] == list(reversed(range(1 << 16)))
        assert (lines[-1], library.stderr.read()) == (b"child", b"trouble\n")
        library.reset()
        library.say(1)
    assert int(library.stdout.readline()) == 0
    for _ in range(1000):
        time.sleep(0.01 * (threading.active_count() > threads))
    assert threading.active_count() <= threads


def test_the_other_kinds_of_stream(talker):
    with open("log", "wb") as log, berth.CDLL(talker, stdin=subprocess.PIPE, stdout=log,
                                              stderr=subprocess.STDOUT) as library:
        with library.stdin:
            library.stdin.write(b"1 " * 100000)
        assert library.sum() == 100000
        library.say(1)
        library.complain()
    assert Path("log").read_text().split() == ["0" * 63, "trouble"]
    assert berth.CDLL(talker, stdin=subprocess.DEVNULL).sum() == 0
    with pytest.raises(ValueError):
        berth.CDLL(talker, stdout=subprocess.STDOUT)


def test_it_begins_in_pythons_locale(talker, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    assert run_python(f"""
        library = berth.CDLL({talker!r}, env={{}})
        print(library.length("\\xe9"), library.reset(), library.length("\\xe9"))""") == "2 None 2\n"
    assert berth.CDLL(talker, contained=True).length("e") == ctypes.CDLL(talker).length("e")
