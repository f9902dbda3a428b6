"""The names that annotations and signatures use."""

import os
from typing import Any, Literal, Protocol, TypeAlias, TypedDict, TypeVar, cast

from numpy.typing import NDArray


class SupportsDLPack(Protocol):
    def __dlpack_device__(self) -> tuple[Any, int]: ...


class SupportsArray(Protocol):
    def __array__(self) -> NDArray[Any]: ...


class SupportsArrayInterface(Protocol):
    @property
    def __array_interface__(self) -> Any: ...


class Device(Protocol):
    """Such as torch.device."""

    @property
    def type(self) -> str: ...


Path: TypeAlias = str | os.PathLike[str]
Array: TypeAlias = SupportsDLPack | SupportsArray | SupportsArrayInterface | memoryview
ArrayT = TypeVar("ArrayT", bound=SupportsDLPack)
ImageLike: TypeAlias = Array | Path
DeviceLike: TypeAlias = str | Device | None
Method: TypeAlias = Literal[
    "zncc", "ncc", "ccoeff", "ccorr", "ssd", "ssd_normed", "moments", "shape"
]
Polarity: TypeAlias = Literal["same", "either", "local"]
Kind: TypeAlias = Literal["photographed", "drawn", "glyph", "swatch"]
Range: TypeAlias = tuple[float, float]
Region: TypeAlias = tuple[int, int, int, int]

# The values of SEARCH_OPTIONS in _options.py.
SearchOptions: TypeAlias = tuple[Any, ...]
# dtype, colours, least value, greatest value, white: see pxh_form; and ground: see pxi_ground
Form: TypeAlias = tuple[str, int, float, float, float, int]


class FindOptions(TypedDict, total=False):
    """The keywords of `find`."""

    method: Method
    threshold: float | None
    limit: int | None
    overlap: float
    tolerance: float | None
    mask: ImageLike | None
    alpha: bool | None
    region: Region | None
    angle: Range | float | None
    scale: Range | float | None
    stretch: Range | float | None
    angle_step: float | None
    mirror: bool
    polarity: Polarity
    contrast: float | None
    verify: bool | None
    overhang: float | None
    compete: bool
    subpixel: bool
    exhaustive: bool
    device: DeviceLike


class _Unnamed(str):
    """A default that can be told from the same value given by the caller."""

    __slots__ = ()


DEFAULT_METHOD = cast(Method, _Unnamed("zncc"))
DEFAULT_POLARITY = cast(Polarity, _Unnamed("same"))
DEFAULT_DTYPE = _Unnamed("float32")
