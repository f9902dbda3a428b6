"""Arrays, paths and Pillow images as one kind of thing, and the form that two of them share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core, _files
from ._decoding import LastChannel, Page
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
        "_ground",
        "channels",
        "dtype",
        "is_file",
        "is_turned",
        "last_channel",
        "may_need_turning",
        "name",
        "pixels",
        "shape",
    )

    def __init__(self, pixels: Any, name: str, is_file: bool, form: Form | None = None) -> None:
        self.pixels, self.name, self.is_file, self._form = pixels, name, is_file, form
        self.dtype, self.shape = _core.inspect(pixels, name)
        self.channels = self.shape[2] if len(self.shape) == 3 else 1
        has_alpha = is_file and self.channels in (2, 4)
        self.last_channel = LastChannel.IS_ALPHA if has_alpha else LastChannel.IS_DATA
        self.is_turned = self.may_need_turning = False
        self._ground: int | None = None

    @classmethod
    def of_page(cls, page: Page, name: str, is_file: bool = True) -> "Picture":
        picture = cls(page.pixels, name, is_file)
        _, picture.last_channel, picture.is_turned, picture.may_need_turning = page
        return picture

    @classmethod
    def read(cls, value: Any, name: str) -> "Picture":
        if _files.is_file(value):
            page = _files.decode(value)
            picture = cls.of_page(page, name)
            if isinstance(page.pixels, np.memmap) and picture.channels not in (1, 3):
                picture.is_file = False  # a .npy array does not say what its last channel is
            return picture
        if isinstance(value, np.ndarray):
            check_unmasked(value, name)
        elif not hasattr(value, "__dlpack__") and hasattr(value, "__array__"):
            if isinstance(getattr(value, "_meta", None), np.ma.MaskedArray):
                value = value.compute()  # Dask's conversion would drop the mask
                check_unmasked(value, name)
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
        return self.channels - (self.last_channel != LastChannel.IS_DATA)

    @property
    def may_hold_data(self) -> bool:
        """In what the file calls alpha, as a TIFF's infrared band is."""
        return self.last_channel == LastChannel.MAY_BE_ALPHA

    @property
    def ground(self) -> int:
        """What an image with alpha is laid on to be searched for this template; 0 for nothing."""
        if self._ground is None:
            self._ground = self.colours < self.channels and _core.choose_ground(self.pixels)
        return self._ground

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
        pixels = _core.copy(self.pixels, self.name, None)
        page = Page(pixels, self.last_channel, self.is_turned, self.may_need_turning)
        return Picture.of_page(page, self.name, self.is_file)

    def converted(self, common: Form | None, keep_alpha: bool = False) -> Any:
        """The pixels in the common form, in their own library and on their own device."""
        pixels = self.pixels
        colours = common[1] if common and self.is_file else self.colours
        channels = colours + (keep_alpha and self.channels > self.colours)
        if common and common[5] and not keep_alpha:
            pixels = _core.lay_on_ground(pixels, common[5])
        if common is None or (self.dtype == common[0] and colours == self.colours):
            return pixels if channels == self.channels else pixels[..., :channels]
        if isinstance(pixels, np.ndarray):
            return _core.convert(pixels, self.form, common, channels)
        converted = _core.convert(self.on_host(), self.form, common, channels)
        return _core.copy(converted, self.name, pixels)

    def conversion_key(self, common: Form | None, keep_alpha: bool = False) -> object:
        """Equal for common forms that convert it alike, and None if they leave it alone."""
        if common is None:
            return None
        dtype, colours, _, _, white, ground = common
        ground = 0 if keep_alpha else ground
        if self.dtype == dtype and (colours == self.colours or not self.is_file):
            return ground or None
        return dtype, colours, white, ground

    def choose_alpha(self, alpha: bool | None, pixels: Any) -> bool | None:
        """The `alpha` to prepare these converted pixels with, given the caller's."""
        if alpha is not None or not self.is_file or (self.may_hold_data and pixels.shape[2] == 4):
            return alpha
        return self.colours < self.channels


def check_unmasked(array: Any, name: str) -> None:
    if type(array) is not np.ndarray and np.ma.is_masked(array):
        raise TypeError(f"{name} is a masked array: fill it with NaN")


def common_form(a: Picture, b: Picture, alpha: bool | None = None) -> Form | None:
    """What the two must be converted to before they are compared; None if they need not be.

    `b` is the template, if there is one, and `alpha` is the caller's setting for it.
    """
    for turned, other in ((a, b), (b, a)):
        if turned.is_turned and other.may_need_turning:
            raise ValueError(
                f"{turned.name} is turned by its EXIF orientation, but {other.name} was made by "
                "Pillow from a photograph that may or may not be: apply ImageOps.exif_transpose "
                "as soon as that is opened"
            )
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
    if colours_differ and not {a.colours, b.colours} <= {1, 3, 4}:
        raise ValueError(f"{a.name} has {a.colours} channels but {b.name} has {b.colours}")
    ground = b.ground if a.colours < a.channels and alpha is not False else 0
    if a.dtype == b.dtype and a.is_plain and not colours_differ and not ground:
        return None
    dtype, _, least, greatest, white, _ = _core.common_form(a.form, b.form)
    return dtype, min(a.colours, b.colours), least, greatest, white, ground


def read_mask(mask: Any) -> Any:
    """An array as it is. Of a file or Pillow image, the pixels that are neither black nor clear."""
    if not _files.is_file(mask):
        return mask
    picture = Picture.read(mask, "the mask")
    pixels = np.atleast_3d(picture.pixels)
    is_set = (pixels != 0) & (pixels == pixels)  # a missing sample counts as zero
    has_alpha = picture.channels in (2, 4) and not picture.is_file
    colours = picture.colours - has_alpha
    return is_set[..., :colours].any(2) & is_set[..., colours:].all(2)
