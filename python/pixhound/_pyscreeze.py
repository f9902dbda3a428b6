"""pyscreeze's calls, which PyAutoGUI offers under the same names."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _core, _files, screen
from ._match import prepare_for
from ._options import NO_SETTINGS, Settings, sort_keywords
from ._pictures import Picture
from ._results import Hit
from ._template import Template


class Box(NamedTuple):
    left: int
    top: int
    width: int
    height: int


class Point(NamedTuple):
    x: int
    y: int


class ImageNotFoundException(Exception):
    """The needle is not in the haystack."""


def _read(image: Any, name: str, is_grey: bool) -> Picture:
    """As pyscreeze reads it: alpha is ignored, and an array's colours are in OpenCV's order."""
    if not (_files.is_file(image) or isinstance(image, np.ndarray)):
        raise TypeError(f"{name} must be a path, a Pillow image or a NumPy array")
    pixels = Picture.read(image, name).pixels
    if pixels.ndim == 3 and pixels.shape[2] < 3:
        pixels = pixels[..., 0]
    elif pixels.ndim == 3:
        pixels = pixels[..., :3] if _files.is_file(image) else pixels[..., 2::-1]
    if is_grey and pixels.ndim == 3:
        form = _core.form_of(pixels)
        pixels = _core.convert(pixels, form, form, 1)
    return Picture(pixels, name, is_file=True)


def _prepare(
    needle: Any,
    grayscale: bool | None = None,
    limit: int | None = 10000,
    region: Sequence[int] | None = None,
    step: int = 1,
    confidence: float | None = None,
) -> tuple[Template, dict[str, Any]]:
    """The template and the keywords of `find`. `step` only trades misses for speed."""
    is_grey = confidence is not None if grayscale is None else grayscale
    template = Template.__new__(Template)
    settings = Settings("ssd" if confidence is None else "zncc")
    template._set_up(_read(needle, "the needle", is_grey).copy(), settings)
    keywords: dict[str, Any] = {"overlap": 1, "region": tuple(map(int, region)) if region else None}
    if confidence is None:  # equal hits come in reading order, so the first few are those wanted
        return template, {**keywords, "threshold": 0, "limit": limit}
    return template, {**keywords, "threshold": float(confidence)}


def _boxes(hits: list[Hit], limit: int | None) -> Iterator[Box]:
    """In reading order. As in pyscreeze, having none raises only when the first is asked for."""
    if not hits:
        raise ImageNotFoundException("Could not locate the image.")
    for hit in sorted(hits, key=lambda hit: (hit.y, hit.x))[:limit]:
        yield Box(hit.x, hit.y, hit.width, hit.height)


def locateAll(
    needleImage: Any,
    haystackImage: Any,
    grayscale: bool | None = None,
    limit: int | None = 10000,
    region: Sequence[int] | None = None,
    step: int = 1,
    confidence: float | None = None,
) -> Iterator[Box]:
    """`pyscreeze.locateAll`: a box for each copy of the needle, in reading order.

    Args:
        needleImage, haystackImage: Paths, Pillow images, or NumPy arrays in OpenCV's order.
        grayscale: Compare luma alone. By default that is done if there is a `confidence`.
        limit: At most this many boxes.
        region: (left, top, width, height) to search.
        step: Ignored: every position is searched.
        confidence: The least `zncc`. Without it, every pixel must be equal.

    Raises:
        ImageNotFoundException: On iterating, if there is no copy.
    """
    template, keywords = _prepare(needleImage, grayscale, limit, region, step, confidence)
    haystack = _read(haystackImage, "the haystack", False)
    common, prepared = prepare_for(haystack, template, NO_SETTINGS)
    options = sort_keywords(keywords)[1]
    return _boxes(_core.find_many(haystack.converted(common), (prepared,), options, None)[0], limit)


def locate(needleImage: Any, haystackImage: Any, **kwargs: Any) -> Box:
    """`pyscreeze.locate`: the first box of `locateAll`."""
    return next(locateAll(needleImage, haystackImage, **{**kwargs, "limit": 1}))


def locateAllOnScreen(image: Any, **kwargs: Any) -> Iterator[Box]:
    """`pyscreeze.locateAllOnScreen`: `locateAll` on every monitor, in the mouse's coordinates."""
    template, keywords = _prepare(image, **kwargs)
    return _boxes(screen.find(template, **keywords), kwargs.get("limit", 10000))


def locateOnScreen(image: Any, minSearchTime: float = 0, **kwargs: Any) -> Box:
    """`pyscreeze.locateOnScreen`: the first box on the screen, within `minSearchTime` seconds."""
    template, keywords = _prepare(image, **{**kwargs, "limit": 1})
    with screen._open_grabber() as grabber:
        search = screen._Search(grabber, template, None, None, keywords)
        return next(_boxes(search.poll_until(bool, max(minSearchTime, 0)), 1))


def locateCenterOnScreen(image: Any, **kwargs: Any) -> Point:
    """`pyscreeze.locateCenterOnScreen`: the `center` of `locateOnScreen`."""
    return center(locateOnScreen(image, **kwargs))


def center(coords: Sequence[int]) -> Point:
    """`pyscreeze.center`: the middle of a box, in whole pixels."""
    return Point(coords[0] + coords[2] // 2, coords[1] + coords[3] // 2)
