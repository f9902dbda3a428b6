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
Method: TypeAlias = Literal["zncc", "ncc", "ccoeff", "ccorr", "ssd", "ssd_normed", "moments"]
Range: TypeAlias = tuple[float, float]
Region: TypeAlias = tuple[int, int, int, int]

# threshold, limit, overlap, tolerance, region, subpixel, exhaustive
SearchOptions: TypeAlias = tuple[
    float | None, int | None, float, float | None, Region | None, bool, bool
]
# dtype, colours, least value, greatest value, white: see pxh_form
Form: TypeAlias = tuple[str, int, float, float, float]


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
    angle: Range | None
    scale: Range | None
    subpixel: bool
    exhaustive: bool
    device: DeviceLike


class _Unnamed(str):
    """A default that can be told from the same value given by the caller."""

    __slots__ = ()


DEFAULT_METHOD = cast(Method, _Unnamed("zncc"))
DEFAULT_DTYPE = _Unnamed("float32")
