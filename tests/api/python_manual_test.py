"""The manual's page for Python, and the sample."""

import doctest
import math
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def test_the_examples():
    page = ROOT / "docs/python.md"
    Path("model.c").write_text(re.search(r"```c\n(.*?)```", page.read_text(), re.DOTALL)[1])
    for examples in page, ROOT / "README.md":
        results = doctest.testfile(str(examples), module_relative=False,
                                   optionflags=doctest.ELLIPSIS)
        assert results.attempted and not results.failed


def circuits(*ohms):
    return subprocess.run([sys.executable, "-B", ROOT / "samples/circuits/circuits.py", *ohms],
                          text=True, check=True, stdout=subprocess.PIPE).stdout.splitlines()


def test_simulations_at_once_give_the_results_of_lone_runs():
    resistors = "500", "1000", "2000", "4000"
    together = circuits(*resistors)
    assert together[:4] == [circuits(ohms)[0] for ohms in resistors]
    assert math.isclose(float(together[1].split()[2]), 5 * (1 - math.exp(-1)), rel_tol=1e-6)
    for ohms in resistors:
        assert re.findall(r"filter of (\d+)", Path("runs", ohms, "log").read_text()) == [ohms]
        assert f"filter of {ohms} ".encode() in Path("runs", ohms, "result.raw").read_bytes()
    assert together[4:] == ["give_up exited with 3", "stumble crashed with signal 11, in stumble"]
