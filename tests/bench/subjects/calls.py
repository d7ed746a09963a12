"""Prints the nanoseconds that a call takes from Python, in one way.

Usage: calls.py LIBRARY ctypes|ordinary|contained|worker
"""

import ctypes
import multiprocessing
import sys
import timeit
from multiprocessing.connection import Connection

import berth


def serve(path: str, connection: Connection) -> None:
    function = ctypes.CDLL(path).tiny_next
    while connection.recv():
        connection.send(function())


def main(path: str, way: str) -> None:
    library = (berth.CDLL(path, contained=way == "contained") if way in ("ordinary", "contained")
               else ctypes.CDLL(path))
    here, there = multiprocessing.Pipe()
    statement, count = "function()", 20000
    if way == "worker":
        multiprocessing.Process(target=serve, args=(path, there), daemon=True).start()
        statement, count = "here.send(True); here.recv()", 200
    times = timeit.repeat(statement, globals={"function": library.tiny_next, "here": here},
                          number=count, repeat=5)
    print(sorted(times)[2] / count * 1e9)


if __name__ == "__main__":
    main(*sys.argv[1:])
