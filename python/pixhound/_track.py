"""Motion between two frames: of patches, and of the whole."""

import dataclasses
import enum
from typing import Any, Generic, NamedTuple, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._pictures import Picture, common_form, read_mask
from ._types import ArrayT, DeviceLike, ImageLike

_Array = TypeVar("_Array")


class TrackFlag(enum.IntFlag):
    """The bits of `Field.flags`: why a vector is not valid."""

    FLAT = 1
    """The patch has no contrast."""
    EDGE = 2
    """A lone straight edge: movement along it cannot be seen."""
    AMBIGUOUS = 4
    """No one movement fits precisely, and clearly better than chance."""
    BORDER = 8
    """The movement is greater than the radius."""
    NO_DATA = 16
    """Too much of the patch is outside a frame, masked or not finite."""


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Field(Generic[_Array]):
    """What `track` measures: arrays of one shape, (rows, columns) for a grid or that of the points.

    Attributes:
        x, y: The patches' centres in `before`.
        dx, dy: Their movement, to a fraction of a pixel; NaN for a flat patch or one with no data.
        score: The `zncc` of the patch as it moved, in lightly smoothed frames.
        valid: Whether the vector can be trusted.
        flags: Why not, as `TrackFlag` bits.
        gradient: The derivatives of (dx, dy) by (x, y), with two more axes: `[..., 0, 1]` is that
            of `dx` by `y`.
        error: An estimate of the standard error of the movement, in pixels.
    """

    x: _Array
    y: _Array
    dx: _Array
    dy: _Array
    score: _Array
    valid: _Array
    flags: _Array
    gradient: _Array
    error: _Array

    def columns(self) -> dict[str, NDArray[Any]]:
        """Each array flattened, in NumPy, as `pandas.DataFrame` takes them.

        The gradient becomes `dx_by_x`, `dx_by_y`, `dy_by_x` and `dy_by_y`.
        """
        table = {name: _core.copy(array, name, None).ravel() for name, array in vars(self).items()}
        gradient, error = table.pop("gradient").reshape(-1, 4).T, table.pop("error")
        names = "dx_by_x", "dx_by_y", "dy_by_x", "dy_by_y"
        return table | dict(zip(names, gradient, strict=True)) | {"error": error}

    def __repr__(self) -> str:
        valid = _core.copy(self.valid, "valid", None)
        return f"<Field of {'x'.join(map(str, valid.shape))} vectors, {valid.sum()} valid>"


class Shift(NamedTuple):
    """What `register` measures.

    Attributes:
        dx, dy: What lies at (x, y) in `before` lies at (x + dx, y + dy) in `after`.
        score: The `zncc` of patches spread over the overlap, in lightly smoothed frames.
        overlap: The share of the smaller frame that the other covers.
    """

    dx: float
    dy: float
    score: float
    overlap: float


TrackFlag.__module__ = Field.__module__ = Shift.__module__ = "pixhound"


def _read_frames(before: ImageLike, after: ImageLike) -> tuple[Any, Any]:
    first, second = Picture.read(before, "before"), Picture.read(after, "after")
    common = common_form(first, second)
    return first.converted(common), second.converted(common)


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
    radius: int | None = ...,
    points: ArrayLike | None = ...,
    deform: bool = ...,
    mask: ImageLike | None = ...,
    device: DeviceLike = ...,
) -> Field[ArrayT]: ...
@overload
def track(
    before: ImageLike,
    after: ImageLike,
    *,
    window: int = ...,
    step: int = ...,
    radius: int | None = ...,
    points: ArrayLike | None = ...,
    deform: bool = ...,
    mask: ImageLike | None = ...,
    device: DeviceLike = ...,
) -> Field[NDArray[Any]]: ...
def track(
    before: ImageLike,
    after: ImageLike,
    *,
    window: int = 32,
    step: int = 16,
    radius: int | None = None,
    points: ArrayLike | None = None,
    deform: bool = True,
    mask: ImageLike | None = None,
    device: DeviceLike = None,
) -> Field[Any]:
    """Follows square patches of `before` into `after`.

    Args:
        before, after: Two frames of one size, as arrays, paths or Pillow images.
        window: A patch's side.
        step: The distance between the patches of the grid, which starts at `radius`, or at 8.
        radius: The greatest movement each way. By default, a quarter of the frame.
        points: The (x, y) centres of the patches, in place of a grid.
        deform: Whether patches turn, stretch and bend with the field, or only shift.
        mask: The pixels that count, in both frames.
        device: "cpu", "cuda" or "cuda:N". By default, wherever the frames are.

    Returns:
        A `Field` of arrays in the library of `before`.
    """
    frames = _read_frames(before, after)
    centres = None if points is None else _read_points(points)
    listed = None if centres is None else centres.reshape(-1, 2)
    options = window, step, radius, deform
    arrays = _core.track(*frames, read_mask(mask), options, listed, device)
    if centres is not None:
        arrays = tuple(array.reshape((*centres.shape[:-1], *array.shape[2:])) for array in arrays)
    return Field(*arrays)


def register(
    before: ImageLike,
    after: ImageLike,
    *,
    min_overlap: float = 0.1,
    mask: ImageLike | None = None,
    device: DeviceLike = None,
) -> Shift | None:
    """The shift between two frames, however great, to a fraction of a pixel.

    Args:
        before, after: Two frames, as arrays, paths or Pillow images. They may differ in size.
        min_overlap: The least share of the smaller frame that the other must cover.
        mask: The pixels of `before` that count, and of `after` too if it has the same size.
        device: "cpu", "cuda" or "cuda:N". By default, wherever the frames are.

    Returns:
        None unless one shift stands out from chance, and from all others.
    """
    found = _core.register_frames(
        *_read_frames(before, after), read_mask(mask), min_overlap, device
    )
    return None if found is None else Shift(*found)
