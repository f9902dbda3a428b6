"""Bringing a copy into its template's frame."""

import math
from typing import Any

from . import _core
from ._primitives import _pixels
from ._results import Hit
from ._types import DeviceLike, ImageLike


def align(image: ImageLike, hit: Hit, *, device: DeviceLike = None) -> Any:
    """The copy at `hit`, resampled to the template's size and pose, ready to subtract.

    Returns:
        An array in the image's library, with the image's channels and values. It is float32, or
        float64 if the image is, and NaN where the copy lies outside the image.
    """
    if not isinstance(hit, Hit):
        raise TypeError(f"hit must be a Hit, not {type(hit).__name__}")
    if not (hit.scale > 0 and hit.stretch > 0):
        raise ValueError("the hit's scale and stretch must be over 0")
    top_left, top_right, _, bottom_left = hit.corners
    width = round(math.dist(top_left, top_right) / (hit.scale * hit.stretch))
    height = round(math.dist(top_left, bottom_left) / hit.scale)
    pose = (*hit.center, hit.angle, hit.scale, hit.stretch, hit.mirrored)
    return _core.align(_pixels(image), pose, width, height, device)
