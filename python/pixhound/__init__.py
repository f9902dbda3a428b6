"""Exact, fast template matching on CPUs and NVIDIA GPUs.

>>> import pixhound as ph
>>> for hit in ph.find("screen.png", "button.png"):
...     print(hit.center, hit.score)
"""

import importlib
from typing import TYPE_CHECKING

from . import compat, screen, volume
from ._align import align
from ._core import version as __version__
from ._draw import draw
from ._each import find_each
from ._explain import Report, Stage, explain
from ._files import frames, load
from ._match import best, find, find_many, score_map
from ._primitives import (
    add,
    block_reduce,
    flip,
    integral,
    matmul,
    moment_tables,
    phasor_scan,
    row_scan,
    window_features,
)
from ._results import Hit
from ._runtime import Info, info, using
from ._template import Template
from ._track import Field, Shift, TrackFlag, register, track
from ._watch import Watcher

__all__ = [
    "Field",
    "Hit",
    "Info",
    "Report",
    "Shift",
    "Stage",
    "Template",
    "TrackFlag",
    "Watcher",
    "__version__",
    "add",
    "align",
    "best",
    "block_reduce",
    "compat",
    "draw",
    "explain",
    "find",
    "find_each",
    "find_many",
    "flip",
    "frames",
    "info",
    "integral",
    "load",
    "matmul",
    "moment_tables",
    "phasor_scan",
    "register",
    "row_scan",
    "score_map",
    "screen",
    "track",
    "using",
    "volume",
    "window_features",
]

if TYPE_CHECKING:
    from . import dask as dask
else:

    def __getattr__(name: str) -> object:
        if name == "dask":  # on first use, since Dask is optional and slow to import
            return importlib.import_module(".dask", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
