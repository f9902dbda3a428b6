"""The array operations.

Each takes arrays from any library, or image files, and treats channels apart. `out` is an array to
fill and return; it must not overlap an input. Otherwise the result is a new array in the input's
library, on its device. `device` is as for `find`.
"""

import functools
import os
import sys
from typing import Any, Literal

import numpy as np
from numpy import asarray, ndarray
from numpy.typing import DTypeLike

from . import _core
from ._files import is_file, load
from ._libraries import dtype_name
from ._types import Array, DeviceLike, ImageLike

_array_types: set[type] = {ndarray}  # known to need no look, which would take a microsecond


def _pixels(image: Any) -> Any:
    if type(image) in _array_types:
        return image
    _refuse_masked(image)
    if is_file(image):
        return load(image)
    if not isinstance(image, ndarray):
        _array_types.add(type(image))
    return image


def _refuse_masked(array: Any) -> None:
    if isinstance(array, ndarray) and type(array) is not ndarray and np.ma.is_masked(array):
        raise TypeError("a masked array's mask would be ignored: pass array.filled(value)")


def integral(
    a: ImageLike, dtype: DTypeLike | None = None, *, out: Any = None, device: DeviceLike = None
) -> Any:
    """The (H+1, W+1) summed-area table, with a zero first row and column.

    Args:
        dtype: int64 for integers and float64 for floats; or "uint32", which is refused if the
            image's sum does not fit.
    """
    return _core.integral(_pixels(a), None if dtype is None else dtype_name(dtype), out, device)


def moment_tables(a: ImageLike, *, out: Any = None, device: DeviceLike = None) -> Any:
    """The summed-area tables of I, I², x·I and y·I, as one (4, H+1, W+1) array."""
    return _core.moment_tables(_pixels(a), out, device)


def window_features(
    a: ImageLike, window: tuple[int, int], *, out: Any = None, device: DeviceLike = None
) -> Any:
    """The mean, variance, x moment and y moment of every (h, w) window.

    Returns:
        (H-h+1, W-w+1, 4) float64, or (H-h+1, W-w+1, channels, 4). The moments are
        Σ(x-x̄)I / (w²h) and Σ(y-ȳ)I / (wh²), about the window's centre.
    """
    return _core.window_features(_pixels(a), window, out, device)


def block_reduce(
    a: ImageLike,
    block: tuple[int, int],
    op: Literal["max", "min", "sum", "mean"] = "max",
    *,
    out: Any = None,
    device: DeviceLike = None,
) -> Any:
    """One value for each (h, w) block. Partial edge blocks count, and NaN propagates.

    A maximum or minimum keeps the type, a sum is int64 or float64, and a mean is float64.
    """
    return _core.block_reduce(_pixels(a), block, op, out, device)


def _type_of(array: Any) -> str:
    dtype = array.dtype if hasattr(array, "dtype") else asarray(array).dtype
    return str(dtype).removeprefix("torch.")


def _as_bytes(array: Any) -> Any:
    """The same memory, with each element's bytes along a new last axis."""
    if array.dtype.hasobject:
        raise TypeError("arrays of Python objects are not supported")
    return array[..., None].view("uint8")


def flip(
    a: Array, axis: int | tuple[int, ...] = 0, *, out: Any = None, device: DeviceLike = None
) -> Any:
    """Reverses axis 0, 1 or (0, 1) in place, with no second buffer, and returns `a`.

    Given `out`, it leaves `a` as it is and writes there instead.
    """
    _refuse_masked(a)
    if out is not None and _type_of(out) != _type_of(a):
        raise TypeError(f"out is {_type_of(out)} but must be {_type_of(a)}")
    if isinstance(a, ndarray) and (a.dtype.kind not in "biufc" or a.itemsize > 16):
        _core.flip(
            _as_bytes(a), axis, True, None if out is None or out is a else _as_bytes(out), device
        )
        return a if out is None else out
    return _core.flip(a, axis, False, out, device)


def row_scan(a: ImageLike, *, out: Any = None, device: DeviceLike = None) -> Any:
    """The running sum along each row: int64 for integers and float64 for floats."""
    return _core.row_scan(_pixels(a), out, device)


def phasor_scan(
    phase: ImageLike, start: complex = 1j, *, out: Any = None, device: DeviceLike = None
) -> Any:
    """z[r, 0] = start and z[r, c] = z[r, c-1] · exp(i · phase[r, c]), without drift.

    float32 phases give complex64, and float64 complex128.
    """
    start = complex(start)
    return _core.phasor_scan(_pixels(phase), start.real, start.imag, out, device)


def add(a: ImageLike, b: ImageLike, *, out: Any = None, device: DeviceLike = None) -> Any:
    """a + b, for arrays of one shape and type. Integers wrap."""
    return _core.add(_pixels(a), _pixels(b), out, device)


@functools.cache
def _load_blas() -> None:
    """Takes NumPy's own, since the idle threads of two would slow each other.

    If NumPy was built with none, the library seeks the system's OpenBLAS.
    """
    for name in ("numpy._core._multiarray_umath", "numpy.core._multiarray_umath"):
        path = getattr(sys.modules.get(name), "__file__", None)
        if path and _core.load_openblas(os.fsencode(path)):
            return


def matmul(a: ImageLike, b: ImageLike, *, out: Any = None, device: DeviceLike = None) -> Any:
    """a @ b, for float32 or float64 matrices, at full precision through NumPy's BLAS or cuBLAS."""
    return _core.matmul(_pixels(a), _pixels(b), out, device, _load_blas)
