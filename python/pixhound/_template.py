"""Prepared templates."""

from operator import is_
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._decoding import LastChannel
from ._edges import read_edges
from ._options import NO_SETTINGS, Settings
from ._pictures import Picture, read_mask
from ._types import Form, ImageLike, Kind, Method, Polarity, Range

if TYPE_CHECKING:
    from ._core import _Prepared

_RANGES = ("angle", "scale", "stretch")


class Template:
    """A template prepared once for any number of searches, threads and devices.

    It goes wherever a template does, holds its own copy of the pixels, and pickles. A call that
    names another method, mask or range than the template's own is refused.

    Args:
        pixels: An array of shape (H, W) or (H, W, 1..4), a path or a Pillow image.
        method: "zncc", "ncc", "ccoeff", "ccorr", "ssd", "ssd_normed", "moments" or "shape".
        mask: Of the template's size; only its non-zero pixels count.
        alpha: True if the last of two or four channels is alpha, which becomes the mask; False if
            an array's channels are all data, or to ignore a file's alpha. By default a file's
            alpha and an array's fourth channel are alpha.
        angle: (low, high) or one value, in degrees counter-clockwise as displayed.
        scale: (low, high) or one value, of the size in the image over the template's.
        stretch: (low, high) or one value, of the scale along the template's x axis over `scale`.
        angle_step: Only its multiples, within `angle` or a full turn.
        mirror: Also the template flipped left to right before it is turned.
        polarity: "same"; "either" for the same figure in any ink on any ground; or, for "shape",
            "local", which lets each edge choose its own sign.
        contrast: For "shape", the least step of an edge in pixel values. By default it is chosen
            from the noise.
    """

    __slots__ = ("__weakref__", "_converted", "_own", "_picture", "_plain", "_settings")

    def __init__(
        self,
        pixels: ImageLike,
        *,
        method: Method = "zncc",
        mask: ImageLike | None = None,
        alpha: bool | None = None,
        angle: Range | float | None = None,
        scale: Range | float | None = None,
        stretch: Range | float | None = None,
        angle_step: float | None = None,
        mirror: bool = False,
        polarity: Polarity = "same",
        contrast: float | None = None,
    ) -> None:
        picture = Picture.read(pixels, "the template").copy()
        if mask is not None:
            mask = _core.copy(read_mask(mask), "the mask", None)
        self._set_up(
            picture,
            Settings(
                method, mask, alpha, angle, scale, stretch, angle_step, mirror, polarity, contrast
            ),
        )

    def _set_up(self, picture: Picture, settings: Settings) -> None:
        self._picture, self._settings = picture, settings
        self._converted: dict[object, _Prepared] = {}
        self._own = self._prepare(None if picture.is_plain else picture.form)
        # What a plain array can be searched with, with no further look at either.
        self._plain = self._own if picture.is_plain and not picture.is_file else None
        self._settings = settings._replace(
            method=cast(Method, str(settings.method)),
            angle=_as_range(settings.angle),
            scale=_as_range(settings.scale),
            stretch=_as_range(settings.stretch),
            polarity=cast(Polarity, str(settings.polarity)),
        )

    def _prepare(self, common: Form | None) -> "_Prepared":
        key = self._picture.conversion_key(common, keep_alpha=True)
        if key not in self._converted:
            self._converted[key] = prepare_picture(self._picture, common, self._settings)
        return self._converted[key]

    def _check_agrees(self, named: Settings) -> None:
        if all(map(is_, named, NO_SETTINGS)):
            return
        own = self._settings
        for name, value, default, held in zip(own._fields, named, NO_SETTINGS, own, strict=True):
            if value is default or name == "mask":
                continue
            if (_as_range(value) if name in _RANGES else value) != held:
                raise ValueError(f"the Template has {name}={held!r}, not {value!r}")
        if named.mask is not None:
            mask = _core.copy(read_mask(named.mask), "the mask", None)
            if own.mask is None or not np.array_equal(mask != 0, own.mask != 0):
                raise ValueError("the Template was not made with this mask: give it to Template")

    @property
    def width(self) -> int:
        return self._picture.shape[1]

    @property
    def height(self) -> int:
        return self._picture.shape[0]

    @property
    def method(self) -> Method:
        return self._settings.method

    @property
    def angle(self) -> Range | None:
        return _as_range(self._settings.angle)

    @property
    def scale(self) -> Range | None:
        return _as_range(self._settings.scale)

    @property
    def kind(self) -> Kind:
        """What the template was taken for, which decides what counts as a copy of it."""
        return _core.kind(self._own)

    @property
    def edges(self) -> NDArray[np.float64]:
        """The points that "shape" looks for, as rows of (x, y) in the template's pixels.

        There are none for other methods.
        """
        places = read_edges(_core.edges(self._own))["place"]
        return np.stack([places.real, places.imag], axis=1)

    def __repr__(self) -> str:
        picture, settings = self._picture, self._settings
        parts = [f"{self.width}x{self.height}x{picture.channels} {picture.dtype}", self.method]
        parts += ["masked"] * (settings.mask is not None)
        for name in Settings._fields[2:]:
            if getattr(settings, name) != getattr(NO_SETTINGS, name):
                parts.append(f"{name}={getattr(settings, name)}")
        return f"<Template {', '.join(parts)}>"

    def __getstate__(self) -> tuple[Any, ...]:
        picture = self._picture
        return picture.pixels, picture.is_file, tuple(self._settings), int(picture.last_channel)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        pixels, is_file, settings, *rest = state  # the first release stored no last channel
        picture = Picture(pixels, "the template", is_file)
        if rest:
            picture.last_channel = LastChannel(rest[0])
        self._set_up(picture, Settings(*settings))


Template.__module__ = "pixhound"
TemplateLike: TypeAlias = ImageLike | Template


def _as_range(value: Any) -> Range | None:
    if value is None:
        return None
    low, high = np.broadcast_to(value, 2)
    return float(low), float(high)


def prepare_picture(picture: Picture, common: Form | None, settings: Settings) -> "_Prepared":
    pixels = picture.converted(common, keep_alpha=settings.alpha is not False)
    alpha = picture.choose_alpha(settings.alpha, pixels)
    return _core.prepare(pixels, settings._replace(mask=read_mask(settings.mask), alpha=alpha))
