"""Watchers and stacks, beside the loops that they replace."""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import pixhound as ph

from .rows import Row, Setup


def _in_turn(search: Any, frames: Iterator[Any]) -> Any:
    return search(next(frames))


def _watchers(setup: Setup) -> Iterator[Row]:
    machine, scenes = setup.machine, setup.scenes
    screen = scenes.image((1080, 1920), "screen", colour=True)
    count = 20 if scenes.is_quick else 100
    sizes = scenes.rng.integers((16, 16), (40, 120), (count, 2))
    templates = [ph.Template(scenes.template(screen, (int(h), int(w)))) for h, w in sizes]
    caret = screen.copy()
    caret[500:518, 700] ^= 255
    first = next(machine.frames(screen))
    fresh = machine.seconds(partial(ph.find_many, first, templates))
    for name, changed, target in (
        ("no change", screen.copy(), 20),
        ("a caret blinks", caret, 5),
        ("all is new", np.roll(screen, (37, 11), (0, 1)), 1 / 1.1),
    ):
        watcher = ph.Watcher(templates)
        watcher.update(first)
        turns = itertools.cycle([next(machine.frames(changed)), first])
        seconds = machine.seconds(partial(_in_turn, watcher.update, turns))
        yield Row(f"Watcher, {count} templates, {name}", seconds, "find_many", fresh, target=target)


def _stacks(setup: Setup) -> Iterator[Row]:
    machine, scenes = setup.machine, setup.scenes
    image = scenes.image((2048, 2048))
    template = ph.Template(scenes.template(image, 32))
    for side in scenes.pick(256, 64):
        across = 2048 // side
        crops = image.reshape(across, side, across, side).swapaxes(1, 2).reshape(-1, side, side)
        stack = next(machine.frames(crops))
        find = partial(ph.find, template=template, threshold=0.9)
        loop = machine.seconds(partial(lambda *call: list(map(*call)), find, stack))
        seconds = machine.seconds(partial(ph.find_each, stack, template, threshold=0.9))
        yield Row(f"find_each, {len(crops)} crops of {side}²", seconds, "a loop", loop, target=1)


def frames(setup: Setup) -> Iterator[Row]:
    """Watcher on a 1080p screen, and find_each on a stack of crops."""
    yield from _watchers(setup)
    yield from _stacks(setup)
