"""Tracking and registration, for error as well as time."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from skimage.registration import phase_cross_correlation

import pixhound as ph

from .rows import Row, Setup, compare

Array = NDArray[Any]
# From places, as x + iy, to their movements.
Flow = Callable[[Array], Array]

SIDE = 1024
CENTRE = (SIDE - 1) / 2 * (1 + 1j)
FLOWS: dict[str, Flow] = {
    "uniform": lambda z: np.full_like(z, 3.4 - 1.7j),
    "shear": lambda z: 5 * np.cos(z.imag / 40) + 0j,
    "eddy": lambda z: (z - CENTRE) * (np.exp(0.2j / (1 + abs(z - CENTRE) ** 4 / 120**4)) - 1),
}


def particles(flow: Flow, rng: np.random.Generator) -> list[Array]:
    """Two noisy frames with a particle, 0.8 pixels in deviation, for every 20 pixels."""
    margin, count = 64, (SIDE + 128) ** 2 // 20
    places = rng.uniform(-margin, SIDE + margin, (count, 2)).view(complex)[:, 0]
    brightness, frames = rng.uniform(70, 190, count), []
    near = np.add.outer(np.arange(-3, 4), 1j * np.arange(-3, 4)).reshape(-1, 1)
    for centres in (places, places + flow(places)):
        pixels = np.round(centres) + near
        light = brightness * np.exp(-(abs(pixels - centres) ** 2) / (2 * 0.8**2))
        x, y = pixels.real.astype(int), pixels.imag.astype(int)
        inside = (x >= 0) & (x < SIDE) & (y >= 0) & (y < SIDE)
        frame = np.bincount((y * SIDE + x)[inside], light[inside], SIDE**2).reshape(SIDE, SIDE)
        frames.append(np.rint(frame + rng.normal(10, 2, frame.shape)).clip(0, 255).astype(np.uint8))
    return frames


def error(flow: Flow, places: Array, movements: Array) -> float:
    """The root mean square, away from the frame's edges."""
    offsets = places - CENTRE
    inner = np.maximum(abs(offsets.real), abs(offsets.imag)) < SIDE / 2 - 40
    return float(np.sqrt(np.mean(abs(movements - flow(places))[inner] ** 2)))


def track_with_openpiv(before: Array, after: Array) -> tuple[Array, Array]:
    """Three passes that deform their windows, down to ours. Places are in the first frame."""
    from openpiv import windef  # only this group needs it

    settings = windef.PIVSettings(windowsizes=(64, 32, 32), overlap=(32, 16, 16), num_iterations=3)
    x, y, u, v, _ = windef.simple_multipass(
        before.astype(np.int32), after.astype(np.int32), settings
    )
    # It turns y upwards, and gives each vector at the middle of its path.
    movements = np.ma.filled(u, np.nan) - 1j * np.ma.filled(v, np.nan)
    return x + 1j * y[::-1] - movements / 2, movements


def track_with_opencv(before: Array, after: Array, window: int, radius: int, step: int) -> None:
    starts = range(radius, SIDE - window - radius + 1, step)
    for y, x in itertools.product(starts, repeat=2):
        area = after[y - radius : y + window + radius, x - radius : x + window + radius]
        cv2.matchTemplate(area, before[y : y + window, x : x + window], cv2.TM_CCOEFF_NORMED)


def motion(setup: Setup) -> Iterator[Row]:
    """track beside OpenPIV and OpenCV, and register beside scikit-image."""
    machine, scenes = setup.machine, setup.scenes
    where = " on CPU" if machine.device == "cuda" else ""
    for name in scenes.pick("shear", "uniform", "eddy"):
        pair = particles(FLOWS[name], scenes.rng)
        ours = functools.partial(ph.track, *(next(machine.frames(frame)) for frame in pair))
        peer = functools.partial(track_with_openpiv, *pair)
        row = compare(machine, f"track, 1024² particles, {name}", ours, {f"OpenPIV{where}": peer})
        field = ours().columns()
        places, movements = field["x"] + 1j * field["y"], field["dx"] + 1j * field["dy"]
        row.note = (
            f"error {error(FLOWS[name], places, movements):.3f} px, "
            f"and the peer's {error(FLOWS[name], *peer()):.3f}"
        )
        yield row

    pair = particles(FLOWS["uniform"], scenes.rng)
    frames = [next(machine.frames(frame)) for frame in pair]
    for window, radius in scenes.pick((32, 8), (64, 32), (256, 128)):
        grid = window, radius, window // 2
        yield compare(
            machine,
            f"track, shifts only, window {window}, radius {radius}",
            functools.partial(
                ph.track, *frames, window=window, radius=radius, step=grid[2], deform=False
            ),
            {f"OpenCV{where}": functools.partial(track_with_opencv, pair[0], pair[1], *grid)},
        )
    correlate = functools.partial(phase_cross_correlation, *pair, upsample_factor=50)
    yield compare(
        machine, "register, 1024²", lambda: ph.register(*frames), {f"skimage{where}": correlate}
    )
