"""list_passes.py MODULE...: runs those of CPython's own suite, and lists in ./passed the tests
that pass."""

import os
import sys
import tempfile
import unittest
from importlib import import_module


class Result(unittest.TextTestResult):
    def addSuccess(self, test: unittest.TestCase) -> None:
        with open(PASSED, "a") as passed:
            print(test.id(), file=passed)


PASSED = os.path.abspath("passed")
tempfile.tempdir = os.getcwd()
# Without this, a test may use the network.
setattr(import_module("test.support"), "use_resources", [])
suite = unittest.defaultTestLoader.loadTestsFromNames(
    [f"test.test_{name}" for name in sys.argv[1:]])
unittest.TextTestRunner(resultclass=Result).run(suite)
