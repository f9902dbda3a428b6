"""The array operations, beside NumPy or CuPy, and OpenCV on the CPU."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np

import pixhound as ph

from .rows import Row, Setup, compare

Function = Callable[[Any], Any]


class _Operation(NamedTuple):
    name: str
    dtype: str
    bytes_an_element: float  # read and written
    ours: Function
    plain: Function | None  # in NumPy or CuPy
    opencv: Function | None = None


def _block_max(a: Any) -> Any:
    return a.reshape(-1, 8, a.shape[1] // 8, 8).max((1, 3))


def _operations(arrays: Any) -> list[_Operation]:
    def flip(a: Any) -> None:
        a[:] = a[::-1].copy()

    return [
        _Operation("add", "float32", 8, lambda a: ph.add(a, a), lambda a: a + a),
        _Operation("block max", "float32", 4.06, lambda a: ph.block_reduce(a, (8, 8)), _block_max),
        _Operation("flip in place", "int32", 8, ph.flip, flip, lambda a: cv2.flip(a, 0, a)),
        _Operation(
            "integral to uint32",
            "uint8",
            5,
            lambda a: ph.integral(a, dtype="uint32"),
            lambda a: a.cumsum(0, np.uint32).cumsum(1, np.uint32),
            cv2.integral,
        ),
        _Operation("row scan", "uint8", 9, ph.row_scan, lambda a: a.cumsum(1, np.int64)),
        _Operation(
            "phasor scan",
            "float32",
            12,
            ph.phasor_scan,
            lambda a: 1j * arrays.exp(1j * (a.cumsum(1, float) - a[:, :1])),
        ),
        _Operation("moment tables", "uint8", 33, ph.moment_tables, None),
        _Operation("window features", "uint8", 33, lambda a: ph.window_features(a, (16, 16)), None),
    ]


def primitives(setup: Setup) -> Iterator[Row]:
    """The array operations on large, small, tall and wide arrays."""
    machine, scenes = setup.machine, setup.scenes
    library = "NumPy" if machine.device == "cpu" else "CuPy"
    large = (2048, 4096) if machine.device == "cpu" else (8192, 4096)
    for shape in scenes.pick(large, (256, 256), (131072, 24), (24, 131072)):
        values = scenes.rng.integers(0, 100, shape, np.uint8)
        for each in scenes.pick(*_operations(machine.arrays), quick=5):
            array = machine.arrays.asarray(values).astype(each.dtype)
            peers = {library: each.plain, "OpenCV": each.opencv if library == "NumPy" else None}
            yield compare(
                machine,
                f"{each.name}, {shape[1]}x{shape[0]} {each.dtype}",
                functools.partial(each.ours, array),
                {name: functools.partial(call, array) for name, call in peers.items() if call},
                floor=machine.memory_floor(int(each.bytes_an_element * array.size)),
                target=1,
            )
    for side in scenes.pick(large[0] // 2, 128):
        matrix = machine.arrays.asarray(scenes.rng.random((side, side), np.float32))
        yield compare(
            machine,
            f"matmul, {side}x{side} float32",
            functools.partial(ph.matmul, matrix, matrix),
            {library: functools.partial(machine.arrays.matmul, matrix, matrix)},
            floor=machine.matmul_floor(side**3, "float32"),
            target=0.85,  # both call the same BLAS
        )
