"""How many partly hidden parts does method="shape" find, and how many that are not there?

Every scene is also searched with exhaustive=True, which must give the same hits. Last, a scene
of each ground is repeated to fill 1920x1080, and timed.
"""

import argparse
import collections
import functools
import sys
import timeit
from concurrent.futures import ProcessPoolExecutor

import cv2
import numpy as np

import pixhound as ph

from .shape_scenes import GROUNDS, Copy, make_scene

THRESHOLDS = (0.6, 0.45, 0.35)  # the default, and those that let 50% and 60% be hidden
PIXELS, DEGREES = 2, 2  # a hit further than either from every copy is false


def error(hit: ph.Hit, copy: Copy) -> tuple[float, float]:
    distance = float(np.hypot(hit.center[0] - copy.x, hit.center[1] - copy.y))
    return distance, abs((hit.angle - copy.angle + 180) % 360 - 180)


def answers(hit: ph.Hit, copy: Copy) -> bool:
    distance, turn = error(hit, copy)
    return distance <= PIXELS and turn <= DEGREES


Counts = collections.Counter[tuple[object, ...]]
Errors = list[tuple[int, float, float, float]]  # tenths hidden, pixels, degrees, score


def judge(seed: int, device: str) -> tuple[Counts, Errors]:
    cv2.setNumThreads(1)
    scene = make_scene(seed)
    template = ph.Template(scene.template, method="shape", angle=(-180, 180))
    counts: Counts = collections.Counter()
    for threshold in THRESHOLDS:
        search = functools.partial(
            ph.find, scene.image, template, threshold=threshold, device=device
        )
        with ph.using(threads=1):
            hits, every = search(), search(exhaustive=True)
        counts["exhaustive",] += len(every)
        counts["same",] += len(every) * (hits == every)
        for copy in scene.copies:
            counts["found", threshold, round(10 * copy.hidden)] += any(
                answers(hit, copy) for hit in hits
            )
        false = [hit for hit in hits if not any(answers(hit, copy) for copy in scene.copies)]
        counts["false", threshold, scene.ground] += len(false)
    counts.update(("copies", round(10 * copy.hidden)) for copy in scene.copies)
    counts["scenes", scene.ground] += 1
    pairs = [(hit, copy) for hit in hits for copy in scene.copies if answers(hit, copy)]
    return counts, [(round(10 * c.hidden), *error(hit, c), hit.score) for hit, c in pairs]


def report(counts: Counts, errors: Errors) -> None:
    print(
        "| Hidden | Copies |",
        *(f"Found at {t} |" for t in THRESHOLDS),
        "Score | Pixels | Degrees |",
    )
    for tenths in range(7):
        copies = counts["copies", tenths]
        shares = (f"{counts['found', t, tenths] / max(copies, 1):.1%} |" for t in THRESHOLDS)
        rows = [row[1:] for row in errors if row[0] == tenths] or [(np.nan,) * 3]
        pixels, degrees, score = np.median(rows, axis=0)
        print(
            f"| {10 * tenths}% | {copies} |",
            *shares,
            f"{score:.2f} | {pixels:.3f} | {degrees:.3f} |",
        )
    for ground in GROUNDS:
        false = (f"{counts['false', t, ground]} at {t}" for t in THRESHOLDS)
        print(
            f"False hits in {counts['scenes', ground]} scenes on a {ground} ground:",
            ", ".join(false),
        )
    print(f"{counts['same',]} of the exhaustive search's {counts['exhaustive',]} hits")


def time_scene(seed: int, device: str) -> None:
    scene = make_scene(seed)
    image = np.tile(scene.image, (4, 4))[:1080, :1920].copy()
    template = ph.Template(scene.template, method="shape", angle=(-180, 180))
    search = functools.partial(ph.find, image, template, device=device)
    upright = functools.partial(cv2.matchTemplate, image, scene.template, cv2.TM_CCOEFF_NORMED)
    default, exhaustive, peer = (
        1e3 * min(timeit.repeat(call, number=1, repeat=3))
        for call in (search, functools.partial(search, exhaustive=True), upright)
    )
    print(
        f"On a {scene.ground} ground, template {template.width}, {len(search())} hits: "
        f"{default:.3g} ms; exhaustive {exhaustive:.3g} ms; one upright OpenCV map {peer:.3g} ms"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="that of the first scene")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + arguments.scenes)
    with ProcessPoolExecutor(None if arguments.device == "cpu" else 1) as pool:
        results = list(pool.map(functools.partial(judge, device=arguments.device), seeds))
    counts: Counts = sum((own for own, _ in results), collections.Counter())
    report(counts, [row for _, rows in results for row in rows])
    for seed in seeds[: len(GROUNDS)]:
        time_scene(seed, arguments.device)
    return int(counts["same",] != counts["exhaustive",])


if __name__ == "__main__":
    sys.exit(main())
