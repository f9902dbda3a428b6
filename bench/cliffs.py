"""The pictures on which bounds reject least."""

from collections.abc import Iterator

import numpy as np

import pixhound as ph

from .matching import match, usual_size
from .rows import Row, Setup


def cliffs(setup: Setup) -> Iterator[Row]:
    """Noise, a smooth sky, frames where every window ties, and ruled lines."""
    scenes, size = setup.scenes, usual_size(setup)
    y, x = np.indices(size)
    noise = scenes.rng.integers(0, 256, size, np.uint8)
    absent = noise[:48, :48].T.copy()
    yield match(setup, "noise", ph.best, noise, absent)

    sky = 60 + 120 * y / size[0] + 20 * np.sin(x / 500) + scenes.rng.normal(0, 1, size)
    for dtype in scenes.pick("uint8", "float32"):
        image = sky.astype(dtype)
        name = f"sky, {dtype}, template 400x300, 0.9"
        yield match(setup, name, ph.find, image, image[600:900, 700:1100].copy(), threshold=0.9)

    yield match(setup, "blank, ssd", ph.best, np.full(size, 240, np.uint8), absent, method="ssd")
    dither = ((x + y) % 2).astype(np.float32)
    yield match(setup, "dither, float32", ph.best, dither, absent.astype(np.float32))
    ruled = np.where(y % 40 == 0, 120 + y // 8 % 100, 250).astype(np.uint8)
    yield match(setup, "ruled lines, by default", ph.find, ruled, ruled[30:54, :60].copy())
