"""Image files and Pillow images as arrays: grey or RGB, then any alpha, at their full depth."""

import os
import sys
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _core, _decoders
from ._types import Path, SupportsArrayInterface


def is_file(value: Any) -> bool:
    """Whether it is a path or a Pillow image."""
    pillow = sys.modules.get("PIL.Image")
    return isinstance(value, str | os.PathLike) or (
        pillow is not None and isinstance(value, pillow.Image)
    )


def is_tiff(source: Any) -> bool:
    if not isinstance(source, str | os.PathLike):
        return False
    with open(source, "rb") as file:
        return file.read(2) in (b"II", b"MM")


def decode(source: Any) -> NDArray[Any]:
    if not isinstance(source, str | os.PathLike):
        return _decoders.from_pillow(source)
    with open(source, "rb") as file:
        try:
            return _decoders.read(file)
        except ValueError as error:
            raise ValueError(f"cannot read {os.fspath(source)}: {error}") from None
        except MemoryError as error:
            raise MemoryError(f"cannot read {os.fspath(source)}: {error}") from None


def load(
    path: Path | SupportsArrayInterface, order: Literal["rgb", "bgr", "grey", "gray"] = "rgb"
) -> NDArray[Any]:
    """An image file, or a Pillow image, as a viewer shows it and at its full depth.

    Args:
        path: A PNG, JPEG, TIFF, WebP, GIF, BMP, PNM or .npy file, among others.
        order: "rgb", or "bgr" to go with arrays from OpenCV and screen grabbers; or "grey" for
            luma, without alpha.

    Returns:
        (H, W) for grey, (H, W, 3) for colour, and (H, W, 4) for either with alpha.

    Raises:
        OSError: If the file cannot be opened.
        ValueError: If it is damaged, is no image, or has several pages.
    """
    if order not in ("rgb", "bgr", "grey", "gray"):
        raise ValueError(f'order must be "rgb", "bgr" or "grey", not {order!r}')
    if not is_file(path):
        raise TypeError(f"path must be a path or a Pillow image, not {type(path).__name__}")
    pixels = np.require(decode(path), requirements=("W", "E"))
    channels = pixels.shape[2] if pixels.ndim == 3 else 1
    if channels not in (2, 3, 4):
        return pixels
    if order in ("grey", "gray"):
        form = _core.form_of(pixels)
        return _core.convert(pixels, form, form, 1)
    if channels == 2:  # only an array's fourth channel is taken for alpha
        return pixels.take([0, 0, 0, 1], axis=2)
    return pixels if order == "rgb" else pixels.take([2, 1, 0, 3][:channels], axis=2)
