"""OpenCV's, scikit-image's and pyscreeze's calls, so that switching is one changed import.

docs/migrating.md lists where the answers differ from theirs on purpose.
"""

import operator
from typing import Any, Final

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core, volume
from ._match import score_map
from ._pictures import Picture, common_form
from ._pyscreeze import (
    Box,
    ImageNotFoundException,
    Point,
    center,
    locate,
    locateAll,
    locateAllOnScreen,
    locateCenterOnScreen,
    locateOnScreen,
)
from ._types import Method

__all__ = [
    "TM_CCOEFF",
    "TM_CCOEFF_NORMED",
    "TM_CCORR",
    "TM_CCORR_NORMED",
    "TM_SQDIFF",
    "TM_SQDIFF_NORMED",
    "Box",
    "ImageNotFoundException",
    "Point",
    "center",
    "locate",
    "locateAll",
    "locateAllOnScreen",
    "locateCenterOnScreen",
    "locateOnScreen",
    "matchTemplate",
    "match_template",
]

TM_SQDIFF: Final = 0
TM_SQDIFF_NORMED: Final = 1
TM_CCORR: Final = 2
TM_CCORR_NORMED: Final = 3
TM_CCOEFF: Final = 4
TM_CCOEFF_NORMED: Final = 5

_METHODS: tuple[Method, ...] = ("ssd", "ssd_normed", "ccorr", "ncc", "ccoeff", "zncc")

# Padding that only repeats the image's own values.
_COPYING_MODES = ("edge", "reflect", "symmetric", "wrap", "maximum", "minimum")


def matchTemplate(
    image: NDArray[Any],
    templ: NDArray[Any],
    method: int,
    result: NDArray[Any] | None = None,
    mask: NDArray[Any] | None = None,
) -> NDArray[np.float32]:
    """`cv2.matchTemplate`: the float32 score of every position.

    Args:
        image, templ: Of one dtype and 1 to 4 channels. As in OpenCV, a fourth is data, not alpha.
        method: One of the TM_* constants, ours or OpenCV's.
        result: Filled and returned if it is float32 and of the right shape, as in OpenCV.
        mask: Of the template's size, with one channel or as many as the template. An integer mask
            is binary; a float mask holds weights.
    """
    if not 0 <= operator.index(method) < len(_METHODS):
        raise ValueError(f"method must be one of the TM_* constants, 0 to 5, not {method}")
    if result is not None:
        shape = tuple(a - b + 1 for a, b in zip(np.shape(image)[:2], np.shape(templ), strict=False))
        if result.shape != shape or result.dtype != np.float32:
            result = None
        elif isinstance(result, np.ndarray) and not result.flags.writeable:
            raise ValueError("result is read-only")
    scores: NDArray[np.float32]
    if mask is None:
        scores = score_map(image, templ, method=_METHODS[method], alpha=False, out=result)
        if method == TM_SQDIFF_NORMED:  # OpenCV cuts these at 1, though not under a mask
            scores[scores > 1] = 1
    else:
        pictures = Picture.read(image, "the image"), Picture.read(templ, "the template")
        common = common_form(*pictures)
        pixels, pattern = (picture.converted(common) for picture in pictures)
        scores = _core.weighted_map(pixels, pattern, mask, _METHODS[method], result)
    return scores


def _pad(
    image: NDArray[Any], shape: tuple[int, ...], mode: Any, constant_values: Any
) -> NDArray[Any]:
    """So that each position is the template's centre."""
    keywords = {"constant_values": constant_values} if mode == "constant" else {}
    with np.errstate(invalid="ignore"):
        constants = np.asarray(constant_values)
        holds_constants = np.array_equal(constants.astype(image.dtype), constants)
    if image.dtype.kind != "f" and not (holds_constants if keywords else mode in _COPYING_MODES):
        image = image.astype(np.float64)
    # Some modes depend on the width, and scikit-image pads by the template's whole size.
    padded: NDArray[Any] = np.pad(image, [(side, side) for side in shape], mode, **keywords)
    return padded[tuple(slice((side + 1) // 2, -(side // 2 + 1)) for side in shape)]


def match_template(
    image: ArrayLike,
    template: ArrayLike,
    pad_input: bool = False,
    mode: str = "constant",
    constant_values: ArrayLike = 0,
) -> NDArray[np.floating[Any]]:
    """`skimage.feature.match_template`: the `zncc` of every position.

    Args:
        image, template: Both 2-D or both 3-D, of any real dtypes, which may differ. As in
            scikit-image, a colour image is a volume whose last axis holds the colours.
        pad_input: Give a map of the image's size, whose positions are the template's centre.
        mode, constant_values: How to pad, as for `numpy.pad`.

    Returns:
        float32 if the image is float32 or float16, and otherwise float64.
    """
    pixels, pattern = np.asarray(image), np.asarray(template)
    if pixels.ndim not in (2, 3) or pattern.ndim != pixels.ndim:
        raise ValueError(
            f"the arrays must both be 2-D or both 3-D, not {pixels.shape} and {pattern.shape}"
        )
    dtype = "float32" if pixels.dtype in (np.float16, np.float32) else "float64"
    if pad_input and np.less_equal(pattern.shape, pixels.shape).all():
        pixels = _pad(pixels, pattern.shape, mode, constant_values)
    common = np.result_type(pixels, pattern)
    common = np.dtype(np.float32) if common == np.float16 else common
    pixels, pattern = (array.astype(common, copy=False) for array in (pixels, pattern))
    if pixels.ndim == 3:
        scores: NDArray[np.floating[Any]] = volume.score_map(pixels, pattern, dtype=dtype)
        return scores
    return score_map(pixels, pattern, dtype=dtype)
