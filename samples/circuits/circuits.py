"""Several ngspice simulations at once, though ngspice keeps all its state in globals.

    PYTHONPATH=build/lib/python python3 samples/circuits/circuits.py [OHMS...]

Each run leaves a folder below ./runs, with its log and the file that ngspice has written there.
Then come a library that exits and one that crashes.
"""

import ctypes
import subprocess
import sys
from pathlib import Path

import berth


class Vector(ctypes.Structure):
    _fields_ = [("name", ctypes.c_char_p), ("kind", ctypes.c_int), ("flags", ctypes.c_short),
                ("real", ctypes.POINTER(ctypes.c_double)), ("complex", ctypes.c_void_p),
                ("length", ctypes.c_int)]


IGNORE = ctypes.CFUNCTYPE(ctypes.c_int)(lambda: 0)


def start(spice: berth.CDLL) -> None:
    """ngspice hands each line of its output to a callback. This one prints it in the instance."""
    print_line = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p)(lambda line: spice.puts(line))
    vars(spice)["print_line"] = print_line  # it must live as long as the instance
    spice.ngGet_Vec_Info.restype = ctypes.POINTER(Vector)
    spice.ngSpice_Init(print_line, IGNORE, IGNORE, None, None, None, None)


def charge(spice: berth.CDLL, ohms: int) -> str:
    """A capacitor's voltage after a millisecond."""
    folder = Path("runs", str(ohms)).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    spice.chdir(bytes(folder))  # libc's, so it moves this instance only
    circuit = [b"a filter of %d ohms" % ohms, b"v1 in 0 dc 5", b"r1 in out %d" % ohms,
               b"c1 out 0 1u", b".tran 20n 1m uic", b".end", None]
    spice.ngSpice_Circ((ctypes.c_char_p * len(circuit))(*circuit))
    for command in b"run", b"write result.raw out":
        spice.ngSpice_Command(ctypes.create_string_buffer(command))
    (folder / "log").write_bytes(spice.stdout.read())
    out = spice.ngGet_Vec_Info(ctypes.create_string_buffer(b"out")).contents
    return f"{ohms} ohms: {out.real[out.length - 1]:.9f} V"


def misbehave(unruly: berth.CDLL, function: str) -> str:
    try:
        return f"{function} gave {unruly[function]()}"
    except berth.Exited as exited:
        return f"{function} exited with {exited.code}"
    except berth.Crashed as crashed:
        return f"{function} crashed with signal {crashed.signal}, in {crashed.backtrace.split()[0]}"


def main(resistors: list[int]) -> None:
    with berth.Pool("libngspice.so.0", 2, initializer=start, fresh=True, timeout=60,
                    memory_limit="1G", stdout=subprocess.PIPE) as pool:
        print(*pool.map(charge, resistors), sep="\n")
    with berth.Pool(Path(__file__).absolute().with_name("unruly.c"), 1) as pool:
        print(*pool.map(misbehave, ("give_up", "stumble")), sep="\n")


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or [500, 1000, 2000, 4000])
