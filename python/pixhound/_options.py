"""The keywords of `find`, sorted into those of the template and those of the search."""

from collections.abc import Mapping
from operator import itemgetter
from typing import Any, NamedTuple

from ._types import (
    DEFAULT_METHOD,
    DEFAULT_POLARITY,
    DeviceLike,
    Method,
    Polarity,
    Range,
    SearchOptions,
)


class Settings(NamedTuple):
    """The keywords that belong to the template. Pickles hold them in order, so new ones go last."""

    method: Method = DEFAULT_METHOD
    mask: Any = None
    alpha: bool | None = None
    angle: Range | float | None = None
    scale: Range | float | None = None
    stretch: Range | float | None = None
    angle_step: float | None = None
    mirror: bool = False
    polarity: Polarity = DEFAULT_POLARITY
    contrast: float | None = None


NO_SETTINGS = Settings()

# The rest, with their defaults, in the order that the extension reads them.
SEARCH_OPTIONS = {
    "threshold": None,
    "limit": None,
    "overlap": 0.3,
    "tolerance": None,
    "region": None,
    "subpixel": False,
    "exhaustive": False,
    "verify": None,
    "overhang": None,
    "compete": False,
}

_NO_OPTIONS = tuple(SEARCH_OPTIONS.values())
_DEFAULTS = {**NO_SETTINGS._asdict(), **SEARCH_OPTIONS, "device": None}
_take_settings, _take_options = itemgetter(*Settings._fields), itemgetter(*SEARCH_OPTIONS)


def sort_keywords(keywords: Mapping[str, Any]) -> tuple[Settings, SearchOptions, DeviceLike]:
    if not keywords:
        return NO_SETTINGS, _NO_OPTIONS, None
    values = {**_DEFAULTS, **keywords}
    if len(values) > len(_DEFAULTS):
        raise TypeError(f"unexpected keyword argument {min(keywords.keys() - _DEFAULTS.keys())!r}")
    return Settings._make(_take_settings(values)), _take_options(values), values["device"]
