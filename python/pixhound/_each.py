"""One template in every frame of a stack, a file or any iterable."""

import os
import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from . import _core, _files
from ._libraries import dtype_name
from ._match import prepare_for
from ._options import NO_SETTINGS, Settings, sort_keywords
from ._pictures import Picture, check_unmasked, is_plain
from ._results import Hit
from ._template import Template, TemplateLike
from ._types import DeviceLike, FindOptions, ImageLike, SearchOptions

if TYPE_CHECKING:
    from ._core import _Prepared

# Frames that come one by one are searched in stacks of at most this size.
_STACK_BYTES = 16 << 20
_LEAST_STACKED_FRAMES = 8


def widen_halves(value: Any) -> Any:
    """An array of 16-bit floats as float32, which holds them exactly. Anything else as it is."""
    if is_plain(value) or not str(getattr(value, "dtype", "")).endswith("float16"):
        return value
    torch = sys.modules.get("torch")
    is_tensor = torch is not None and isinstance(value, torch.Tensor)
    return value.detach().float() if is_tensor else value.astype("float32")


def as_template(template: Any, named: Settings) -> Template:
    if isinstance(template, Template):
        template._check_agrees(named)
        return template
    return Template(widen_halves(template), **named._asdict())


def find_each(
    frames: ImageLike | Iterable[ImageLike], template: TemplateLike, **keywords: Unpack[FindOptions]
) -> list[list[Hit]]:
    """What `find` gives in each frame.

    Small frames are spread over the threads, and a GPU searches a stack of them as one image.

    Args:
        frames: An array whose first axis counts them, the path of a file with pages, what
            `ph.frames` returns, or any iterable of images. Arrays may also be float16.
        template: As for `find`.
        **keywords: Those of `find`.
    """
    named, options, device = sort_keywords(keywords)
    template = as_template(template, named)
    if isinstance(frames, str | os.PathLike):
        frames = _files.frames(frames)
    elif hasattr(frames, "shape") and _is_ready(frames, template):
        return _core.find_each(widen_halves(frames), template._own, options, device)

    search = _Stacker(options, device)
    for picture in _pictures_of(frames, template):
        common, prepared = prepare_for(picture, template, NO_SETTINGS)
        search.add(picture.converted(common), prepared)
    search.flush()
    return search.found


def _is_ready(stack: Any, template: Template) -> bool:
    """Whether the stack can be searched as it is, with no look at each frame."""
    if len(stack.shape) not in (3, 4):
        raise ValueError(
            f"frames has shape {tuple(stack.shape)} but must be (N, H, W) or (N, H, W, channels)"
        )
    if isinstance(stack, np.ndarray):
        check_unmasked(stack, "frames")
    if not hasattr(stack, "__dlpack__") or stack.shape[0] == 0:  # it may be read as it is needed
        return False
    if template._plain is not None and dtype_name(stack.dtype) == dtype_name(
        template._picture.dtype
    ):
        return True
    first = Picture.read(widen_halves(stack[0]), "the image")
    return prepare_for(first, template, NO_SETTINGS)[0] is None


def _pictures_of(frames: Any, template: Template) -> Iterator[Picture]:
    """A file's pages meet a template from a file as files, since their colours are then known."""
    if isinstance(frames, _files.Frames) and template._picture.is_file and frames.is_in_colour:
        return (Picture.of_page(page, "the image") for page in frames.pages)
    if not isinstance(frames, Iterable):
        raise TypeError(
            f"frames must be an array, a path or an iterable, not {type(frames).__name__}"
        )
    return (Picture.read(widen_halves(frame), "the image") for frame in frames)


class _Stacker:
    """Copies small frames into stacks as they come, since their source may reuse its buffer."""

    def __init__(self, options: SearchOptions, device: DeviceLike) -> None:
        self.found: list[list[Hit]] = []
        self._options, self._device = options, device
        self._stack = np.empty(0)
        self._count = 0
        self._prepared: _Prepared | None = None

    def add(self, pixels: Any, prepared: "_Prepared") -> None:
        room = _STACK_BYTES // max(pixels.nbytes, 1) if isinstance(pixels, np.ndarray) else 0
        if room < _LEAST_STACKED_FRAMES:
            self.flush()
            self.found += _core.find_many(pixels, (prepared,), self._options, self._device)
            return
        is_alike = pixels.shape == self._stack.shape[1:] and pixels.dtype == self._stack.dtype
        if not is_alike or prepared is not self._prepared or self._count == room:
            self.flush()
        if not is_alike:
            self._stack = np.empty((room, *pixels.shape), pixels.dtype)
        self._stack[self._count] = pixels
        self._count, self._prepared = self._count + 1, prepared

    def flush(self) -> None:
        if self._count and self._prepared is not None:
            stack, self._count = self._stack[: self._count], 0
            self.found += _core.find_each(stack, self._prepared, self._options, self._device)
