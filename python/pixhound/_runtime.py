"""Where and how calls run."""

import contextlib
import functools
import operator
import os
import threading
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from . import _core

_ENGINES = ("auto", "direct", "fft")

_core.start_process(threading.main_thread().ident)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _core.start_process(threading.get_ident()))


class Info(NamedTuple):
    """What `info` reports. Just one of `gpu` and `gpu_error` is None."""

    version: str
    isa: str
    threads: int
    gpu: str | None
    gpu_error: str | None

    def __str__(self) -> str:
        return (
            f"pixhound {self.version}\n"
            f"instruction set: {self.isa}\n"
            f"threads: {self.threads}\n"
            f"GPU: {self.gpu or f'none ({self.gpu_error})'}"
        )


@functools.lru_cache(maxsize=1)
def _working_gpu(process: int) -> str:
    """Trying a card can take a second, so each process remembers that it works."""
    return _core.probe_gpu()


def info() -> Info:
    """The version, instruction set and thread count, and the first GPU or why there is none.

    It does not start CUDA in this process, so children that are forked later can use the GPU.
    """
    isa, threads, _ = _core.describe("cpu")
    try:
        return Info(_core.version, isa, threads, _working_gpu(os.getpid()), None)
    except (RuntimeError, MemoryError) as error:
        return Info(_core.version, isa, threads, None, str(error))


@contextlib.contextmanager
def using(
    *,
    threads: int | None = None,
    isa: Literal["portable", "avx2", "avx512", "neon"] | None = None,
    engine: Literal["auto", "direct", "fft"] | None = None,
    without: Iterable[str] | str = (),
) -> Iterator[None]:
    """Changes how this thread's calls run inside a `with` block. Hits stay the same.

    Args:
        threads: At most this many CPU threads, in place of PIXHOUND_THREADS or every core.
        isa: At most this instruction set, in place of PIXHOUND_ISA or the best there is.
        engine: The dense engine, wherever it applies, in place of the planner's choice.
        without: Stages to turn off, by the names that `explain` shows, besides those of an outer
            block. A stage that the answer needs runs all the same.
    """
    if threads is not None and operator.index(threads) < 1:
        raise ValueError(f"threads must be at least 1, not {threads}")
    if engine is not None and engine not in _ENGINES:
        raise ValueError(f'engine must be "auto", "direct" or "fft", not {engine!r}')
    names = (without if isinstance(without, str) else ",".join(without)).encode()
    if b"\0" in names:
        raise ValueError("without holds a null character")
    outer = _core.configure(0, 0, "", b"")
    try:
        _core.configure(
            threads or outer[0],
            outer[1] if engine is None else _ENGINES.index(engine),
            isa or outer[2],
            b",".join(filter(None, (outer[3], names))),
        )
        if names:
            _core.describe("cpu")  # refuses an unknown name now, and not at the first search
        yield
    finally:
        _core.configure(*outer)
