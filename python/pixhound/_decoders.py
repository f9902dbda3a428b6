"""Decoding through Pillow."""

from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray


def from_pillow(image: Any) -> NDArray[Any]:
    if image.mode in ("1", "P"):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    return np.array(image)


def read(file: BinaryIO) -> NDArray[Any]:
    from PIL import Image

    return from_pillow(Image.open(file))
