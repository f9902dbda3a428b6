"""Groups that vary how the library runs: its engine, instruction set and threads."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

import pixhound as ph

from . import matching
from .rows import Row, Setup
from .scenes import UHD

_ENGINES: tuple[Any, ...] = ("fft", "auto", "direct")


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
