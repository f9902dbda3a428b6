"""Groups that time maps and searches from Python."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import cv2
import numpy as np

import pixhound as ph

from .machines import OPENCV_METHODS
from .rows import Row, Setup, compare
from .scenes import HD, UHD, Pixels, Size

_TEMPLATE_KEYWORDS = ("method", "mask", "angle", "scale")


def usual_size(setup: Setup) -> Size:
    return HD if setup.machine.device == "cpu" else UHD


def our_call(
    setup: Setup, function: Callable[..., Any], image: Pixels, pixels: Pixels, **keywords: Any
) -> Callable[[], Any]:
    settings = {name: keywords.pop(name) for name in _TEMPLATE_KEYWORDS if name in keywords}
    template, unused = setup.machine.template(pixels, **settings)
    frames, keywords = setup.machine.frames(image), keywords | unused
    return lambda: function(next(frames), template, **keywords)


def match(
    setup: Setup,
    name: str,
    function: Callable[..., Any],
    image: Pixels,
    template: Pixels,
    **keywords: Any,
) -> Row:
    machine, is_map = setup.machine, function is ph.score_map
    method, mask = keywords.get("method", "zncc"), keywords.get("mask")
    if template.shape[2:] == (4,):
        mask = template[..., 3].copy()
    return compare(
        machine,
        f"{'map' if is_map else function.__name__}, {name}",
        our_call(setup, function, image, template, **keywords),
        machine.peers(image, template, method, mask),
        floor=machine.map_floor(image, template) if is_map else machine.memory_floor(image.nbytes),
        target=1 if is_map and method in ("ccoeff", "ccorr", "ssd") else 2,
    )


def map_and_best(setup: Setup, name: str, *pair: Pixels, **keywords: Any) -> Iterator[Row]:
    for function in (ph.score_map, ph.best):
        yield match(setup, name, function, *pair, **keywords)


def _label(size: Size) -> str:
    return f"{size[1]}x{size[0]}"


def maps(setup: Setup) -> Iterator[Row]:
    """Score maps, by the template's size."""
    scenes, size = setup.scenes, usual_size(setup)
    for side in scenes.pick(16, 32, 64, 128, 256, 8, quick=5):
        for scene in scenes.pick(*scenes.names):
            image = scenes.image(size, scene)
            name = f"{_label(size)} {scene}, template {side}"
            yield match(setup, name, ph.score_map, image, scenes.template(image, side))


def searches(setup: Setup) -> Iterator[Row]:
    """best and find, with the match present and absent. Each job is summed up by itself."""
    scenes, size = setup.scenes, usual_size(setup)
    draws = 3 if setup.machine.device == "cpu" else 1
    for side, scene in itertools.product(scenes.pick(*(64, 32, 128) * draws), scenes.names):
        image = scenes.image(size, scene)
        template, name = scenes.template(image, side), f"{scene}, template {side}"
        jobs: dict[str, tuple[Any, Pixels, dict[str, float]]] = {
            "best": (ph.best, template, {}),
            "best, absent": (ph.best, np.ascontiguousarray(template.T), {}),
            **{f"above {t}": (ph.find, template, {"threshold": t}) for t in (0.9, 0.8, 0.6)},
        }
        for job in scenes.pick(*jobs, quick=3):
            function, pixels, keywords = jobs[job]
            row = match(setup, name, function, image, pixels, **keywords)
            row.group = job
            yield row


def pixels(setup: Setup) -> Iterator[Row]:
    """Each method and each pixel type."""
    scenes = setup.scenes
    dtypes = scenes.pick("uint16", "float32", "uint8", "int16", "float64", quick=2)
    for dtype, scene in itertools.product(dtypes, scenes.pick(*scenes.names)):
        grey = scenes.image(usual_size(setup), scene)
        pair = [scenes.deepen(each, dtype) for each in (grey, scenes.template(grey, (41, 37)))]
        for method in scenes.pick(*OPENCV_METHODS, "moments"):
            yield from map_and_best(setup, f"{method}, {dtype}, {scene}", *pair, method=method)


def masks(setup: Setup) -> Iterator[Row]:
    """Masks of several shapes, alpha, and OpenCV's weights."""
    scenes = setup.scenes
    radius = np.hypot(*np.ogrid[-1:1:48j, -1:1:48j])
    shapes = {
        "disc": radius <= 1,
        "thin ring": np.abs(radius - 0.9) < 0.04,
        "scattered": scenes.rng.random((48, 48)) < 0.3,
    }
    for scene, colour in itertools.product(scenes.pick(*scenes.names), scenes.pick(False, True)):
        image = scenes.image(usual_size(setup), scene, colour)
        template, name = scenes.template(image, 48), f"{scene}, {'colour' if colour else 'grey'}"
        for shape in scenes.pick(*shapes):
            mask = shapes[shape].astype(np.uint8)
            yield from map_and_best(setup, f"{shape} mask, {name}", image, template, mask=mask)
        if colour:
            icon = np.dstack([template, shapes["disc"] * np.uint8(255)])
            grab = cv2.cvtColor(image, cv2.COLOR_BGR2BGRA)
            yield match(setup, f"icon with alpha, BGRA {scene}", ph.find, grab, icon)
        if setup.machine.device == "cpu":
            weights = np.exp(-radius).astype(np.float32)
            ours = functools.partial(
                ph.compat.matchTemplate, image, template, cv2.TM_CCOEFF_NORMED, mask=weights
            )
            peers = setup.machine.peers(image, template, "zncc", weights)
            yield compare(setup.machine, f"matchTemplate, weights, {name}", ours, peers)


def sizes(setup: Setup) -> Iterator[Row]:
    """Tiny, thin, odd and huge templates; images from 64x64 to 8K; views."""
    scenes = setup.scenes
    image = scenes.image(usual_size(setup))
    for size in scenes.pick(
        (23, 57), (16, 16), (3, 3), (5, 7), (1, 90), (90, 1), (4, 600), (700, 900)
    ):
        template = scenes.template(image, size)
        yield from map_and_best(setup, f"template {_label(size)}", image, template)
    images = (64, 64), (100, 131), (480, 640), (720, 1280), UHD, (4320, 7680)
    for size in scenes.pick(*images):
        whole = scenes.image(size)
        for side in (9, 27) if size < (200, 200) else (45,):
            name = f"image {_label(size)}, template {side}"
            yield from map_and_best(setup, name, whole, scenes.template(whole, side))
    if setup.machine.device == "cpu":
        colour = scenes.image(HD, colour=True)
        views = {
            "one channel of three": colour[..., 1],
            "transposed": image.T,
            "reversed": image[::-1, ::-1],
            "RGB view of BGRA": cv2.cvtColor(colour, cv2.COLOR_BGR2BGRA)[..., 2::-1],
        }
        for name in scenes.pick(*views):
            yield from map_and_best(setup, name, views[name], scenes.template(views[name], 36))
    else:
        prepared = ph.Template(scenes.template(image, 64))
        yield compare(
            setup.machine,
            "best, from host memory, template 64",
            lambda: ph.best(image, prepared, device="cuda"),
            {"upload alone": lambda: setup.machine.arrays.asarray(image)},
            target=1,
        )


def batches(setup: Setup) -> Iterator[Row]:
    """find_many."""
    machine, scenes = setup.machine, setup.scenes
    for count, scene in itertools.product(scenes.pick(30, 300), scenes.pick(*scenes.names)):
        image = scenes.image(usual_size(setup), scene)
        cut = [scenes.template(image, int(side)) for side in scenes.rng.integers(24, 64, count)]
        templates = [machine.template(each)[0] for each in cut]
        ours = functools.partial(ph.find_many, next(machine.frames(image)), templates)
        row = compare(machine, "", ours, machine.peers(image, cut[0], "zncc", None))
        row.name, row.note = f"find_many, {count} templates, {scene}", f"one peer map x {count}"
        row.theirs = row.theirs and row.theirs * count
        yield row


def poses(setup: Setup) -> Iterator[Row]:
    """Turned and resized copies, with templates prepared; and preparing one."""
    scenes = setup.scenes
    ranges: dict[str, dict[str, Any]] = {
        "360 degrees": {"angle": (-180, 180)},
        "shape, 360 degrees": {"angle": (-180, 180), "method": "shape"},
        "scale 0.75 to 2": {"scale": (0.75, 2)},
        "30 degrees and 20%": {"angle": (-15, 15), "scale": (0.9, 1.1)},
    }
    for scene, side in itertools.product(scenes.pick(*scenes.names), scenes.pick(96, 40, 200)):
        image = scenes.image(HD, scene)
        pixels, frames = scenes.template(image, side), setup.machine.frames(image)
        peers = setup.machine.peers(image, pixels, "zncc", None)
        for name in scenes.pick(*ranges, quick=2):
            ours = functools.partial(ph.find, next(frames), ph.Template(pixels, **ranges[name]))
            name = f"find, {name}, {scene}, template {side}"
            yield compare(setup.machine, name, ours, peers, target=0.2, note="one upright peer map")
        if scene == scenes.names[0]:
            prepare = functools.partial(ph.Template, pixels, angle=(-180, 180))
            yield compare(setup.machine, f"prepare 360 degrees, template {side}", prepare, {})
