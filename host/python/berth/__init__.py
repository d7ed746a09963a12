"""Private instances of native libraries, which can exit, crash or hang without ending Python.

    with berth.CDLL("./model.so", contained=True) as model:
        model.step.restype = ctypes.c_double
        model.step(3)

CDLL stands in for ctypes.CDLL. The manual's page python.md has the rest.
"""

from . import _native
from ._bindings import for_cffi, replacing_ctypes
from ._checkpoint import Checkpoint
from ._context import Usage
from ._errors import (Closed, Crashed, Error, Exited, Held, Interrupted, LoadError, NoSymbol,
                      TimedOut)
from ._library import CDLL, free
from ._pool import Pool

__all__ = ["CDLL", "Checkpoint", "Closed", "Crashed", "Error", "Exited", "Held", "Interrupted",
           "LoadError", "NoSymbol", "Pool", "TimedOut", "Usage", "for_cffi", "free",
           "replacing_ctypes"]
# Tracebacks and pickles name them as users do.
for _name in __all__:
    globals()[_name].__module__ = __name__
__version__: str = _native.libberth.berth_version().decode()
