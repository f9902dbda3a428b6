"""A shape's edges as arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# pxh_edge, with its points as complex numbers.
_EDGE = np.dtype(
    [("place", complex), ("normal", complex), ("length", float), ("is_shown", bool)], align=True
)


def read_edges(packed: bytes) -> NDArray[Any]:
    return np.frombuffer(packed, _EDGE)
