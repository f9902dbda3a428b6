"""Time and peak memory as the image grows, each in a process of its own."""

import multiprocessing
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
import numpy as np

import pixhound as ph

from .machines import Call
from .rows import Row, Setup
from .scenes import HD, Pixels

_SIDES = {4: 2000, 40: 6325, 400: 20000}  # by megapixels
_MOST_FOR_OPENCV = 40  # it takes 20 MB a megapixel


def _peak_megabytes() -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next((int(line.split()[1]) / 1e3 for line in lines if "VmHWM" in line), np.nan)


def _measure(job: str, device: str, side: int, tile: Pixels, patch: Pixels) -> tuple[float, float]:
    """Seconds, and megabytes beyond the image, to find one patch among repeats of the tile."""
    image = np.empty((side, side), np.uint8)
    for y in range(0, side, tile.shape[0]):
        for x in range(0, side, tile.shape[1]):
            place = image[y : y + tile.shape[0], x : x + tile.shape[1]]
            place[:] = tile[: place.shape[0], : place.shape[1]]
    spot = side * 2 // 3
    image[spot : spot + len(patch), spot : spot + len(patch)] = patch
    calls: dict[str, Call] = {
        "best": lambda: (ph.best(image, patch, device=device) or ())[:2],
        "find": lambda: ph.find(image, patch, device=device)[0][:2],
        "OpenCV": lambda: cv2.minMaxLoc(cv2.matchTemplate(image, patch, cv2.TM_CCOEFF_NORMED))[3],
    }
    ph.best(patch, patch, device=device)  # wakes the device
    before, times = _peak_megabytes(), []
    for _ in range(1 if job == "OpenCV" else 2):
        start = time.perf_counter()
        found = calls[job]()
        times.append(time.perf_counter() - start)
        assert job == "OpenCV" or found == (spot, spot)
    return min(times), _peak_megabytes() - before


def scale(setup: Setup) -> Iterator[Row]:
    """Time and peak memory at 4, 40 and 400 megapixels, from host memory."""
    tile = setup.scenes.image(HD)
    patch = setup.scenes.template(tile, 64).T.copy()
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:

        def measure(job: str, side: int) -> tuple[float, float]:
            return pool.submit(_measure, job, setup.machine.device, side, tile, patch).result()

        for megapixels, side in _SIDES.items():
            has_peer = megapixels <= _MOST_FOR_OPENCV and setup.machine.device == "cpu"
            peer = measure("OpenCV", side) if has_peer else None
            for job in setup.scenes.pick("best", "find"):
                seconds, megabytes = measure(job, side)
                row = Row(f"{job}, {megapixels} megapixels", seconds)
                row.floor = setup.machine.memory_floor(side * side)
                row.note = f"{megabytes:.0f} MB beyond the image"
                if peer:
                    row.peer, row.theirs = "OpenCV", peer[0]
                    row.note += f"; OpenCV {peer[1]:.0f} MB"
                yield row
