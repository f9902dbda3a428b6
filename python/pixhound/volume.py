"""Upright matching in three dimensions, on arrays of shape (D, H, W).

>>> for hit in ph.volume.find(scan, scan[40:72, 100:132, 90:122]):
...     print(hit.x, hit.y, hit.z, hit.score)
"""

from typing import Any, Literal, NamedTuple, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core, _files
from ._libraries import dtype_name
from ._pictures import Picture, common_form, is_plain
from ._types import Array, DeviceLike

__all__ = ["Hit", "best", "find", "score_map"]

_Method = Literal["zncc", "ssd"]

# In the extension's order.
_OPTIONS = "method", "mask", "device", "threshold", "limit", "overlap", "subpixel", "exhaustive"


class Hit(NamedTuple):
    """One place where a template matches: `volume[z : z + depth, y : y + height, x : x + width]`.

    Attributes:
        x, y, z, width, height, depth: The box, in whole voxels.
        score: The method's value there.
        difference: The root mean square of window minus template, in voxel values.
        center: (x, y, z), where voxel centres lie on integers.
    """

    x: int
    y: int
    z: int
    width: int
    height: int
    depth: int
    score: float
    difference: float
    center: tuple[float, float, float]


def _read(value: Any, name: str) -> Picture:
    if _files.is_file(value):
        raise TypeError(f"{name} must be an array: use numpy.load, or numpy.stack of ph.frames")
    return Picture.read(value, name)


def _pair(volume: Any, template: Any) -> tuple[Any, ...]:
    """The two as the extension takes them. Other types than matching's are converted, whole."""
    if is_plain(volume) and is_plain(template):
        return volume, template
    given = _read(volume, "the volume"), _read(template, "the template")
    are_volumes = all(len(one.shape) == 3 and all(one.shape) for one in given)
    if not are_volumes or all(one.is_plain for one in given):
        return tuple(one.pixels for one in given)
    rows = [Picture(one.pixels.reshape(one.shape[0], -1), one.name, False) for one in given]
    common = common_form(rows[0], rows[1])
    return tuple(rows[i].converted(common).reshape(given[i].shape) for i in (0, 1))


def _search(volume: Any, template: Any, *, is_best: bool, **options: Any) -> list[Hit]:
    arguments: list[Any] = [
        *_pair(volume, template),
        *(options[name] for name in _OPTIONS),
        is_best,
    ]
    return list(map(Hit._make, _core.volume_find(*arguments)))


def find(
    volume: Array,
    template: Array,
    *,
    method: _Method = "zncc",
    threshold: float | None = None,
    limit: int | None = None,
    overlap: float = 0.3,
    mask: Array | None = None,
    subpixel: bool = False,
    exhaustive: bool = False,
    device: DeviceLike = None,
) -> list[Hit]:
    """Every place that meets the threshold and that none of its 26 neighbours beats, best first.

    Args:
        volume: An array of shape (D, H, W) from NumPy, PyTorch, CuPy or JAX. One of uint8,
            uint16, int16, float32 or float64 is read a block at a time, and may be memory-mapped.
        template: The same, with the volume's dtype. Voxels that hold NaN do not count.
        method: "zncc", where higher is better, or "ssd", where lower is.
        threshold: The worst score to accept. For "zncc" it defaults to 0.9; "ssd" needs it or
            `limit`.
        limit: At most this many hits.
        overlap: The greatest intersection over union of two hits, from 0 to 1.
        mask: Of the template's shape. Only its non-zero voxels count.
        subpixel: Refine each hit's `center` to a fraction of a voxel.
        exhaustive: Score every position, for checking and timing. The hits are the same.
        device: "cpu", "cuda" or "cuda:N". By default, wherever the arrays are.

    Raises:
        ValueError: For a bad value, such as a template larger than the volume.
        TypeError: For a bad type.
        RuntimeError: If the GPU is missing or fails.
    """
    return _search(**locals(), is_best=False)


def best(
    volume: Array,
    template: Array,
    *,
    method: _Method = "zncc",
    threshold: float | None = None,
    limit: int | None = None,
    overlap: float = 0.3,
    mask: Array | None = None,
    subpixel: bool = False,
    exhaustive: bool = False,
    device: DeviceLike = None,
) -> Hit | None:
    """The best place for the template, however poor.

    It takes the arguments of `find`, though `limit` and `overlap` cannot change the answer. It
    returns None if no place meets a given `threshold`, or every window holds NaN.
    """
    return next(iter(_search(**locals(), is_best=True)), None)


@overload
def score_map(
    volume: NDArray[Any],
    template: Array,
    *,
    method: _Method = ...,
    mask: Array | None = ...,
    dtype: DTypeLike | None = ...,
    out: NDArray[Any] | None = ...,
    device: DeviceLike = ...,
) -> NDArray[np.floating[Any]]: ...
@overload
def score_map(
    volume: Array,
    template: Array,
    *,
    method: _Method = ...,
    mask: Array | None = ...,
    dtype: DTypeLike | None = ...,
    out: Array | None = ...,
    device: DeviceLike = ...,
) -> Any: ...
def score_map(
    volume: Array,
    template: Array,
    *,
    method: _Method = "zncc",
    mask: Array | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    device: DeviceLike = None,
) -> Any:
    """The score of every position, as a (D-d+1, H-h+1, W-w+1) array in the volume's library.

    Args:
        volume, template, method, mask, device: As for `find`.
        dtype: "float32", which is the default, or "float64".
        out: An array to fill and return, which may be memory-mapped. Its type stands for `dtype`.
    """
    volume, template = _pair(volume, template)
    if dtype is None:
        dtype = "float32" if out is None else _core.inspect(out, "out")[0]
    return _core.volume_map(volume, template, method, mask, device, dtype_name(dtype), out)
