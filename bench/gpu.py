"""An NVIDIA GPU, with NPP and a CuPy pipeline as peers."""

import ctypes as c
import functools
import itertools
from collections.abc import Iterator
from typing import Any

import cupy
import numpy as np
from cupyx.scipy.fft import next_fast_len

import pixhound as ph

from .machines import Call, Machine
from .scenes import Pixels

_CACHE_BYTES = 64 << 20  # frames that total this much do not stay in the L2 cache


class _Size(c.Structure):
    _fields_ = (("width", c.c_int), ("height", c.c_int))


class _StreamContext(c.Structure):
    _fields_ = (
        ("stream", c.c_void_p),
        ("device", c.c_int),
        ("multiprocessors", c.c_int),
        ("threads_a_multiprocessor", c.c_int),
        ("threads_a_block", c.c_int),
        ("shared_bytes_a_block", c.c_size_t),
        ("major", c.c_int),
        ("minor", c.c_int),
        ("stream_flags", c.c_uint),
        ("reserved", c.c_int),
    )


@functools.cache
def _npp() -> tuple[c.CDLL, _StreamContext] | None:
    card = cupy.cuda.runtime.getDeviceProperties(0)
    names = "multiProcessorCount maxThreadsPerMultiProcessor maxThreadsPerBlock sharedMemPerBlock"
    context = _StreamContext(None, 0, *(card[n] for n in (*names.split(), "major", "minor")))
    for folder in ("", f"{cupy.cuda.get_cuda_path()}/lib64/", "/usr/local/cuda/lib64/"):
        try:
            return c.CDLL(f"{folder}libnppist.so"), context
        except OSError:
            continue
    print("NPP is not installed, so it is left out")
    return None


def _npp_peers(frames: Iterator[Any], template: Any) -> dict[str, Call]:
    """Both variants of CrossCorrValid_NormLevel."""
    if (loaded := _npp()) is None:
        return {}
    library, context = loaded
    whole, part = (_Size(*array.shape[::-1]) for array in (next(frames), template))
    out = cupy.empty((whole.height - part.height + 1, whole.width - part.width + 1), np.float32)

    def call(name: str, *arguments: Any) -> None:
        if (status := getattr(library, name)(*arguments)) < 0:
            raise RuntimeError(f"{name} returned {status}")

    sizes = c.c_size_t(), c.c_size_t()
    call("nppiValidNormLevelGetBufferHostSize_8u32f_C1R_Ctx", whole, c.byref(sizes[0]), context)
    name = "nppiCrossCorrValid_NormLevel_GetAdvancedScratchBufferSize"
    call(name, whole, part, 4, 1, c.byref(sizes[1]))
    scratch = [cupy.empty(size.value, np.uint8) for size in sizes]

    def rows(array: Any) -> tuple[c.c_void_p, int]:
        return c.c_void_p(array.data.ptr), array.strides[0]

    def correlate(variant: str, buffers: int) -> Any:
        call(
            f"nppiCrossCorrValid_NormLevel{variant}_8u32f_C1R_Ctx",
            *(*rows(next(frames)), whole, *rows(template), part, *rows(out)),
            *(rows(buffer)[0] for buffer in scratch[:buffers]),
            context,
        )
        return out

    return {"NPP": lambda: correlate("", 1), "NPP advanced": lambda: correlate("Advanced", 2)}


_FORMULAS = {
    "zncc": "spread > 0 ? cross / sqrt(spread * energy) : 0",
    "ncc": "cross / sqrt(squares * energy)",
    "ccoeff": "cross",
    "ccorr": "cross",
    "ssd": "squares - 2 * cross + energy",
    "ssd_normed": "(squares - 2 * cross + energy) / sqrt(squares * energy)",
}


@functools.cache
def _finishing_kernel(method: str) -> Any:
    return cupy.ElementwiseKernel(
        "float32 cross, float64 squares, float64 squared_mean, float64 energy",
        "float32 score",
        f"const double spread = squares - squared_mean;score = {_FORMULAS[method]};",
        f"finish_{method}",
    )


def _cupy_peer(frames: Iterator[Any], template: Pixels, method: str) -> Call:
    """A float32 FFT with the template's spectrum prepared, and float64 cumulative sums."""
    (height, width), (h, w) = next(frames).shape[:2], template.shape[:2]
    padded = (next_fast_len(height), next_fast_len(width))
    planes = np.moveaxis(np.atleast_3d(template), 2, 0).astype(np.float32)
    is_centred = method in ("zncc", "ccoeff")
    planes -= planes.mean((1, 2), keepdims=True) if is_centred else 0
    energy = float(np.square(planes, dtype=float).sum())
    spectra = [cupy.fft.rfft2(cupy.asarray(plane), padded).conj() for plane in planes]
    table = cupy.zeros((height + 1, width + 1))

    def window_sums(values: Any) -> Any:
        table[1:, 1:] = values.cumsum(0).cumsum(1)
        return table[h:, w:] - table[:-h, w:] - table[h:, :-w] + table[:-h, :-w]

    def total(terms: Iterator[Any]) -> Any:
        return functools.reduce(cupy.add, terms)

    def score() -> Any:
        frame = next(frames).reshape(height, width, -1)
        channels = [frame[..., index].astype(np.float32) for index in range(len(spectra))]
        product = total(
            cupy.fft.rfft2(a, padded) * b for a, b in zip(channels, spectra, strict=True)
        )
        cross = cupy.fft.irfft2(product, padded)[: height - h + 1, : width - w + 1]
        if method in ("ccoeff", "ccorr"):
            return cross
        wide = [channel.astype(np.float64) for channel in channels]
        squares = window_sums(total(channel * channel for channel in wide))
        means = (
            total(cupy.square(window_sums(each)) for each in wide) / (h * w) if is_centred else 0.0
        )
        return _finishing_kernel(method)(cross, squares, means, energy)

    return score


class Gpu(Machine):
    """Images are resident CuPy arrays, several in turn, and templates are prepared."""

    device = "cuda"
    arrays = cupy
    byte_speedup = 16.0

    def describe(self) -> str:
        info = ph.info()
        if info.gpu is None:
            raise SystemExit(info.gpu_error)
        cuda = divmod(cupy.cuda.runtime.runtimeGetVersion() // 10, 100)
        return (
            f"{info.gpu}; pixhound {info.version}, CuPy {cupy.__version__}, "
            f"NPP of CUDA {cuda[0]}.{cuda[1]}"
        )

    def frames(self, image: Pixels) -> Iterator[Any]:
        copies = min(8, 1 + _CACHE_BYTES // image.nbytes)
        return itertools.cycle([cupy.asarray(image) for _ in range(copies)])

    def template(self, pixels: Pixels, **settings: Any) -> tuple[Any, dict[str, Any]]:
        return ph.Template(pixels, **settings), {}

    def peers(
        self, image: Pixels, template: Pixels, method: str, mask: Pixels | None
    ) -> dict[str, Call]:
        """Neither takes a mask, so they do the easier job without one."""
        if method not in _FORMULAS:
            return {}
        frames = self.frames(np.ascontiguousarray(image))
        template = template[..., :3] if template.ndim == 3 else template
        peers = {"CuPy": _cupy_peer(frames, template, method)}
        if method == "zncc" and image.dtype == np.uint8 and image.ndim == 2:
            # NPP's time grows with the template's area, and is far past CuPy's by then.
            is_contender = template.size * image.size <= 64 * 64 * 2160 * 3840
            peers |= _npp_peers(frames, cupy.asarray(template)) if is_contender else {}
        return peers

    def wait(self) -> None:
        cupy.cuda.Device().synchronize()
