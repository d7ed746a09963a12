"""Several ngspice simulations at once, on threads, though ngspice keeps all its state in globals.

    PYTHONPATH=build/lib/python python3 samples/circuits/circuits.py [OHMS...]

Beside them run a library that exits and one that crashes.
"""

import ctypes
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import berth

IGNORE = ctypes.CFUNCTYPE(ctypes.c_int)(lambda: 0)


class Vector(ctypes.Structure):
    _fields_ = [("name", ctypes.c_char_p), ("kind", ctypes.c_int), ("flags", ctypes.c_short),
                ("real", ctypes.POINTER(ctypes.c_double)), ("complex", ctypes.c_void_p),
                ("length", ctypes.c_int)]


def charge(ohms: int) -> str:
    """A capacitor's voltage after a millisecond."""
    circuit = [b"a filter", b"v1 in 0 dc 5", b"r1 in out %d" % ohms, b"c1 out 0 1u",
               b".tran 20n 1m uic", b".end", None]
    with berth.CDLL("libngspice.so.0", memory_limit="1G", timeout=60) as spice:
        spice.ngGet_Vec_Info.restype = ctypes.POINTER(Vector)
        spice.ngSpice_Init(IGNORE, IGNORE, IGNORE, None, None, None, None)
        spice.ngSpice_Circ((ctypes.c_char_p * len(circuit))(*circuit))
        spice.ngSpice_Command(ctypes.create_string_buffer(b"run"))
        out = spice.ngGet_Vec_Info(ctypes.create_string_buffer(b"out")).contents
        return f"{ohms} ohms: {out.real[out.length - 1]:.9f} V"


def misbehave(function: str) -> str:
    with berth.CDLL(Path(__file__).with_name("unruly.c"), contained=True) as unruly:
        try:
            return f"{function} gave {unruly[function]()}"
        except berth.Exited as exited:
            return f"{function} exited with {exited.code}"
        except berth.Crashed as crashed:
            place = crashed.backtrace.split()[0]
            return f"{function} crashed with signal {crashed.signal}, in {place}"


def main(resistors: list[int]) -> None:
    with ThreadPoolExecutor(len(resistors) + 2) as pool:
        jobs = [pool.submit(charge, ohms) for ohms in resistors]
        jobs += [pool.submit(misbehave, name) for name in ("give_up", "stumble")]
        for job in jobs:
            print(job.result())


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or [500, 1000, 2000, 4000])
