"""Volumes, beside scikit-image's match_template on the CPU."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from skimage.feature import match_template

import pixhound as ph

from .rows import Row, Setup


def _scene(side: int, part: int) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """A smooth and grainy volume of bytes, a noisy cut from it, and a cut from elsewhere."""
    rng = np.random.default_rng(0)
    smooth = rng.standard_normal((side + part, side, side), np.float32)
    for _ in range(3):  # a Gaussian of 3 voxels, along each axis in turn
        rows = cv2.GaussianBlur(smooth.reshape(-1, smooth.shape[2]), (19, 1), 3)
        smooth = np.ascontiguousarray(rows.reshape(smooth.shape).transpose(2, 0, 1), np.float32)
    scan = 128 + 28 * smooth / smooth.std() + 3 * rng.standard_normal(smooth.shape, np.float32)
    start = side // 3
    cut = scan[start:, start + 1 :, start + 2 :][:part, :part, :part]
    arrays = scan[:side], cut + rng.normal(0, 3, cut.shape), scan[side:, :part, :part]
    volume, template, stranger = (array.round().clip(0, 255).astype(np.uint8) for array in arrays)
    return volume, template, stranger


def volumes(setup: Setup) -> Iterator[Row]:
    """Maps and searches of a 256³ volume with a 32³ template, which is not prepared."""
    machine = setup.machine
    side, part = (128, 16) if setup.scenes.is_quick else (256, 32)
    volume, template, stranger = _scene(side, part)
    floats = volume.astype(np.float32), template.astype(np.float32)
    theirs = machine.seconds(partial(match_template, *floats))
    resident, resident_floats = (next(machine.frames(array)) for array in (volume, floats[0]))
    ball = np.linalg.norm(np.indices(template.shape) - (part - 1) / 2, axis=0) < part / 2
    for name, target, call in (
        ("map", 8, partial(ph.volume.score_map, resident, template)),
        ("map, float32", 8, partial(ph.volume.score_map, resident_floats, floats[1])),
        ("map, masked by a ball", 2, partial(ph.volume.score_map, resident, template, mask=ball)),
        ("best", 80, partial(ph.volume.best, resident, template)),
        ("all above 0.9", 40, partial(ph.volume.find, resident, template)),
        ("best, with no copy", 6, partial(ph.volume.best, resident, stranger)),
    ):
        seconds = machine.seconds(call)
        yield Row(f"{name}, {side}³ by {part}³", seconds, "scikit-image", theirs, target=target)
