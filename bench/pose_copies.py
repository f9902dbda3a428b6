"""Does the colour test of the pose search lose any drawn copy that the search finds without it?

Widgets are cut from a page, and sought in that page's other states, over several ranges of poses.
"""

import argparse
import collections
import sys
from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

import pixhound as ph

from .copies import cut
from .copy_pages import STYLES, Box, Page, Pixels, installed_fonts, through_jpeg, through_video

SURROUNDINGS = 12


def states(page: Page) -> Iterator[tuple[str, Pixels, dict[str, Box], float]]:
    base, boxes = page.draw()
    yield "moved by 13.4 px", *page.draw(shift=13.4), 1
    yield "hovered", *page.draw(hover=0.88), 1
    yield "JPEG, quality 75", through_jpeg(base, 75), boxes, 1
    yield "video", through_video(base), boxes, 1
    for scale in (0.8, 1.25, 1.5, 2):
        yield f"drawn at {scale:.0%}", *page.draw(scale), scale


def around(image: Pixels, box: Box, degrees: float) -> Pixels:
    """The box and its surroundings, turned about its centre, which is then the picture's."""
    left, top, right, bottom = box
    side = round(np.hypot(right - left, bottom - top)) + 2 * SURROUNDINGS
    centre = np.rint([(left + right) / 2, (top + bottom) / 2])
    move = cv2.getRotationMatrix2D(tuple(centre), degrees, 1)
    move[:, 2] += side // 2 - centre
    size = side, side
    return np.asarray(
        cv2.warpAffine(image, move, size, None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE), np.uint8
    )


def as_sprite(widget: Pixels) -> Pixels:
    """With a clear corner. Without alpha, a template that turns is taken for a photograph."""
    sprite = np.dstack([widget, np.full(widget.shape[:2], 255, np.uint8)])
    sprite[0, 0, 3] = 0
    return sprite


def is_found(image: Pixels, templ: ph.Template, device: str) -> bool:
    hits = ph.find(image, templ, device=device)
    return any(abs(np.subtract(hit.center, len(image) / 2)).max() < 5 for hit in hits)


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench.pose_copies", description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--pages", type=int, default=6)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    rng, fonts = np.random.default_rng(arguments.seed), installed_fonts()
    tally: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for number in range(arguments.seed, arguments.seed + arguments.pages):
        style, font = STYLES[number % len(STYLES)], fonts[number % len(fonts)]
        page = Page(style, font, int(rng.integers(12, 18)), number)
        base, boxes = page.draw()
        for state, image, places, scale in states(page):
            searches: list[tuple[float, dict[str, Any]]] = [
                (0, {"scale": (scale, 1.001 * scale)}),
                (0, {"scale": (0.75, 2.25)}),
                (rng.uniform(-180, 180), {"scale": scale, "angle": (-180, 180)}),
            ]
            for name, box in boxes.items():
                for degrees, ranges in searches:
                    widget = cut(base, box)
                    templ = ph.Template(as_sprite(widget) if degrees else widget, **ranges)
                    picture = around(image, places[name], degrees)
                    found = is_found(picture, templ, arguments.device)
                    with ph.using(without=["pose-colours"]):
                        without = is_found(picture, templ, arguments.device)
                    for row in (state, "all"):
                        tally[row].update(
                            searches=1,
                            found=without,
                            lost=without and not found,
                            gained=found and not without,
                        )
    tally["all"] = tally.pop("all")
    columns = ("searches", "found", "lost", "gained")
    print(f"{'':20}", *(f"{column:>8}" for column in columns))
    for row, counts in tally.items():
        print(f"{row:20}", *(f"{counts[column]:8}" for column in columns))
    return int(tally["all"]["lost"] > tally["all"]["gained"])


if __name__ == "__main__":
    sys.exit(main())
