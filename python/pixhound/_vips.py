"""Loading libvips for the extension's reader, and keeping forks away from it."""

import contextlib
import functools
import importlib
import os
import sys
import threading
from collections.abc import Iterator

from . import _core

_PILLOW_EXTENSIONS = ("_imaging", "_imagingft", "_imagingcms", "_webp", "_avif")

_loading = threading.Lock()
_changed = threading.Condition()  # guards these two
_calls = _waiting_forks = 0


@contextlib.contextmanager
def without_forks(is_urgent: bool = False) -> Iterator[None]:
    """A fork waits for these blocks to end, since its child would find libvips's locks held.

    New blocks wait for the fork. An urgent one does not, since it may be within another.
    """
    global _calls
    with _changed:
        _changed.wait_for(lambda: is_urgent or not _waiting_forks)
        _calls += 1
    try:
        yield
    finally:
        with _changed:
            _calls -= 1
            _changed.notify_all()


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
    # A system's libvips makes its own FreeType, HarfBuzz and codecs visible to all that is loaded
    # later, and Pillow would mix them with the ones that it brings.
    for name in _PILLOW_EXTENSIONS:
        with contextlib.suppress(ImportError):
            importlib.import_module(f"PIL.{name}")
    named = os.environ.get("PIXHOUND_LIBVIPS")
    try:
        _core.load_libvips(os.fsencode(named or _library_of_pyvips()))
    except (ImportError, OSError, NotImplementedError) as error:
        if named:
            raise OSError(f"PIXHOUND_LIBVIPS: {error}") from None
        return False
    finally:
        # libvips sets this as it starts, which would misdirect another libvips in a child process.
        if "VIPSHOME" not in os.environ:
            os.unsetenv("VIPSHOME")
    return True


def _library_of_pyvips() -> str:
    """A shared library that is pyvips's libvips or depends on it, so that the two are one."""
    import pyvips

    return str(
        sys.modules["_libvips"].__file__ if pyvips.API_mode else pyvips.library_name("vips", 42)
    )
