"""Putting a binding on berth that was written for ctypes or cffi."""

import contextlib
import ctypes
import os
import re
from typing import Any, Iterator, Optional

from ._library import CDLL, Path, PlainCDLL, function_type
from ._native import libberth

_GLIBCS = re.compile(r"lib(c|m|dl|rt|util|pthread)\.so\.\d+")
_SHARED_STATE = "_name", "_context", "_lifetime", "_latest", "_timeout"


def _adopt(stand_in: Any, library: CDLL, use_errno: bool) -> None:
    """Makes the binding's object a second face of the library, with prototypes of its own. A C
    function such as `reset` comes before berth's method there, since the binding means that."""
    own = type(stand_in)
    stand_in.__class__ = kind = type(own.__name__, (CDLL,) if own is PlainCDLL else (own, CDLL), {})
    vars(stand_in).update({name: vars(library)[name] for name in _SHARED_STATE})
    stand_in._FuncPtr = function_type(own._func_flags_, own._func_restype_, use_errno)
    for name in vars(CDLL):
        if name[0] != "_" and not hasattr(own, name) and library._context.symbols.defines(
                name.encode()):
            setattr(kind, name, stand_in[name])


def _is_the_processes(name: Optional[Path]) -> bool:
    return not name or bool(_GLIBCS.fullmatch(os.path.basename(os.fsdecode(name))))


class _Replacement:
    """It changes the constructor, and not the name `CDLL`, so that every way to that class leads
    here: cdll, a subclass, or a name that was imported earlier."""

    def __init__(self, options: dict[str, Any]) -> None:
        self.libraries: list[CDLL] = []
        self._by_name: dict[str, CDLL] = {}
        paths = options.pop("paths", ())
        self._paths = [paths] if isinstance(paths, (str, bytes, os.PathLike)) else list(paths)
        self._options = options
        self.usual_init = PlainCDLL.__init__

    def _library_for(self, name: str, mode: int) -> CDLL:
        """As with dlopen, a second load gives the first instance. A binding may load a dependency
        by its path beforehand, so later libraries search that folder too."""
        key = os.path.realpath(name) if "/" in name else name
        if key not in self._by_name:
            self._by_name[key] = CDLL(name, mode, paths=self._paths, **self._options)
            self.libraries.append(self._by_name[key])
            if "/" in name:
                self._paths.append(os.path.dirname(os.path.abspath(name)))
        return self._by_name[key]

    def initialize(self, stand_in: Any, name: Optional[Path], mode: int = ctypes.DEFAULT_MODE,
                   handle: Optional[int] = None, use_errno: bool = False,
                   *others: Any, **more: Any) -> None:
        if name and handle is None and not (_is_the_processes(name)
                                            or isinstance(stand_in, ctypes.PyDLL)):
            _adopt(stand_in, self._library_for(os.fsdecode(name), mode), use_errno)
            return
        self.usual_init(stand_in, name, mode, handle, use_errno, *others, **more)  # type: ignore
        if _is_the_processes(name):  # the binding will give it a contained library's blocks
            stand_in.free = stand_in._FuncPtr(("berth_free", libberth))


@contextlib.contextmanager
def replacing_ctypes(**options: Any) -> Iterator[list[CDLL]]:
    """Whatever ctypes loads in this block, on any thread, becomes a berth.CDLL with these options.

        with berth.replacing_ctypes(contained=True) as libraries:
            import magic

    `libraries` lists them, and they stay loaded afterwards. glibc's own and a PyDLL are left alone.
    """
    replacement = _Replacement(options)
    loader = vars(ctypes.cdll)
    cached = loader.copy()
    for name in cached:
        if isinstance(cached[name], PlainCDLL):
            del loader[name]
    setattr(PlainCDLL, "__init__", lambda *words, **more: replacement.initialize(*words, **more))
    try:
        yield replacement.libraries
    finally:
        setattr(PlainCDLL, "__init__", replacement.usual_init)
        loader.clear()
        loader.update(cached)


def for_cffi(ffi: Any, library: CDLL) -> Any:
    """What ffi.dlopen would give for the library, but with guarded functions."""
    plain = ffi.dlopen(ffi.cast("void *", library._handle))

    class Guarded:
        def __getattr__(self, name: str) -> Any:
            found = getattr(plain, name)
            if not isinstance(found, ffi.CData) or ffi.typeof(found).kind != "function":
                return found
            address = ctypes.cast(library[name], ctypes.c_void_p).value
            if not library._context.symbols.is_function(name.encode()):
                return found  # a variable that holds a pointer to one
            return vars(self).setdefault(name, ffi.cast(ffi.typeof(found), address))

        def __setattr__(self, name: str, value: Any) -> None:
            setattr(plain, name, value)

    return Guarded()
