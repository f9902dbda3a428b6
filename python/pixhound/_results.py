"""What searches return."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Point = tuple[float, float]


class Hit(NamedTuple):
    """One place where a template matches. `pandas.DataFrame(hits)` gives a column a field.

    Attributes:
        x, y, width, height: The upright box, in whole pixels.
        score: The method's value there.
        difference: The root mean square of window minus template, in pixel values.
        center: (x, y), where pixel centres lie on integers.
        angle: Degrees counter-clockwise as displayed, in (-180, 180].
        scale: The size in the image over the template's.
        corners: The template's outer corners as (x, y), clockwise from its top left.
        mismatch: The worst local disagreement, from 0 to 1; None if the hit was not verified.
        mirrored: Whether the template was flipped left to right before it was turned.
        stretch: The scale along the template's x axis over that along its y axis, which is `scale`.
    """

    x: int
    y: int
    width: int
    height: int
    score: float
    difference: float
    center: Point
    angle: float
    scale: float
    corners: tuple[Point, Point, Point, Point]
    mismatch: float | None = None
    mirrored: bool = False
    stretch: float = 1.0

    @property
    def matrix(self) -> NDArray[np.float64]:
        """2x3: from an offset (u, v, 1) from the template's centre to a place in the image."""
        from . import _core  # which imports this module

        pose = (*self.center, self.angle, self.scale, self.stretch, self.mirrored)
        return np.array(_core.hit_matrix(pose))

    def __repr__(self) -> str:
        text = (
            f"Hit(x={self.x}, y={self.y}, width={self.width}, height={self.height}, "
            f"score={self.score:.6g}, difference={self.difference:.4g}, "
            f"center=({round(self.center[0], 3)}, {round(self.center[1], 3)})"
        )
        if (self.angle, self.scale) != (0, 1):
            text += f", angle={self.angle:.2f}, scale={self.scale:.4g}"
        if self.stretch != 1:
            text += f", stretch={self.stretch:.4g}"
        if self.mirrored:
            text += ", mirrored=True"
        if self.mismatch is not None:
            text += f", mismatch={self.mismatch:.3f}"
        return text + ")"


Hit.__module__ = "pixhound"
