"""Loading libvips for the extension's reader, and keeping forks away from it."""

import contextlib
import functools
import glob
import logging  # noqa: F401  decoders log, so a fork must wait for them before it locks the log
import os
import sys
import threading
from collections.abc import Iterator

from . import _core

_loading = threading.Lock()
_this_thread = threading.local()
_changed = threading.Condition()  # guards these two
_calls = _waiting_forks = 0


@contextlib.contextmanager
def without_forks() -> Iterator[None]:
    """A fork waits for these blocks to end, and new ones wait for the fork.

    Its child would otherwise find the locks of libvips, or of a module being imported, held.
    """
    global _calls
    is_nested = getattr(_this_thread, "is_inside", False)
    _this_thread.is_inside = True
    with _changed:
        _changed.wait_for(lambda: is_nested or not _waiting_forks)
        _calls += 1
    try:
        yield
    finally:
        with _changed:
            _calls -= 1
            _changed.notify_all()
        _this_thread.is_inside = is_nested


def _before_fork() -> None:
    global _waiting_forks
    _changed.acquire()
    _waiting_forks += 1
    try:
        _changed.wait_for(lambda: not _calls)
    finally:
        _waiting_forks -= 1


def _after_fork_in_parent() -> None:
    _changed.notify_all()
    _changed.release()


def _after_fork_in_child() -> None:
    global _changed, _calls, _waiting_forks
    _changed, _calls, _waiting_forks = threading.Condition(), 0, 0
    if "pyvips" in sys.modules or _load_once.cache_info().currsize:
        _core.forget_libvips_threads()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=_after_fork_in_parent,
        after_in_child=_after_fork_in_child,
    )


def load() -> bool:
    """Whether there is a libvips. Call it within `without_forks`."""
    with _loading:
        return _load_once()


@functools.cache
def _load_once() -> bool:
    named = os.environ.get("PIXHOUND_LIBVIPS")
    try:
        with _keeping_modules_private():
            _core.load_libvips(os.fsencode(named or _library_of_pyvips()))
    except (ImportError, OSError, NotImplementedError) as error:
        if named:
            raise OSError(f"PIXHOUND_LIBVIPS: {error}") from None
        return False
    return True


@contextlib.contextmanager
def _keeping_modules_private() -> Iterator[None]:
    """For the block that starts libvips.

    On Linux it loads its modules for the whole process to see, and with them the system's FreeType,
    HarfBuzz and codecs. Pillow and other wheels then call those in place of their own, and draw
    wrongly or crash. So libvips is given a home that has no modules, and they are loaded here.
    """
    if "VIPSHOME" in os.environ:
        yield
        return
    is_hidden = sys.platform == "linux" and os.path.exists("/proc/self/maps")
    others = _system_libraries() if is_hidden else set()
    try:
        if is_hidden:
            os.putenv("VIPSHOME", os.path.dirname(__file__))
        yield
    finally:
        # libvips also sets this, which would misdirect another libvips in a child process.
        os.unsetenv("VIPSHOME")
    for path in _system_libraries() - others if is_hidden else ():
        _load_modules_of(path)


def _system_libraries() -> set[str]:
    """Each libvips in this process that is not a wheel's, which has no modules."""
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        return {line[line.index("/") :].rstrip() for line in maps if "/libvips.so" in line}


def _load_modules_of(path: str) -> None:
    import ctypes

    lazily_and_locally = 3
    library = ctypes.CDLL(path)
    folder = f"vips-modules-{library.vips_version(0)}.{library.vips_version(1)}"
    for module in glob.glob(os.path.join(glob.escape(os.path.dirname(path)), folder, "*.so")):
        library.g_module_open(os.fsencode(module), lazily_and_locally)


def _library_of_pyvips() -> str:
    """A shared library that is pyvips's libvips or depends on it, so that the two are one."""
    import pyvips

    return str(
        sys.modules["_libvips"].__file__ if pyvips.API_mode else pyvips.library_name("vips", 42)
    )
