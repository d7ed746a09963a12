"""list_passes.py MODULE...: runs those of CPython's own suite, and lists in ./passed the tests
that pass."""

import os
import resource
import sys
import tempfile
import unittest
from collections.abc import Iterator
from importlib import import_module

PASSED = os.path.abspath("passed")


class Result(unittest.TextTestResult):
    def addSuccess(self, test: unittest.TestCase) -> None:
        with open(PASSED, "a") as passed:
            print(test.id(), file=passed)


def wanted(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for each in suite:
        if isinstance(each, unittest.TestSuite):
            yield from wanted(each)
        elif "VSOCK" not in each.id():  # a network namespace does not confine those sockets
            yield each


def main() -> None:
    # A test opens all that it may, and three contexts draw on one host's limit.
    share = min(resource.getrlimit(resource.RLIMIT_NOFILE)[1] // 4, 4096)
    resource.setrlimit(resource.RLIMIT_NOFILE, (share, share))
    tempfile.tempdir = os.getcwd()
    # Without this, a test may use the network.
    setattr(import_module("test.support"), "use_resources", [])
    suite = unittest.defaultTestLoader.loadTestsFromNames(
        [f"test.test_{name}" for name in sys.argv[1:]])
    unittest.TextTestRunner(resultclass=Result).run(unittest.TestSuite(wanted(suite)))


if __name__ == "__main__":
    main()
