"""The groups that time the default search, which finds copies."""

from collections.abc import Iterator

import cv2

import pixhound as ph

from .copies import cut
from .copy_pages import STYLES, Page
from .matching import match, usual_size
from .rows import Row, Setup


def widgets(setup: Setup) -> Iterator[Row]:
    """find with no threshold, for widgets on a colour screen grab."""
    scenes = setup.scenes
    for scene, style in zip(scenes.names * 3, scenes.pick(*STYLES[:4]), strict=False):
        image = scenes.image(usual_size(setup), scene, colour=True).copy()
        page = Page(style, None, 14, 0)
        (base, boxes), (moved, _) = page.draw(), page.draw(shift=0.4)
        image[400:, 600:][: len(moved), : moved.shape[1]] = moved
        grab = cv2.cvtColor(image, cv2.COLOR_BGR2BGRA)
        for name in scenes.pick("button Open", "label 3", "box 1", "light 1", quick=2):
            widget = cut(base, boxes[name]).copy()
            yield match(setup, f"{style.name} {name.split()[0]}, {scene}", ph.find, grab, widget)


def photographs(setup: Setup) -> Iterator[Row]:
    """find with no threshold, for patches with grain, in colour."""
    scenes = setup.scenes
    image = scenes.image(usual_size(setup), colour=True)
    for side in scenes.pick(*(64, 32, 48, 96, 128) * 3):
        yield match(setup, f"template {side}", ph.find, image, scenes.template(image, side))
