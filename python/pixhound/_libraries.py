"""What DLPack leaves to each array library: its current card and stream, allocation and autograd.

The extension calls the public functions here. A library is reached through `sys.modules`, since it
has been imported if one of its arrays is here.
"""

import functools
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

_CUDA_DEVICE_TYPES = (2, 13)  # device memory and managed memory
_LEGACY_STREAM = 1  # DLPack's number for the stream that CUDA calls 0


class _Library:
    """Any library with DLPack."""

    is_immutable = False

    def current_stream(self, device: int) -> int | None:
        """None if the library does not say which stream it works on."""
        return None

    def current_gpu(self) -> int:
        return 0

    def announce_write(self, array: Any, name: str) -> None:
        """Tells the library that the array is about to change, or refuses to change it."""

    def exportable(self, array: Any) -> tuple[Any, bool]:
        """The array as its __dlpack__ accepts it, and whether that took a copy."""
        return array, False

    def empty(self, like: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        if not hasattr(like, "__array_namespace__"):
            return np.empty(shape, dtype)
        namespace = like.__array_namespace__()
        return namespace.empty(shape, dtype=getattr(namespace, dtype.name), device=like.device)


@functools.cache
def _torch_dtype(dtype: np.dtype[Any]) -> Any:
    return getattr(sys.modules["torch"], dtype.name)


class _Torch(_Library):
    def current_stream(self, device: int) -> int:
        return int(sys.modules["torch"].cuda.current_stream(device).cuda_stream)

    def current_gpu(self) -> int:
        cuda = sys.modules["torch"].cuda
        return int(cuda.current_device()) if cuda.is_initialized() else 0

    def announce_write(self, array: Any, name: str) -> None:
        torch = sys.modules["torch"]
        if array.requires_grad and torch.is_grad_enabled():
            raise ValueError(
                f"{name} requires a gradient, and autograd cannot follow a change to it: "
                "detach it, or use torch.no_grad()"
            )
        # A backward pass that saved the old values then fails, as after PyTorch's own writes.
        if not array.is_inference():
            torch.autograd.graph.increment_version(array)

    def exportable(self, array: Any) -> tuple[Any, bool]:
        return array.detach().resolve_conj().resolve_neg(), array.is_conj() or array.is_neg()

    def empty(self, like: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        return like.new_empty(shape, dtype=_torch_dtype(dtype))


class _CuPy(_Library):
    def current_stream(self, device: int) -> int:
        return int(sys.modules["cupy"].cuda.get_current_stream(device).ptr)

    def empty(self, like: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        cupy = sys.modules["cupy"]
        if like.data.device_id == cupy.cuda.runtime.getDevice():  # choosing it takes a microsecond
            return cupy.ndarray(shape, dtype)
        with like.device:
            return cupy.ndarray(shape, dtype)


class _Jax(_Library):
    is_immutable = True

    def empty(self, like: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        jax = sys.modules["jax"]
        (device,) = like.devices()
        # Otherwise JAX would narrow a 64-bit result.
        enable_x64 = (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64
        with enable_x64(True), jax.default_device(device):
            return jax.numpy.zeros(shape, dtype, device=device)


_LIBRARIES = {"torch": _Torch(), "cupy": _CuPy(), "jax": _Jax(), "jaxlib": _Jax()}


@functools.lru_cache(maxsize=64)
def _library_of(kind: type) -> _Library:
    packages = (base.__module__.partition(".")[0] for base in kind.__mro__)
    return next((_LIBRARIES[name] for name in packages if name in _LIBRARIES), _Library())


def export_dlpack(array: Any, stream: int | None) -> tuple[object, int | None, bool, bool]:
    """Exports an array for use on `stream`, or if that is None on its library's current stream.

    Returns the capsule; the stream, or None for a host array; whether the library's own later work
    is not ordered after that stream's; and whether the memory must not be written.
    """
    library = _library_of(array.__class__)
    array, is_copy = library.exportable(array)
    device_type, device = array.__dlpack_device__()
    named, is_foreign = None, False
    if device_type in _CUDA_DEVICE_TYPES:
        own = library.current_stream(device)
        stream = (own or 0) if stream is None else stream
        named = stream or _LEGACY_STREAM
        is_foreign = own is None or (own or _LEGACY_STREAM) != named
    else:
        stream = None
    try:
        capsule = array.__dlpack__(stream=named, max_version=(1, 0))
    except TypeError:  # a producer from before DLPack 1.0
        capsule = array.__dlpack__() if named is None else array.__dlpack__(stream=named)
    return capsule, stream, is_foreign, is_copy or library.is_immutable


def current_gpu(device: Any) -> int:
    """The card that a library's device object means when it names none."""
    return _library_of(device.__class__).current_gpu()


def announce_write(array: Any, name: str) -> None:
    """Comes before a call writes to an array that it was given."""
    _library_of(array.__class__).announce_write(array, name)


def empty_like(like: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
    """An uninitialised array in the library of `like`, on its device."""
    return _library_of(like.__class__).empty(like, shape, dtype)


def as_numpy(value: Any, name: str, will_write: bool) -> NDArray[Any]:
    """An array in native byte order, from what the buffer protocol and DLPack cannot give."""
    if will_write or not (
        isinstance(value, memoryview)
        or hasattr(value, "__array__")
        or hasattr(value, "__array_interface__")
    ):
        wanted = "an array that can be written in place" if will_write else "an array"
        raise TypeError(f"{name} must be {wanted}, not {type(value).__name__}")
    array = np.asarray(value)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def dtype_name(dtype: Any) -> str:
    """NumPy's name for a dtype of any library."""
    if type(dtype).__module__ == "torch":
        return str(dtype).removeprefix("torch.")
    return _numpy_name(np.dtype(dtype))


@functools.lru_cache(maxsize=64)
def _numpy_name(dtype: np.dtype[Any]) -> str:
    return dtype.name  # which takes NumPy microseconds
