"""Builds the wheel and the source archive, as PEP 517 asks, with make and the standard library."""

import base64
import hashlib
import io
import os
import re
import subprocess
import tarfile
import tempfile
import zipfile
from pathlib import Path
from typing import Optional

HERE = Path(__file__).resolve().parent
# A source archive has this folder at its top, and the project below that.
PROJECT = HERE / "project" if (HERE / "project").is_dir() else HERE.parent.parent
SOURCES = ("Makefile", "bootstrap", "config", "host", "loaders")
Settings = Optional[dict[str, str]]


def _value(path: Path, pattern: str) -> str:
    if not path.is_file():
        raise SystemExit(f"{path} is missing; build from a whole checkout of berth")
    return str(re.findall(pattern, path.read_text(), re.MULTILINE)[0])


def _version() -> str:
    return _value(PROJECT / "Makefile", r"^VERSION := (.*)")


def _metadata() -> bytes:
    summary, python = (_value(HERE / "pyproject.toml", rf'^{key} = "(.*)"')
                       for key in ("description", "requires-python"))
    return (f"Metadata-Version: 2.1\nName: berth\nVersion: {_version()}\nSummary: {summary}\n"
            f"Requires-Python: {python}\n").encode()


def _build() -> tuple[str, dict[str, bytes]]:
    """Gives the processor that the compiler builds for, and the files."""
    # The jobserver of a make that has started pip is not ours to use.
    with tempfile.TemporaryDirectory() as build:
        subprocess.run(["make", "-s", f"-j{os.cpu_count() or 1}", "-C", PROJECT, f"BUILD={build}",
                        "wheel-files"], check=True, env={**os.environ, "MAKEFLAGS": ""})
        top = Path(build, "wheel")
        return Path(build, "processor").read_text().strip(), {
            str(path.relative_to(top)): path.read_bytes()
            for path in sorted(top.rglob("*")) if path.is_file()}


def _record_line(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def build_wheel(wheel_directory: str, config_settings: Settings = None,
                metadata_directory: Optional[str] = None) -> str:
    processor, files = _build()
    tag = f"py3-none-linux_{processor}"
    info = f"berth-{_version()}.dist-info"
    files[f"{info}/METADATA"] = _metadata()
    files[f"{info}/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: berth\nRoot-Is-Purelib: false\nTag: {tag}\n").encode()
    record = "".join(_record_line(name, content) for name, content in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()
    wheel_name = f"berth-{_version()}-{tag}.whl"
    with zipfile.ZipFile(Path(wheel_directory, wheel_name), "w") as wheel:
        for name, content in files.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = (0o100755 if ".data/scripts/" in name else 0o100644) << 16
            wheel.writestr(member, content, zipfile.ZIP_DEFLATED)
    return wheel_name


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> str:
    top = f"berth-{_version()}"
    with tarfile.open(Path(sdist_directory, f"{top}.tar.gz"), "w:gz") as archive:
        for name in "pyproject.toml", "build_backend.py":
            archive.add(HERE / name, f"{top}/{name}")
        for name in SOURCES:
            archive.add(PROJECT / name, f"{top}/project/{name}")
        member = tarfile.TarInfo(f"{top}/PKG-INFO")
        member.size = len(_metadata())
        archive.addfile(member, io.BytesIO(_metadata()))
    return f"{top}.tar.gz"
