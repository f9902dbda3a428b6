import sys
import zlib

import numpy as np
import pytest


def pytest_runtest_setup(item):
    if item.get_closest_marker("linux") and sys.platform != "linux":
        pytest.skip("for Linux")
    if item.get_closest_marker("posix") and sys.platform == "win32":
        pytest.skip("not for Windows")


@pytest.fixture
def rng(request):
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))
