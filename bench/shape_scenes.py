"""Seeded scenes for shape_recall.py: flat parts that are faint, shadowed and partly covered."""

import dataclasses

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from .pose_scenes import Pixels, photograph, texture

FINE = 4  # parts are drawn this many times larger
ROWS, COLUMNS, PITCH = 2, 3, 170
MOST_HIDDEN = 0.65
GROUNDS = ("plain", "grainy", "photograph")


@dataclasses.dataclass
class Copy:
    x: float
    y: float
    angle: float
    hidden: float  # the share of its outline


@dataclasses.dataclass
class Scene:
    ground: str
    image: NDArray[np.uint8]
    template: NDArray[np.uint8]
    copies: list[Copy]


def draw_part(rng: Generator, side: int) -> Pixels:
    """Bars, discs and holes at random, within a circle; 1 where the part is."""
    size = side * FINE
    part = np.zeros((size, size), np.uint8)
    for index in range(7):
        centre = size / 2 + size * rng.uniform(-0.19, 0.19, 2)
        if index < 3:
            lengths = size * rng.uniform((0.3, 0.1), (0.5, 0.22))
            corners = cv2.boxPoints((tuple(centre), tuple(lengths), rng.uniform(0, 180)))
            cv2.fillConvexPoly(part, corners.round().astype(np.int32), (1,))
        else:
            radius = size * (rng.uniform(0.07, 0.14) if index < 5 else rng.uniform(0.04, 0.07))
            cv2.circle(part, (int(centre[0]), int(centre[1])), int(radius), (int(index < 5),), -1)
    return part.astype(np.float32)


def place(part: Pixels, copy: Copy, shape: tuple[int, ...], blur: float) -> Pixels:
    """How much of each pixel the copy covers."""
    middle = (len(part) - 1) / 2
    matrix = cv2.getRotationMatrix2D((middle, middle), copy.angle, 1 / FINE)
    matrix = matrix + np.array([[0, 0, copy.x - middle], [0, 0, copy.y - middle]])
    soft = cv2.GaussianBlur(part, (0, 0), blur * FINE)
    return np.asarray(cv2.warpAffine(soft, matrix, (shape[1], shape[0])), np.float32)


def cover_side(rng: Generator, image: Pixels, cover: Pixels, copy: Copy) -> None:
    """Lays a grainy sheet over one side of the copy, so that `hidden` of its outline is gone."""
    y, x = np.indices(image.shape)
    turn = rng.uniform(0, 2 * np.pi)
    along = (x - copy.x) * np.cos(turn) + (y - copy.y) * np.sin(turn)
    slopes = np.hypot(*np.gradient(cover))
    on_outline = slopes > 0.01
    order = np.argsort(along[on_outline])
    lengths = np.cumsum(slopes[on_outline][order])
    border = along[on_outline][order][np.searchsorted(lengths, copy.hidden * lengths[-1])]
    inside = np.minimum(border - along, PITCH / 2 - 12 - np.hypot(x - copy.x, y - copy.y))
    sheet = texture(rng, PITCH, PITCH, 2, 12) + rng.uniform(-90, 90)
    image += np.clip(inside + 0.5, 0, 1) * (sheet - image)


def make_ground(rng: Generator, kind: str, height: int, width: int) -> Pixels:
    """From about 40 to 100."""
    if kind == "plain":
        return np.full((height, width), 70, np.float32)
    if kind == "grainy":
        return texture(rng, height, width, rng.uniform(0.8, 2), 4) - 58
    return 40 + photograph(rng, height, width) * np.float32(60 / 255)


def make_scene(seed: int) -> Scene:
    rng = np.random.default_rng(seed)
    side, blur = int(rng.integers(80, 141)), rng.uniform(0.5, 1.3)
    part = draw_part(rng, side)
    ground = GROUNDS[seed % len(GROUNDS)]
    image = make_ground(rng, ground, ROWS * PITCH, COLUMNS * PITCH)
    shade = rng.uniform(115, 230)
    copies = []
    for row, column in np.ndindex(ROWS, COLUMNS):
        x, y = PITCH / 2 + rng.uniform(-10, 10, 2)
        copy = Copy(x, y, rng.uniform(-180, 180), max(rng.uniform(-0.05, MOST_HIDDEN), 0))
        square = image[row * PITCH :, column * PITCH :][:PITCH, :PITCH]
        cover = place(part, copy, square.shape, blur)
        square += cover * (shade - square)
        if copy.hidden > 0:
            cover_side(rng, square, cover, copy)
        copies.append(dataclasses.replace(copy, x=x + column * PITCH, y=y + row * PITCH))

    is_lit = texture(rng, ROWS * PITCH, COLUMNS * PITCH, 30) > 128
    light = cv2.GaussianBlur(np.where(is_lit, 1, rng.uniform(0.35, 1)), (0, 0), 1.5)
    middle = (side - 1) / 2
    template = 70 + 120 * place(part, Copy(middle, middle, 0, 0), (side, side), blur)
    noise = rng.uniform(0.5, 3)
    seen, sought = (
        np.rint(a + rng.normal(0, noise, a.shape)).clip(0, 255).astype(np.uint8)
        for a in (image * light, template)
    )
    return Scene(ground, seen, sought, copies)
