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


def _layouts(values: Any) -> dict[str, Callable[[str], Any]]:
    """Makers of views, given a type. `values` is (H, W, 3)."""
    return {
        "transposed": lambda dtype: values[..., 0].astype(dtype).T,
        "one channel of three": lambda dtype: values.astype(dtype)[..., 1],
        "RGB": values.astype,
        "planar RGB": lambda dtype: values.transpose(2, 0, 1).astype(dtype, "C").transpose(1, 2, 0),
        "rows of 8": lambda dtype: values.astype(dtype).reshape(-1, 8),
        "24 columns of 40": lambda dtype: values.astype(dtype).reshape(-1, 40)[:, :24],
    }


def _layout_operations() -> list[_Operation]:
    def halve(a: Any) -> Any:
        rows = np.maximum(a[::2], a[1::2])
        return np.maximum(rows[:, ::2], rows[:, 1::2])

    def mirror(a: Any) -> None:
        a[:] = a[:, ::-1].copy()

    return [
        _Operation("add", "uint8", 2, lambda a: ph.add(a, a), lambda a: a + a),
        _Operation("2x2 max", "float32", 5, lambda a: ph.block_reduce(a, (2, 2)), halve),
        _Operation("mirror", "uint8", 2, lambda a: ph.flip(a, 1), mirror, lambda a: cv2.flip(a, 1)),
        _Operation(
            "integral to uint32", "uint8", 5, lambda a: ph.integral(a, "uint32"), None, cv2.integral
        ),
    ]


def _row(setup: Setup, each: _Operation, layout: str, array: Any) -> Row:
    machine = setup.machine
    is_cpu = machine.device == "cpu"
    peers = {"NumPy": each.plain, "OpenCV": each.opencv} if is_cpu else {"CuPy": each.plain}
    return compare(
        machine,
        f"{each.name}, {layout} {each.dtype}",
        functools.partial(each.ours, array),
        {name: functools.partial(call, array) for name, call in peers.items() if call},
        floor=machine.memory_floor(int(each.bytes_an_element * array.size)),
        target=1,
    )


def primitives(setup: Setup) -> Iterator[Row]:
    """The array operations on large, small, tall and wide arrays, and on views."""
    machine, scenes = setup.machine, setup.scenes
    library = "NumPy" if machine.device == "cpu" else "CuPy"
    large = (2048, 4096) if machine.device == "cpu" else (8192, 4096)
    for shape in scenes.pick(large, (256, 256), (131072, 24), (24, 131072)):
        values = scenes.rng.integers(0, 100, shape, np.uint8)
        for each in scenes.pick(*_operations(machine.arrays), quick=5):
            array = machine.arrays.asarray(values).astype(each.dtype)
            yield _row(setup, each, f"{shape[1]}x{shape[0]}", array)
    if machine.device == "cpu":
        layouts = _layouts(scenes.rng.integers(0, 100, (720, 1280, 3), np.uint8))
        for layout, make in scenes.pick(*layouts.items()):
            for each in _layout_operations():
                yield _row(setup, each, layout, make(each.dtype))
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
