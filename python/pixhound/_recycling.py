"""Memory for large NumPy results.

The C allocator returns large blocks to the system, so each new one is faulted in and cleared, which
takes longer than most operations. The latest result to die lends its block to the next of its size.
"""

import collections
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MOST_BYTES = 256 << 20

_spare: collections.deque[NDArray[np.uint8]] = collections.deque(maxlen=1)


class _Lease:
    """The base of a result, which lives as long as any view of that."""

    def __init__(self, block: NDArray[np.uint8], shape: tuple[int, ...], dtype: np.dtype[Any]):
        self._block, self._spare = block, _spare
        self.__array_interface__ = block.view(dtype).reshape(shape).__array_interface__

    def __del__(self) -> None:
        self._spare.append(self._block)


def large_empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """numpy.empty, for the extension's large results."""
    size = math.prod(shape) * dtype.itemsize
    if size > _MOST_BYTES:
        return np.empty(shape, dtype)
    try:
        block = _spare.pop()
    except IndexError:
        block = None
    if block is None or block.size != size:
        block = np.empty(size, np.uint8)
    return np.asarray(_Lease(block, shape, dtype))
