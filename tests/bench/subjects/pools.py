"""Prints the nanoseconds that a job takes in a pool of two workers, once they have started.

Usage: pools.py LIBRARY small|fresh|array berth|processes
"""

import ctypes
import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from typing import Any, Callable, Iterable

import berth

PATH, KIND, WAY = sys.argv[1:]
if KIND == "array":
    PATH = PATH.replace("tiny.so", "raiser.so")
PLAIN = ctypes.CDLL(PATH)


def job(library: ctypes.CDLL, item: Any) -> Any:
    if KIND != "array":
        return library.tiny_next()
    library.raise_all(ctypes.c_void_p(item.ctypes.data), ctypes.c_size_t(item.size))
    return item


def job_in_process(item: Any) -> Any:
    return job(PLAIN, item)


def measure(run_all: Callable[[list[Any]], Iterable[Any]]) -> float:
    items = [0] * (40 if (KIND, WAY) == ("fresh", "processes") else 500)
    if KIND == "array":
        items = [import_module("numpy").ones(50_000_000 // 8) for _ in range(2)]
    list(run_all(items[:2]))
    start = time.perf_counter_ns()
    results = list(run_all(items))
    elapsed = time.perf_counter_ns() - start
    assert all((each[-1] > 1 if KIND == "array" else each == 1 or KIND == "small" and each > 0)
               for each in results)
    return elapsed / len(items)


def main() -> float:
    fork = multiprocessing.get_context("fork")
    if WAY == "berth":
        with berth.Pool(PATH, 2, fresh=KIND == "fresh") as pool:
            return measure(lambda items: pool.map(job, items))
    if KIND == "fresh":
        with fork.Pool(2, maxtasksperchild=1) as forking:
            return measure(lambda items: forking.map(job_in_process, items, chunksize=1))
    with ProcessPoolExecutor(2, fork) as processes:
        return measure(lambda items: processes.map(job_in_process, items))


if __name__ == "__main__":
    print(main())
