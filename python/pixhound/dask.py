"""Searches spread over cores and machines by Dask: `pip install "pixhound[dask]"`.

Both calls run on the current Dask scheduler, such as a `distributed.Client`. Each task uses one
thread and returns hits, never a map. Tasks have no side effects, so a lost worker's are run again.
"""

import itertools
import os
from collections.abc import Iterable
from typing import Any, NamedTuple, Unpack

import numpy as np

from . import _core
from ._options import sort_keywords
from ._pictures import Picture, check_unmasked, common_form
from ._results import Hit
from ._runtime import using
from ._template import Template, TemplateLike
from ._types import DeviceLike, FindOptions, Form, Path, Region, SearchOptions

try:
    import dask.array
except ImportError as error:
    raise ImportError('pixhound.dask needs Dask: pip install "pixhound[dask]"') from error

__all__ = ["find", "find_files"]

_dask: Any = dask  # which is only partly annotated

# A task costs milliseconds to schedule, so files go in batches, but enough of them to share out.
_MOST_FILES_A_TASK, _TASKS_WANTED = 32, 256


class _Search(NamedTuple):
    """What every task needs. It is sent to each worker once."""

    template: Template
    options: SearchOptions
    device: DeviceLike


def _read_search(template: TemplateLike, keywords: FindOptions) -> _Search:
    named, options, device = sort_keywords(keywords)
    if isinstance(template, Template):
        template._check_agrees(named)
    else:
        template = Template(template, **named._asdict())
    _core.select_many((template._own,), options, (b"",))  # refuses bad options before any task
    return _Search(template, options, device)


def _share(value: object) -> Any:
    return _dask.delayed(value, traverse=False, pure=False)


def _stand_in(mosaic: Any, template: Picture) -> Picture:
    """Two pixels with the form of the whole mosaic, so that every chunk is converted alike."""
    pixels = np.zeros((1, 2, *mosaic.shape[2:]), mosaic.dtype)
    picture = Picture(pixels, "the mosaic", False)
    if common_form(picture, template) is None or not picture.form_depends_on_values:
        return picture
    forms = _dask.compute(*map(_dask.delayed(_core.form_of), mosaic.to_delayed().flat))
    least, greatest = min(form[2] for form in forms), max(form[3] for form in forms)
    if least <= greatest:
        pixels[0, 0], pixels[0, 1] = least, greatest
    return Picture(pixels, "the mosaic", False)


def _merge_chunks(lengths: Iterable[int], least: int) -> list[int]:
    """The edges of chunks that are each at least `least` long, unless there is only one."""
    edges, end = [0], 0
    for end in itertools.accumulate(lengths):
        if end - edges[-1] >= least:
            edges.append(end)
    return [*(edges[:-1] or [0]), end]


def _search_chunk(
    pixels: Any, search: _Search, forms: tuple[Form, Form | None], place: Region, owned: Region
) -> bytes:
    own, common = forms
    check_unmasked(pixels, "the mosaic")
    with using(threads=1):
        pixels = Picture(pixels, "the mosaic", False, own).converted(common)
        prepared = search.template._prepare(common)
        return _core.find_part(pixels, prepared, search.options, search.device, place, owned)


def _is_near(owned: Region, region: Region | None, margin: int) -> bool:
    return region is None or all(
        owned[i] - margin < region[i] + region[i + 2]
        and region[i] < owned[i] + owned[i + 2] + margin
        for i in (0, 1)
    )


def find(mosaic: Any, template: TemplateLike, **keywords: Unpack[FindOptions]) -> list[Hit]:
    """The hits of `pixhound.find` in a chunked Dask array, those across chunk borders too.

    It takes the same keywords. Chunks far from `region` are never read.
    """
    if not isinstance(mosaic, _dask.array.Array):
        raise TypeError(f"the mosaic must be a Dask array, not {type(mosaic).__name__}")
    if mosaic.ndim not in (2, 3) or not all(length > 0 for length in mosaic.shape):
        raise ValueError(
            f"the mosaic has shape {mosaic.shape} but must be (H, W) or (H, W, channels)"
        )
    search = _read_search(template, keywords)
    picture = _stand_in(mosaic, search.template._picture)
    common = common_form(picture, search.template._picture)
    prepared = search.template._prepare(common)
    margin = _core.margin(prepared)

    rows, columns = (_merge_chunks(lengths, margin) for lengths in mosaic.chunks[:2])
    lengths = [tuple(np.diff(edges).tolist()) for edges in (rows, columns)]
    mosaic = mosaic.rechunk((*lengths, *mosaic.shape[2:]))
    depth = {axis: margin for axis in (0, 1) if len(lengths[axis]) > 1}
    blocks = _dask.array.overlap.overlap(mosaic, depth, "none").to_delayed()

    shared, tasks = _share(search), []
    corners = itertools.product(itertools.pairwise(rows), itertools.pairwise(columns))
    for block, ((top, bottom), (left, right)) in zip(blocks.flat, corners, strict=True):
        owned = (left, top, right - left, bottom - top)
        place = (max(0, left - margin), max(0, top - margin), columns[-1], rows[-1])
        task = _dask.delayed(_search_chunk)(block, shared, (picture.form, common), place, owned)
        tasks.append((task, _is_near(owned, keywords.get("region"), margin)))
    # If the region misses every chunk, searching any one of them says so.
    wanted = [task for task, is_near in tasks if is_near] or [tasks[0][0]]
    return _core.select_many((prepared,), search.options, (b"".join(_dask.compute(*wanted)),))[0]


def _search_file(path: str, search: _Search) -> list[Hit] | Exception:
    try:
        picture = Picture.read(path, "the image")
        common = common_form(picture, search.template._picture)
        prepared = (search.template._prepare(common),)
        found = _core.find_many(picture.converted(common), prepared, search.options, search.device)
    except (OSError, ValueError, TypeError, MemoryError) as error:
        return error.with_traceback(None)
    return found[0]


def _search_files(paths: list[str], search: _Search) -> list[list[Hit] | Exception]:
    with using(threads=1):
        return [_search_file(path, search) for path in paths]


def find_files(
    paths: Iterable[Path], template: TemplateLike, **keywords: Unpack[FindOptions]
) -> list[list[Hit] | Exception]:
    """For each path, in order: the hits of `pixhound.find`, or the error that its file caused.

    It takes the same keywords. Every worker must see the files at the same absolute paths.
    """
    if isinstance(paths, str | os.PathLike):
        raise TypeError("paths must be a list of paths; pixhound.find takes a single one")
    search = _read_search(template, keywords)
    any_file = Picture(np.zeros((1, 1), np.uint8), "each image", True)
    common_form(any_file, search.template._picture)  # refuses a colour array

    names = [os.path.abspath(path) for path in paths]
    size = min(_MOST_FILES_A_TASK, 1 + len(names) // _TASKS_WANTED)
    shared = _share(search)
    tasks = [
        _dask.delayed(_search_files)(_share(names[start : start + size]), shared)
        for start in range(0, len(names), size)
    ]
    return [result for batch in _dask.compute(*tasks) for result in batch]
