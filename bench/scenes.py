"""Pictures to search, at any size, and templates cut from them."""

import functools
import importlib.resources
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels: TypeAlias = NDArray[Any]
Size: TypeAlias = tuple[int, int]  # height, width

HD, UHD = (1080, 1920), (2160, 3840)

# These come inside scikit-image's wheel, so no network is needed.
_PHOTOS = (
    "astronaut.png",
    "chelsea.png",
    "coffee.png",
    "hubble_deep_field.jpg",
    "ihc.png",
    "motorcycle_left.png",
    "rocket.jpg",
    "camera.png",
    "gravel.png",
    "coins.png",
)


def _read(path: object) -> Pixels:
    pixels = cv2.imread(str(path), cv2.IMREAD_COLOR)
    if pixels is None:
        raise SystemExit(f"cannot read {path}")
    return pixels


def _collage(size: Size, rng: np.random.Generator) -> Pixels:
    """Photographs, each copy enlarged by its own amount so that none repeats."""
    folder = importlib.resources.files("skimage.data")
    photos = itertools.cycle([_read(folder / name) for name in _PHOTOS])
    canvas, top = np.empty((*size, 3), np.uint8), 0
    while top < size[0]:
        height, left = int(rng.integers(500, 900)), 0
        while left < size[1]:
            photo = next(photos)
            width = height * photo.shape[1] // photo.shape[0] + int(rng.integers(-60, 60))
            place = canvas[top : top + height, left : left + width]
            place[:] = cv2.resize(photo, (width, height))[: place.shape[0], : place.shape[1]]
            left += width
        top += height
    return canvas


def _screen(size: Size, rng: np.random.Generator) -> Pixels:
    """Flat panels and lines of text."""
    canvas = np.empty((*size, 3), np.uint8)
    letters = list("abcdefghijklmnopqrstuvwxyz0123456789       ")
    for top, left in itertools.product(range(0, size[0], 360), range(0, size[1], 480)):
        panel = canvas[top : top + 360, left : left + 480]
        is_dark = rng.random() < 0.4
        panel[:] = rng.integers(20, 50, 3) if is_dark else rng.integers(225, 256, 3)
        panel[:24], panel[:, :2] = rng.integers(60, 200, 3), 128
        ink = (220, 220, 220) if is_dark else (30, 30, 30)
        for y in range(48, int(rng.integers(100, 360)), 19):
            text = "".join(rng.choice(letters, rng.integers(5, 52)))
            cv2.putText(panel, text, (10, y), cv2.FONT_HERSHEY_SIMPLEX, 0.45, ink, 1, cv2.LINE_AA)
    return canvas


class Scenes:
    """The user's pictures, or else a collage of photographs and a drawn screen."""

    def __init__(self, paths: Sequence[Path], seed: int, is_quick: bool) -> None:
        self.is_quick, self._seed = is_quick, seed
        self._pictures = {path.name: _read(path) for path in paths}
        self.names = list(self._pictures or ("photos", "screen"))
        self._source = functools.cache(self._make_source)
        self.restart()

    def restart(self) -> None:
        """So that a group's inputs do not depend on the groups before it."""
        self.rng = np.random.default_rng(self._seed)

    def pick(self, *choices: Any, quick: int = 1) -> tuple[Any, ...]:
        """All the choices, or in a quick run the first few."""
        return choices[:quick] if self.is_quick else choices

    def _make_source(self, name: str, size: Size) -> Pixels:
        if name not in self._pictures:
            make = _collage if name == "photos" else _screen
            return make(size, np.random.default_rng(self._seed))
        picture = self._pictures[name]
        missing = [
            (0, max(0, want - have)) for want, have in zip(size, picture.shape, strict=False)
        ]
        return np.pad(picture, [*missing, (0, 0)], "symmetric")

    def image(self, size: Size, name: str | None = None, colour: bool = False) -> Pixels:
        """8-bit grey or BGR. A small one is cut from where the picture has content."""
        source = self._source(name or self.names[0], max(size, HD))
        if size < HD:
            source = self._crop_with_content(source, size)
        source = np.ascontiguousarray(source[: size[0], : size[1]])
        return source if colour else cv2.cvtColor(source, cv2.COLOR_BGR2GRAY)

    def _crop_with_content(self, image: Pixels, size: Size) -> Pixels:
        def crop() -> Pixels:
            y, x = (self.rng.integers(image.shape[axis] - size[axis] + 1) for axis in (0, 1))
            return image[y : y + size[0], x : x + size[1]]

        crops = [crop() for _ in range(100)]
        return next((each for each in crops if each.std((0, 1)).mean() >= 15), crops[0])

    def template(self, image: Pixels, size: int | Size) -> Pixels:
        """A patch of an 8-bit image, with noise of 3 grey levels."""
        patch = self._crop_with_content(image, (size, size) if isinstance(size, int) else size)
        noisy: Pixels = np.clip(np.rint(self.rng.normal(patch, 3)), 0, 255).astype(np.uint8)
        return noisy

    def deepen(self, pixels: Pixels, dtype: str) -> Pixels:
        """Another type, with its low bits filled."""
        if dtype == "uint8":
            return pixels
        deep: Pixels = pixels * 256.0 + self.rng.integers(0, 256, pixels.shape)
        return (deep - 32768 * (dtype == "int16")).astype(dtype)
