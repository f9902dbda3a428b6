"""Seeded scenes for pose_recall.py: hard templates, planted at random poses and then degraded."""

import dataclasses
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import skimage.data
from numpy.random import Generator
from numpy.typing import NDArray

Pixels = NDArray[np.float32]
Range = tuple[float, float]
Pose = tuple[float, float, float, float]  # x, y, degrees, scale

PHOTOGRAPHS = ("camera", "coins", "moon", "text", "page", "brick", "grass", "gravel")


@dataclasses.dataclass
class Scene:
    kind: str
    image: Pixels
    template: Pixels
    mask: Pixels
    angle: Range
    scale: Range
    planted: list[Pose]


def texture(rng: Generator, height: int, width: int, blur: float, contrast: float = 30) -> Pixels:
    smooth = cv2.GaussianBlur(rng.normal(size=(height, width)), (0, 0), blur)
    return np.asarray(128 + contrast * (smooth - smooth.mean()) / smooth.std(), np.float32)


def photograph(rng: Generator, height: int, width: int) -> Pixels:
    """A crop with some contrast."""
    while True:
        whole = getattr(skimage.data, rng.choice(PHOTOGRAPHS))()
        whole = np.pad(whole, ((0, height), (0, width)), "symmetric")
        y, x = rng.integers(np.subtract(whole.shape, (height, width)))
        crop: Pixels = whole[y : y + height, x : x + width].astype(np.float32)
        if crop.std() >= 15:
            return crop


def sides(rng: Generator, low: int, high: int) -> tuple[int, int]:
    return int(rng.integers(low, high + 1)), int(rng.integers(low, high + 1))


def small(rng: Generator) -> Pixels:
    return texture(rng, *sides(rng, 10, 20), rng.uniform(0.8, 2))


def thin(rng: Generator) -> Pixels:
    return texture(rng, int(rng.integers(5, 12)), int(rng.integers(45, 85)), rng.uniform(0.8, 3))


def fine(rng: Generator) -> Pixels:
    return texture(rng, *sides(rng, 24, 56), rng.uniform(0.5, 0.9))


def smooth(rng: Generator) -> Pixels:
    return texture(rng, *sides(rng, 36, 72), rng.uniform(2, 6), rng.uniform(8, 35))


def natural(rng: Generator) -> Pixels:
    return photograph(rng, *sides(rng, 24, 72))


def large(rng: Generator) -> Pixels:
    return photograph(rng, *sides(rng, 90, 140))


def symmetric(rng: Generator) -> Pixels:
    """A gear or a washer, perhaps with one small mark."""
    side = int(rng.integers(28, 64))
    y, x = np.mgrid[:side, :side] - (side - 1) / 2
    teeth = rng.choice([0, 2, 3, 4, 6, 12]) * np.arctan2(y, x)
    outer = side * (0.38 + 0.08 * np.tanh(3 * np.cos(teeth)))
    radius = np.hypot(x, y)
    solid = np.clip(np.minimum(outer - radius, radius - side * rng.uniform(0, 0.2)), -0.5, 0.5)
    mark = rng.integers(2) * np.exp(-((x - side / 4) ** 2 + y**2) / 8)
    gear: Pixels = (125 + rng.choice([-130, 130]) * (solid - mark)).astype(np.float32)
    return gear


def drawn(rng: Generator) -> Pixels:
    """An icon: thin lines and a few shapes, within an outline."""
    height, width = sides(rng, 20, 44)
    picture = np.full((height, width), rng.integers(150, 220), np.uint8)
    for _ in range(rng.integers(3, 8)):
        x, y, other_x, other_y = (int(value) for value in rng.integers([width, height] * 2))
        ink, thickness = (int(rng.integers(30, 140)),), int(rng.choice([1, 1, 2]))
        if rng.integers(2):
            cv2.circle(picture, (x, y), 2 + other_x // 4, ink, thickness, cv2.LINE_AA)
        else:
            cv2.line(picture, (x, y), (other_x, other_y), ink, thickness, cv2.LINE_AA)
    cv2.rectangle(picture, (0, 0), (width - 1, height - 1), (int(rng.integers(60, 200)),))
    return picture.astype(np.float32)


KINDS: dict[str, Callable[[Generator], Pixels]] = {
    kind.__name__: kind for kind in (small, thin, fine, smooth, natural, large, symmetric, drawn)
}


def make_mask(rng: Generator, height: int, width: int) -> Pixels:
    """Of the templates that are not tiny, a quarter are ellipses or rings."""
    if min(height, width) < 20 or rng.integers(4):
        return np.ones((height, width), np.float32)
    y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    radius = np.hypot(x, y)
    mask: Pixels = ((radius <= 1) & (radius >= rng.choice([0, 0.4]))).astype(np.float32)
    return mask


def posed(template: Pixels, mask: Pixels, pose: Pose, shape: tuple[int, ...]) -> list[Pixels]:
    """The template at a pose in an image of that shape, and how much of each pixel it covers."""
    middle = (template.shape[1] - 1) / 2, (template.shape[0] - 1) / 2
    move = cv2.getRotationMatrix2D(middle, pose[2], pose[3])
    move[:, 2] += np.subtract(pose[:2], middle)
    size = shape[1], shape[0]
    values = cv2.warpAffine(template, move, size, None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE)
    return [np.asarray(layer, np.float32) for layer in (values, cv2.warpAffine(mask, move, size))]


def half_extent(template: Pixels, degrees: float, scale: float) -> tuple[float, float]:
    cosine, sine = np.abs([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))]) * scale / 2
    height, width = template.shape
    return cosine * width + sine * height, sine * width + cosine * height


def spoil(rng: Generator, copy: Pixels, counts: NDArray[np.bool_]) -> Pixels:
    """Adds grain, blotches, uneven light or a spot: mostly as much as a score of 0.85 allows."""
    height, width = copy.shape
    y, x = np.ogrid[:height, :width]
    spot_y, spot_x = rng.choice(np.argwhere(counts))
    errors: list[NDArray[np.floating[Any]]] = [
        rng.normal(size=copy.shape),
        rng.normal(size=copy.shape),
        texture(rng, height, width, rng.uniform(1, 4)) - 128,
        rng.normal() * (x - spot_x) + rng.normal() * (y - spot_y),
        np.exp(-30 * ((x - spot_x) ** 2 + (y - spot_y) ** 2) / counts.sum()),
    ]
    error = errors[rng.integers(5)]
    score = 0.855 + 0.14 * rng.random() ** 3
    error = (error - error[counts].mean()) / error[counts].std()
    spoiled: Pixels = copy + error * copy[counts].std() * np.sqrt(score**-2 - 1)
    return spoiled


def make_scene(seed: int) -> Scene:
    """Two copies, one above the other. Half of the copies touch the border."""
    rng = np.random.default_rng(seed)
    kind = list(KINDS)[seed % len(KINDS)]
    template = np.clip(np.rint(KINDS[kind](rng)), 0, 255)
    mask = make_mask(rng, *template.shape)
    start = rng.uniform(-180, 180)
    angle, scale = [
        ((-180.0, 180.0), (1.0, 1.0)),
        ((-180.0, 180.0), (1.0, 1.0)),
        ((0.0, 0.0), (0.85, 1.8)),
        ((start, start + 60), (0.85, 1.25)),
    ][rng.integers(4)]
    side = cv2.getOptimalDFTSize(int(np.hypot(*template.shape) * scale[1]) + 12)
    image = [
        np.full((2 * side, side), rng.choice([5, 128, 250]), np.float32),
        texture(rng, 2 * side, side, rng.uniform(0.7, 4)),
        photograph(rng, 2 * side, side),
    ][rng.integers(3)]
    planted: list[Pose] = []
    for is_lower in (0, 1):
        degrees, size = rng.uniform(*angle), rng.uniform(*scale)
        reach = np.array(half_extent(template, degrees, size))
        x, y = rng.uniform(reach - 0.5, side - 0.5 - reach)
        x = rng.choice([x, x, reach[0] - 0.5, side - 0.5 - reach[0]])
        planted.append((x, y + is_lower * side, degrees, size))
        copy, cover = posed(template, mask, planted[-1], image.shape)
        copy = 128 + rng.uniform(0.6, 1) * (spoil(rng, copy, cover > 0.5) - 128)
        image = image + cover * (copy - image)
    image = np.clip(np.rint(image + rng.normal(0, 1, image.shape)), 0, 255).astype(np.float32)
    return Scene(kind, image, template, mask, angle, scale, planted)
