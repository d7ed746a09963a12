"""What the tests of the Python package share. Results are printed as TAP, for tests/run."""

import itertools
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("BUILD", "build")).resolve()
SIGNATURES = str(BUILD / "tests/fixtures/functions/signatures.so")
numbers = itertools.count(1)


def pytest_collection_finish(session):
    print(f"1..{len(session.items)}")


def pytest_collectreport(report):
    if report.failed:
        print(textwrap.indent(report.longreprtext, "# "), file=sys.__stdout__)


def pytest_report_teststatus(report):
    return report.outcome, "", ""


def pytest_runtest_logreport(report):
    if report.when == "call" or not report.passed:
        skip = f" # skip {report.longrepr[2]}" if report.skipped else ""
        print(f"{'not ' * report.failed}ok {next(numbers)} - {report.head_line}{skip}", flush=True)
    if report.failed:
        print(textwrap.indent(report.longreprtext + "\n" + report.capstderr, "# "))


@pytest.fixture(autouse=True)
def sandbox(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


def compile_library(path, code, *flags):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cc", "-shared", "-fPIC", "-o", path, "-xc", "-", "-xnone", *flags],
                   input=code, text=True, check=True)
    return os.path.abspath(path)


def run_python(code, *arguments):
    """In a process of its own, with SIGNATURES defined. Gives all that it prints."""
    script = f"import berth\nSIGNATURES = {SIGNATURES!r}\n{textwrap.dedent(code)}"
    Path("script.py").write_text(script)
    done = subprocess.run([sys.executable, "-B", "script.py", *arguments], text=True, timeout=120,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert done.returncode == 0, done.stdout
    return done.stdout
