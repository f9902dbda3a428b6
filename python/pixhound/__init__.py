"""Exact, fast template matching on CPUs and NVIDIA GPUs.

>>> import pixhound as ph
>>> for hit in ph.find("screen.png", "button.png"):
...     print(hit.center, hit.score)
"""

from ._core import version as __version__
from ._files import load
from ._match import best, find, find_many, score_map
from ._results import Hit
from ._runtime import Info, info, using
from ._template import Template

__all__ = [
    "Hit",
    "Info",
    "Template",
    "__version__",
    "best",
    "find",
    "find_many",
    "info",
    "load",
    "score_map",
    "using",
]
