"""Following patches from one frame to the next."""

import dataclasses
import enum
from typing import Any, Generic, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._pictures import Picture, common_form
from ._types import ArrayT, DeviceLike, ImageLike

_Array = TypeVar("_Array")


class TrackFlag(enum.IntFlag):
    """The bits of `Field.flags`: why a vector is not valid."""

    FLAT = 1
    """The patch has no contrast."""
    EDGE = 2
    """A lone straight edge: movement along it cannot be seen."""
    AMBIGUOUS = 4
    """Another peak is nearly as good."""
    BORDER = 8
    """The peak lies on the border of the search area."""
    NO_DATA = 16
    """The patch leaves the frame, or holds NaN or infinity."""


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Field(Generic[_Array]):
    """What `track` measures: arrays of one shape, (rows, columns) for a grid or that of the points.

    Attributes:
        x, y: The patches' centres in `before`.
        dx, dy: Their movement, to a fraction of a pixel; NaN for a flat patch or one with no data.
        score: The `zncc` at the peak.
        valid: Whether the vector can be trusted.
        flags: Why not, as `TrackFlag` bits.
    """

    x: _Array
    y: _Array
    dx: _Array
    dy: _Array
    score: _Array
    valid: _Array
    flags: _Array

    def columns(self) -> dict[str, NDArray[Any]]:
        """Each array flattened, in NumPy, as `pandas.DataFrame` takes them."""
        return {name: _core.copy(array, name, None).ravel() for name, array in vars(self).items()}

    def __repr__(self) -> str:
        valid = _core.copy(self.valid, "valid", None)
        return f"<Field of {'x'.join(map(str, valid.shape))} vectors, {valid.sum()} valid>"


TrackFlag.__module__ = Field.__module__ = "pixhound"


def _read_points(points: Any) -> NDArray[np.float64]:
    is_foreign = hasattr(points, "__dlpack__") and not isinstance(points, np.ndarray)
    centres = np.asarray(_core.copy(points, "points", None) if is_foreign else points, np.float64)
    if centres.shape == (0,):
        return centres.reshape(0, 2)
    if centres.ndim < 2 or centres.shape[-1] != 2:
        raise ValueError(f"points has shape {centres.shape} but must be a list of (x, y)")
    return np.require(centres, requirements=("C", "A"))


@overload
def track(  # type: ignore[overload-overlap]
    before: ArrayT,
    after: ArrayT,
    *,
    window: int = ...,
    step: int = ...,
    radius: int = ...,
    points: ArrayLike | None = ...,
    device: DeviceLike = ...,
) -> Field[ArrayT]: ...
@overload
def track(
    before: ImageLike,
    after: ImageLike,
    *,
    window: int = ...,
    step: int = ...,
    radius: int = ...,
    points: ArrayLike | None = ...,
    device: DeviceLike = ...,
) -> Field[NDArray[Any]]: ...
def track(
    before: ImageLike,
    after: ImageLike,
    *,
    window: int = 32,
    step: int = 16,
    radius: int = 8,
    points: ArrayLike | None = None,
    device: DeviceLike = None,
) -> Field[Any]:
    """Follows square patches of `before` into `after`.

    Args:
        before, after: Two frames of one size, as arrays, paths or Pillow images.
        window: A patch's side.
        step: The distance between the patches of the grid, which starts at `radius`.
        radius: The greatest movement each way.
        points: The (x, y) centres of the patches, in place of a grid.
        device: "cpu", "cuda" or "cuda:N". By default, wherever the frames are.

    Returns:
        A `Field` of arrays in the library of `before`.
    """
    frames = Picture.read(before, "before"), Picture.read(after, "after")
    common = common_form(*frames)
    first, second = (frame.converted(common) for frame in frames)
    centres = None if points is None else _read_points(points)
    listed = None if centres is None else centres.reshape(-1, 2)
    arrays = _core.track(first, second, (window, step, radius), listed, device)
    if centres is not None:
        arrays = tuple(array.reshape(centres.shape[:-1]) for array in arrays)
    return Field(*arrays)
