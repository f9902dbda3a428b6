import zlib

import numpy as np
import pytest
from support import save, texture


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def rng(request):
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


@pytest.fixture
def scene(rng):
    """The pixels of scene.png, which holds part.png at x 70, y 40."""
    pixels = texture(rng, 120, 160)
    save("scene.png", pixels)
    save("part.png", pixels[40:72, 70:110])
    return pixels
