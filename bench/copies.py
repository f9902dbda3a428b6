"""How often does `find` miss a copy, and how often does it give a place that is none?

Widgets are cut from a page, and sought in that page's other states. Figures of hairlines are sought
among others that differ in one line. Patches of photographs are sought in spoiled copies of them.
Each count stands beside that of `verify=False`.
"""

import argparse
import collections
from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
import skimage.data
from PIL import Image

import pixhound as ph

from .copy_pages import (
    STYLES,
    Box,
    Page,
    Pixels,
    draw_hairlines,
    installed_fonts,
    through_jpeg,
    through_video,
)

PHOTOGRAPHS = ("astronaut", "brick", "camera", "cat", "coffee", "coins", "grass", "moon", "rocket")
MARGIN = 2

Tally = dict[str, collections.Counter[str]]
Case = tuple[str, Pixels, dict[str, Box], dict[str, Any]]


def count(
    row: collections.Counter[str], image: Pixels, templ: ph.Template, box: Box | None
) -> None:
    """`box` is where the one copy lies, if there is one."""
    row["templates"] += 1
    for name, verify in (("", None), (" unverified", False)):
        hits = ph.find(image, templ, verify=verify)
        middle = np.reshape(box or (np.inf,) * 4, (2, 2)).mean(0)
        is_there = [bool(abs(hit.center - middle).max() < 5) for hit in hits]
        row["missed" + name] += box is not None and not any(is_there)
        row["fooled" + name] += not all(is_there)


def states(page: Page, base: Pixels, boxes: dict[str, Box]) -> Iterator[Case]:
    yield "unchanged", base, boxes, {}
    yield "moved by 13.4 px", *page.draw(shift=13.4), {}
    yield "hovered", *page.draw(hover=0.88), {}
    yield "JPEG, quality 75", through_jpeg(base, 75), boxes, {}
    yield "video", through_video(base), boxes, {}
    yield "greyed out", page.draw(opacity=0.45)[0], {}, {}
    yield "veiled", (base * 0.55).astype(np.uint8), {}, {}
    for scale in (1.25, 1.5):
        yield f"at {scale:.0%}", *page.draw(scale), {"scale": scale}


def cut(picture: Pixels, box: Box) -> Pixels:
    left, top, right, bottom = (round(side) for side in box)
    return picture[top - MARGIN : bottom + MARGIN, left - MARGIN : right + MARGIN]


def search_pages(seed: int, page_count: int, tally: Tally, kinds: Tally) -> None:
    rng, fonts = np.random.default_rng(seed), installed_fonts()
    for number in range(page_count):
        style = STYLES[number % len(STYLES)]
        font = fonts[(number + number // len(STYLES)) % len(fonts)]
        page = Page(style, font, int(rng.integers(12, 18)), seed + number)
        base, boxes = page.draw()
        for state, image, places, options in states(page, base, boxes):
            for name, box in boxes.items():
                templ = ph.Template(cut(base, box), **options)
                own: collections.Counter[str] = collections.Counter()
                count(own, image, templ, places.get(name))
                tally[f"Widgets: {state}"].update(own)
                tally[f"Widgets, every state: {style.name}"].update(own)
                if state in ("unchanged", "JPEG, quality 75", "video"):
                    kinds[f"Widgets: {state}"][ph.Template(cut(image, box)).kind] += 1
        stream = through_video(base)
        later = through_video(np.roll(base, 5, 1))
        for box in boxes.values():
            left, top, right, bottom = box
            templ, moved = ph.Template(cut(stream, box)), (left + 5, top, right + 5, bottom)
            count(tally["Widgets: cut from video, and moved in it"], later, templ, moved)


def search_hairlines(seed: int, figure_count: int, tally: Tally) -> None:
    rng = np.random.default_rng(seed)
    for name, contrasts in (("faint", (20, 60)), ("strong", (60, 220))):
        for _ in range(figure_count):
            still, moved, box = draw_hairlines(rng, int(rng.integers(*contrasts)), 0.4)
            templ = ph.Template(cut(still, box))
            images = {"unchanged": still, "moved by 0.4 px": moved, "JPEG": through_jpeg(still, 75)}
            for state, image in images.items():
                count(tally[f"Hairlines, {name}: {state}"], image, templ, box)
            larger = np.asarray(Image.fromarray(still.repeat(3, 0).repeat(3, 1)).reduce(2))
            templ = ph.Template(cut(still, box), scale=1.5)
            x, y, right, bottom = np.multiply(box, 1.5)
            count(tally[f"Hairlines, {name}: at 150%"], larger, templ, (x, y, right, bottom))


def spoil(picture: Pixels, patch: Pixels, rng: np.random.Generator) -> dict[str, Pixels]:
    grain = rng.normal(0, 0.5 * patch.std((0, 1)).mean(), picture.shape[:2])
    middle = (picture.shape[1] / 2 - 0.5, picture.shape[0] / 2 - 0.5)
    turn = cv2.getRotationMatrix2D(middle, 2, 1)
    spoiled = {
        "exposed anew": 0.5 * picture + 20,
        "grain of half the contrast": (picture.T + grain.T).T,
        "turned by 2°": cv2.warpAffine(picture, turn, picture.shape[1::-1], flags=cv2.INTER_CUBIC),
    }
    return {name: np.clip(pixels, 0, 255).astype(np.uint8) for name, pixels in spoiled.items()}


def search_photographs(seed: int, patch_count: int, tally: Tally, kinds: Tally) -> None:
    rng, around = np.random.default_rng(seed), 60
    for name in PHOTOGRAPHS:
        photograph = getattr(skimage.data, name)()
        patches = 0
        while patches < patch_count:
            height, width = (int(side) for side in rng.integers(32, 100, 2))
            top = rng.integers(photograph.shape[0] - height - 2 * around)
            left = rng.integers(photograph.shape[1] - width - 2 * around)
            picture = photograph[top:, left:][: height + 2 * around, : width + 2 * around]
            patch = picture[around:-around, around:-around]
            if patch.std((0, 1)).mean() < 8:
                continue
            patches += 1
            templ, box = ph.Template(patch), (around, around, around + width, around + height)
            kinds["Photographs"][templ.kind] += 1
            for state, image in spoil(picture, patch, rng).items():
                count(tally[f"Photographs: {state}"], image, templ, box)


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.copies", description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--pages", type=int, default=18)
    parser.add_argument("--figures", type=int, default=200, help="of each strength")
    parser.add_argument("--patches", type=int, default=30, help="of each photograph")
    arguments = parser.parse_args()
    tally: Tally = collections.defaultdict(collections.Counter)
    kinds: Tally = collections.defaultdict(collections.Counter)
    search_pages(arguments.seed, arguments.pages, tally, kinds)
    search_hairlines(arguments.seed, arguments.figures, tally)
    search_photographs(arguments.seed, arguments.patches, tally, kinds)

    columns = ("missed", "fooled", "missed unverified", "fooled unverified")
    print("| Case | Searches | Missed | Fooled | Missed, unverified | Fooled, unverified |")
    print("|---|---|---|---|---|---|")
    for case in sorted(tally, key=lambda case: (not case.startswith("Widgets"), "every" in case)):
        row = tally[case]
        shares = " | ".join(f"{row[column] / row['templates']:.1%}" for column in columns)
        print(f"| {case} | {row['templates']:,} | {shares} |")
    print("\n| Templates cut from | Number | Taken for drawn |\n|---|---|---|")
    for case, row in kinds.items():
        print(f"| {case} | {row.total():,} | {row['drawn'] / row.total():.1%} |")


if __name__ == "__main__":
    main()
