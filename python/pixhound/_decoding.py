"""Pages from the extension's reader, whose rules the command line shares."""

import contextlib
import enum
import functools
import io
import os
import stat
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _core, _vips

if TYPE_CHECKING:
    from concurrent.futures import Executor

Result = TypeVar("Result")

_STRIP_BYTES = 1 << 20

_this_thread = threading.local()


class LastChannel(enum.IntEnum):
    """See pxi_last_channel."""

    IS_DATA = 0
    IS_ALPHA = 1
    MAY_BE_ALPHA = 2


class Page(NamedTuple):
    pixels: NDArray[Any]
    last_channel: LastChannel = LastChannel.IS_DATA
    is_turned: bool = False  # by an orientation tag
    may_need_turning: bool = False  # it has the tag, but may have been turned already


class Reader:
    """An open file. NotImplementedError means that another decoder may yet read it."""

    def __init__(self, file: BinaryIO) -> None:
        contents = _descriptor_or_bytes(file)
        size = len(contents) if isinstance(contents, bytes) else os.fstat(contents).st_size
        with _vips.without_forks():
            _vips.load()
            self._reader, self.page_count = _core.open_reader(contents, size)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with _vips.without_forks():
            _core.close_reader(self._reader)

    def dtype_of(self, index: int) -> np.dtype[Any]:
        with _vips.without_forks():
            return _core.open_page(self._reader, index)[0]

    def read(self, index: int | str) -> Page:
        """Given a string, it reads the only page, and that is its advice if there are several."""
        with _vips.without_forks():
            dtype, shape, last_channel, is_turned = _core.open_page(self._reader, index)
        pixels = np.empty(shape, dtype)
        step = 16 * (1 + _STRIP_BYTES // (16 * pixels.strides[0]))
        for top in range(0, len(pixels), step):
            if is_abandoned():
                raise KeyboardInterrupt
            with _vips.without_forks():
                _core.read_rows(self._reader, pixels[top : top + step])
        return Page(pixels, LastChannel(last_channel), is_turned)


def is_on_disk(file: object) -> bool:
    """Whether its descriptor has its bytes, unlike a pipe's or a compressed file's."""
    raw = getattr(file, "raw", file)
    return isinstance(raw, io.FileIO) and stat.S_ISREG(os.fstat(raw.fileno()).st_mode)


def _descriptor_or_bytes(file: BinaryIO) -> int | bytes:
    if is_on_disk(file):
        return file.fileno()
    if isinstance(getattr(file, "raw", file), io.FileIO):
        raise ValueError("it is a device, not a file")
    position = file.tell()
    file.seek(0)
    contents = file.read()
    file.seek(position)
    return contents


@functools.cache
def _decoding_threads() -> "Executor":
    """They stay, since a fork could catch one that is ending with libvips's locks held."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(2, "pixhound reader")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_decoding_threads.cache_clear)


def is_abandoned() -> bool:
    """Whether nobody waits any more for what this thread is doing for `run_aside`."""
    return bool(hasattr(_this_thread, "is_abandoned") and _this_thread.is_abandoned.is_set())


def run_aside(decode: Callable[[], Result]) -> Result:
    """Some formats are decoded in one long call, so the thread that hears Ctrl-C only waits."""
    abandoned, decoding = threading.Event(), None

    def run() -> Result:
        _this_thread.is_abandoned = abandoned
        return decode()

    if threading.current_thread() is threading.main_thread():
        with contextlib.suppress(RuntimeError):  # the interpreter is exiting
            decoding = _decoding_threads().submit(run)
    try:
        while decoding and not decoding.done():  # on Windows, Ctrl-C is heard only between waits
            with contextlib.suppress(TimeoutError):
                decoding.exception(0.1)
        return decoding.result() if decoding else decode()
    finally:
        abandoned.set()
        del decoding  # or an exception would hold the file's pixels in a cycle
