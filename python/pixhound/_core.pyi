from typing import Any, NewType

import numpy as np
from numpy.typing import NDArray

from ._results import Hit
from ._types import DeviceLike, Form, Range, Region, SearchOptions

_Prepared = NewType("_Prepared", object)

version: str

def start_process(main_thread: int | None, /) -> None: ...
def configure(threads: int, engine: int, isa: str, /) -> tuple[int, int, str]: ...
def describe(device: DeviceLike, /) -> tuple[str, int, str]: ...
def inspect(image: object, name: str, /) -> tuple[np.dtype[Any], tuple[int, ...]]: ...
def copy(array: object, name: str, like: object, /) -> Any: ...
def form_of(image: NDArray[Any], /) -> Form: ...
def common_form(a: Form, b: Form, /) -> Form: ...
def convert(image: NDArray[Any], own: Form, common: Form, channels: int, /) -> NDArray[Any]: ...
def prepare(
    pixels: object,
    method: str,
    mask: object,
    alpha: bool | None,
    angle: Range | None,
    scale: Range | None,
    /,
) -> _Prepared: ...
def margin(prepared: _Prepared, /) -> int: ...
def score_map(
    image: object, prepared: _Prepared, dtype: str, out: object, device: DeviceLike, /
) -> Any: ...
def weighted_map(
    image: object, pixels: object, weights: object, method: str, out: object, /
) -> Any: ...
def track(
    before: object,
    after: object,
    grid: tuple[int, int, int],
    points: NDArray[np.float64] | None,
    device: DeviceLike,
    /,
) -> tuple[Any, ...]: ...
def best(
    image: object, prepared: _Prepared, options: SearchOptions, device: DeviceLike, /
) -> Hit | None: ...
def find_many(
    image: object, prepared: tuple[_Prepared, ...], options: SearchOptions, device: DeviceLike, /
) -> list[list[Hit]]: ...
def find_part(
    pixels: object,
    prepared: _Prepared,
    options: SearchOptions,
    device: DeviceLike,
    place: Region,
    owned: Region,
    /,
) -> bytes: ...
def select_hits(prepared: _Prepared, options: SearchOptions, candidates: bytes, /) -> list[Hit]: ...
