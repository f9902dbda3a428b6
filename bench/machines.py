"""A device to measure on: its arrays, its clock, its peers and its floors."""

import ctypes
import functools
import itertools
import math
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeAlias

import cv2
import numpy as np

import pixhound as ph

from .scenes import Pixels

Call: TypeAlias = Callable[[], Any]

OPENCV_METHODS = {
    "zncc": cv2.TM_CCOEFF_NORMED,
    "ncc": cv2.TM_CCORR_NORMED,
    "ccoeff": cv2.TM_CCOEFF,
    "ccorr": cv2.TM_CCORR,
    "ssd": cv2.TM_SQDIFF,
    "ssd_normed": cv2.TM_SQDIFF_NORMED,
}


def keep_freed_memory() -> None:
    """Spares the peers new pages for their temporaries, which would up to double their times."""
    trim_threshold, most_mappings = -1, -4  # glibc's M_TRIM_THRESHOLD and M_MMAP_MAX
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(trim_threshold, 2**31 - 1)
    mallopt(most_mappings, 0)


class Machine:
    """The CPU."""

    device = "cpu"
    arrays: Any = np
    byte_speedup = 4.0  # of multiply-adds on bytes over those on float32

    def __init__(self, seconds_a_call: float) -> None:
        self.seconds_a_call = seconds_a_call
        self._bandwidth = functools.cache(self._measure_bandwidth)
        self._rate = functools.cache(self._measure_rate)

    def describe(self) -> str:
        with open("/proc/cpuinfo") as lines:
            models = [line.partition(":")[2].strip() for line in lines if "model name" in line]
        info = ph.info()
        return (
            f"{models[0] if models else os.uname().machine}, {info.threads} threads, {info.isa}; "
            f"pixhound {info.version}, OpenCV {cv2.__version__}, NumPy {np.__version__}"
        )

    def frames(self, image: Pixels) -> Iterator[Any]:
        """The image, endlessly, as calls on this device take it."""
        return itertools.repeat(image)

    def template(self, pixels: Pixels, **settings: Any) -> tuple[Any, dict[str, Any]]:
        """A template and the keywords that go with it. On the CPU, preparing it is timed."""
        return pixels, settings

    def peers(
        self, image: Pixels, template: Pixels, method: str, mask: Pixels | None
    ) -> dict[str, Call]:
        """Other ways to the score map. They are not charged for converting, or picking peaks."""
        if method not in OPENCV_METHODS:
            return {}
        if image.dtype != np.uint8:
            image, template = image.astype(np.float32), template.astype(np.float32)
        if image.ndim == 3:
            image, template = image[..., :3].copy(), template[..., :3].copy()
        image, code = np.ascontiguousarray(image), OPENCV_METHODS[method]
        return {"OpenCV": lambda: cv2.matchTemplate(image, template, code, mask=mask)}

    def wait(self) -> None:
        """Until the work that calls have started is done."""

    def seconds(self, call: Call) -> float:
        """The best of several runs. Short calls are timed in batches."""
        best, spent, batch = math.inf, 0.0, 1
        for run in itertools.count(1):
            self.wait()
            start = time.perf_counter()
            for _ in range(batch):
                call()
            self.wait()
            elapsed = time.perf_counter() - start
            best = min(best, elapsed / batch)
            spent += elapsed if run > 1 else 0
            batch = 8 if best < 1e-3 else 1
            if spent >= self.seconds_a_call or (run == 1 and elapsed > 1):
                break
        return best

    def _measure_bandwidth(self, size: int) -> float:
        source = self.arrays.ones(size // 2, np.uint8)
        target = self.arrays.empty_like(source)
        seconds = self.seconds(lambda: self.arrays.copyto(target, source))
        if self.device == "cpu":
            threads = ph.info().threads
            parts = np.array_split(target, threads), np.array_split(source, threads)
            with ThreadPoolExecutor(threads) as pool:
                seconds = min(seconds, self.seconds(lambda: list(pool.map(np.copyto, *parts))))
        return size / seconds

    def _measure_rate(self, dtype: str) -> float:
        side = 1024 if self.device == "cpu" else 4096
        matrix = self.arrays.ones((side, side), dtype)
        rate = side**3 / min(self.seconds(lambda: matrix @ matrix) for _ in range(4))
        time.sleep(0.15)  # BLAS threads spin for a while, and would slow the next case
        return float(rate)

    def memory_floor(self, size: int) -> float:
        """Seconds to move that many bytes, at the rate of a copy of about that size."""
        return size / self._bandwidth(4 ** min(14, math.ceil(math.log(size, 4))))

    def matmul_floor(self, multiply_adds: float, dtype: str) -> float:
        return multiply_adds / self._rate(dtype)

    def map_floor(self, image: Pixels, template: Pixels) -> float:
        """The memory floor, or the cheaper of direct sums and a float64 FFT at BLAS's rate."""
        rows, columns = (image.shape[axis] - template.shape[axis] + 1 for axis in (0, 1))
        direct = self.matmul_floor(rows * columns * template.size, "float32")
        direct /= self.byte_speedup if image.dtype == np.uint8 else 1
        tile = 4 * template.shape[0] * template.shape[1]
        fft = self.matmul_floor(2.5 * math.log2(tile) * image.size, "float64")
        return max(self.memory_floor(image.nbytes + 4 * rows * columns), min(direct, fft))
