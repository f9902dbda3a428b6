"""Arrays, paths and Pillow images as one kind of thing, and the form that two of them share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core, _files
from ._types import Form

# The types that matching takes; the first three have a form whatever their values.
_SMALL_INTEGERS = frozenset(map(np.dtype, ("uint8", "uint16", "int16")))
_PIXEL_TYPES = _SMALL_INTEGERS | frozenset(map(np.dtype, ("float32", "float64")))

# (class, dtype) of arrays that have been seen to need no conversion.
_plain_kinds: set[tuple[type, Any]] = {(np.ndarray, dtype) for dtype in _PIXEL_TYPES}


def is_plain(value: Any) -> bool:
    """A quick test for an array that the extension takes as it is. False only means slower."""
    try:
        return (type(value), value.dtype) in _plain_kinds
    except (AttributeError, TypeError):
        return False


class Picture:
    """Pixels, and whether they came from a file or Pillow, where channels have a known meaning."""

    __slots__ = (
        "_form",
        "channels",
        "dtype",
        "is_file",
        "may_hold_data",
        "name",
        "pixels",
        "shape",
    )

    def __init__(self, pixels: Any, name: str, is_file: bool, form: Form | None = None) -> None:
        self.pixels, self.name, self.is_file, self._form = pixels, name, is_file, form
        self.dtype, self.shape = _core.inspect(pixels, name)
        self.channels = self.shape[2] if len(self.shape) == 3 else 1
        self.may_hold_data = False  # in a file's fourth channel, as a TIFF's infrared band is

    @classmethod
    def read(cls, value: Any, name: str) -> "Picture":
        if _files.is_file(value):
            picture = cls(_files.decode(value), name, True)
            if isinstance(picture.pixels, np.memmap) and picture.channels not in (1, 3):
                picture.is_file = False  # a .npy array's last channel may be data
            picture.may_hold_data = picture.channels == 4 and _files.is_tiff(value)
            return picture
        if isinstance(value, np.ndarray):
            if type(value) is not np.ndarray and np.ma.is_masked(value):
                raise TypeError(f"{name} is a masked array: fill it with NaN, or use mask=")
        elif not hasattr(value, "__dlpack__") and hasattr(value, "__array__"):
            value = np.asarray(value)  # once, since it may be read from disk or computed
        picture = cls(value, name, False)
        if picture.is_plain and (type(value) is np.memmap or not isinstance(value, np.ndarray)):
            dtype = getattr(value, "dtype", None)
            if dtype is not None and dtype.__hash__ is not None:
                _plain_kinds.add((type(value), dtype))
        return picture

    @property
    def is_plain(self) -> bool:
        return self.dtype in _PIXEL_TYPES

    @property
    def colours(self) -> int:
        """The channels that are not a file's alpha."""
        return self.channels - (self.is_file and self.channels in (2, 4))

    @property
    def form_depends_on_values(self) -> bool:
        return self.dtype not in _SMALL_INTEGERS and self.dtype != bool

    @property
    def form(self) -> Form:
        if self._form is None:
            no_pixels = np.empty((0, 0, self.channels), self.dtype)
            self._form = _core.form_of(self.on_host() if self.form_depends_on_values else no_pixels)
        return self._form

    def on_host(self) -> NDArray[Any]:
        pixels = self.pixels
        return pixels if isinstance(pixels, np.ndarray) else _core.copy(pixels, self.name, None)

    def copy(self) -> "Picture":
        """A copy in host memory, which the caller can no longer change."""
        copy = Picture(_core.copy(self.pixels, self.name, None), self.name, self.is_file)
        copy.may_hold_data = self.may_hold_data
        return copy

    def converted(self, common: Form | None, keep_alpha: bool = False) -> Any:
        """The pixels in the common form, in their own library and on their own device."""
        colours = common[1] if common and self.is_file else self.colours
        channels = colours + (keep_alpha and self.channels > self.colours)
        if common is None or (self.dtype == common[0] and colours == self.colours):
            return self.pixels if channels == self.channels else self.pixels[..., :channels]
        pixels = _core.convert(self.on_host(), self.form, common, channels)
        is_numpy = isinstance(self.pixels, np.ndarray)
        return pixels if is_numpy else _core.copy(pixels, self.name, self.pixels)


def common_form(a: Picture, b: Picture) -> Form | None:
    """What the two must be converted to before they are compared; None if they need not be."""
    if a.is_file != b.is_file:
        array, file = (b, a) if a.is_file else (a, b)
        if array.channels > 1:
            raise ValueError(
                f"{array.name} is a colour array, whose channel order is unknown, but {file.name} "
                'is from a file or Pillow: read it with ph.load(path, order="rgb") or order="bgr"'
            )
    elif not a.is_file and a.dtype != b.dtype:
        are_integers = a.dtype.kind in "iu" and b.dtype.kind in "iu"
        if not are_integers or (a.is_plain and b.is_plain):
            raise ValueError(f"{a.name} is {a.dtype} but {b.name} is {b.dtype}")
    colours_differ = (a.is_file or b.is_file) and a.colours != b.colours
    if a.dtype == b.dtype and a.is_plain and not colours_differ:
        return None
    return _core.common_form(a.form, b.form)


def read_mask(mask: Any) -> Any:
    """An array as it is. Of a file or Pillow image, the pixels that are neither black nor clear."""
    if not _files.is_file(mask):
        return mask
    picture = Picture.read(mask, "the mask")
    is_set = np.atleast_3d(picture.pixels) != 0
    return is_set[..., : picture.colours].any(2) & is_set[..., picture.colours :].all(2)
