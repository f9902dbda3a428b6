"""Groups that vary how the library runs: its engine, stages, instruction set and threads."""

import collections
import dataclasses
import functools
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import pixhound as ph

from . import matching
from .rows import Row, Setup
from .scenes import HD, UHD

_ENGINES: tuple[Any, ...] = ("fft", "auto", "direct")
_OPTIONAL_STAGES = (
    "seed",
    *(f"cells-{side}" for side in (32, 16, 8, 4, 2)),
    *("quarters", "phases", "repeats", "box-filter", "fft-filter", "deferred"),
)


def planner(setup: Setup) -> Iterator[Row]:
    """The planner's choice against each forced engine. It should be within 20% of the better."""
    scenes, usual = setup.scenes, matching.usual_size(setup)
    kinds = scenes.pick(
        ("uint8", False, usual),
        ("uint8", True, usual),
        ("uint16", False, usual),
        ("float32", False, usual),
        ("uint8", False, (200, 260)),
    )
    for dtype, colour, size in kinds:
        source = scenes.image(size, colour=colour)
        image = scenes.deepen(source, dtype)
        for side in scenes.pick(20, 44, 100, 6, 12, 30, 66, 150, quick=3):
            template = scenes.deepen(scenes.template(source, side), dtype)
            call = matching.our_call(setup, ph.score_map, image, template)
            seconds: dict[str, float] = {}
            for engine in _ENGINES * 2:  # in turns, so that a slow spell does not favour one
                with ph.using(engine=engine):
                    taken = setup.machine.seconds(call)
                seconds[engine] = min(taken, seconds.get(engine, taken))
            ours, best = seconds.pop("auto"), min(seconds, key=seconds.__getitem__)
            name = f"map, {size[1]}x{size[0]} {dtype}{' colour' * colour}, template {side}"
            yield Row(name, ours, f"{best} engine", seconds[best], target=1 / 1.2)


def avx2(setup: Setup) -> Iterator[Row]:
    """Maps, searches and pixel types with no more than AVX2, as on most laptops."""
    if setup.machine.device == "cpu" and ph.info().isa == "avx512":
        with ph.using(isa="avx2"):
            for group in (matching.maps, matching.searches, matching.pixels):
                yield from group(setup)


def threads(setup: Setup) -> Iterator[Row]:
    """A 4K map and search on 1 to 16 threads, as far as there are cores."""
    if setup.machine.device != "cpu":
        return
    image = setup.scenes.image(UHD)
    counts = [count for count in (1, 2, 4, 8, 16) if count <= ph.info().threads]
    jobs: list[tuple[Any, int]] = [(ph.score_map, 24), (ph.score_map, 128), (ph.best, 64)]
    for function, side in jobs:
        template, alone = setup.scenes.template(image, side), None
        # OpenCV gains nothing from threads here, so it is timed once, with them all.
        first = matching.match(setup, f"4K, template {side}", function, image, template)
        for count in counts:
            with ph.using(threads=count):
                seconds = setup.machine.seconds(functools.partial(function, image, template))
            alone = alone or seconds
            name, note = f"{first.name}, threads {count}", f"{alone / seconds:.1f}x one thread"
            yield dataclasses.replace(first, name=name, ours=seconds, note=note)


def _cpu_seconds(call: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < 2 or (len(times) < 20 and sum(times) < 0.01):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def _searches(setup: Setup) -> Iterator[tuple[str, Callable[[], object]]]:
    scenes = setup.scenes
    sky = 60 + np.linspace(0, 120, HD[0])[:, None] + scenes.rng.normal(0, 1, HD)
    sky, blank = sky.astype(np.float32), np.full(HD, 240, np.uint8)
    yield "sky", functools.partial(ph.find, sky, sky[400:520, 700:860], threshold=0.9)
    for scene in scenes.names:
        image = scenes.image(HD, scene)
        for side in scenes.pick(32, 64, 128, 256, 16, quick=4):
            template, name = scenes.template(image, side), f"{scene}, template {side}"
            yield f"best, {name}", functools.partial(ph.best, image, template)
            find = functools.partial(ph.find, image, template, threshold=0.8)
            yield f"0.8, {name}", find
        template = scenes.template(image, 32)
        ring = np.abs(np.hypot(*np.ogrid[-1:1:32j, -1:1:32j]) - 0.8) < 0.15
        yield f"ssd, {scene}", functools.partial(ph.best, image, template, method="ssd")
        yield (
            f"ring, {scene}",
            functools.partial(ph.find, image, template, mask=ring, threshold=0.9),
        )
    yield "blank", functools.partial(ph.best, blank, scenes.template(image, 48), method="ssd")


def stages(setup: Setup) -> Iterator[Row]:
    """The search where each optional stage gains most, by CPU time on one thread."""
    if setup.machine.device != "cpu":
        return
    rows: dict[str, list[Row]] = collections.defaultdict(list)
    with ph.using(threads=1):
        for name, call in _searches(setup):
            with ph.explain() as report:
                call()
            ours = _cpu_seconds(call)
            for stage in (each.name for each in report.stages if each.name in _OPTIONAL_STAGES):
                with ph.using(without=[stage]):
                    seconds = _cpu_seconds(call)
                rows[stage].append(
                    Row(f"{stage}: {name}", ours, "without it", seconds, target=1.15)
                )
    for ran in (rows[stage] for stage in _OPTIONAL_STAGES if stage in rows):
        gains = np.array([row.ratio for row in ran], float)
        mean = np.exp(np.log(gains).mean())
        note = f"mean {mean:.2f} over the {len(ran)} searches that ran it"
        yield dataclasses.replace(ran[gains.argmax()], note=note)
