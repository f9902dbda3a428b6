"""Image files and Pillow images as arrays: grey or RGB, then any alpha, at their full depth."""

import contextlib
import io
import itertools
import os
import sys
from collections.abc import Generator, Iterator
from typing import IO, Any, BinaryIO, Literal, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from . import _core, _pillow
from ._decoding import LastChannel, Page, Reader, is_on_disk, run_aside
from ._types import Path, SupportsArrayInterface
from ._vips import without_forks

Order: TypeAlias = Literal["rgb", "bgr", "grey", "gray"]

_STRIP_PIXELS = 1 << 16
_MAX_CHANNELS = 4
_MAPPING_PAST_THE_END = 8  # the error that Windows gives
_SEVERAL_PAGES = "ph.frames reads them one at a time"


def is_file(value: Any) -> bool:
    """Whether it is a path or a Pillow image."""
    pillow = sys.modules.get("PIL.Image")
    return isinstance(value, str | os.PathLike) or (
        pillow is not None and isinstance(value, pillow.Image)
    )


def decode(source: Any) -> Page:
    """A path's only page, or a Pillow image. A .npy array is mapped."""
    if not isinstance(source, str | os.PathLike):
        return _pillow.read_image(source)
    with _naming(os.fspath(source)):
        return run_aside(lambda: _read_only_page(source))


@contextlib.contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"cannot read {name}: {error}") from None
    except MemoryError as error:
        raise MemoryError(f"cannot read {name}: {error}") from None


def _read_only_page(path: Path) -> Page:
    with open(path, "rb") as opened:
        file = opened if opened.seekable() else io.BytesIO(opened.read())
        if _holds_array(file):
            return Page(_in_native_type(_read_array(file)))
        try:
            with Reader(file) as reader:
                return reader.read(_SEVERAL_PAGES)
        except NotImplementedError as error:
            refusal = str(error)
        page, count = next(_pillow.read_file(file, 0, refusal))
        if count > 1:
            raise ValueError(f"the file has {count} pages or frames; {_SEVERAL_PAGES}")
        return page


def _read_pages(file: BinaryIO) -> Iterator[Page]:
    if _holds_array(file):
        array = _read_array(file)
        is_stack = array.ndim > 3 or (array.ndim == 3 and array.shape[2] > _MAX_CHANNELS)
        yield from (Page(_in_native_type(pixels)) for pixels in (array if is_stack else [array]))
        return
    index = 0
    try:
        with Reader(file) as reader:
            for index in range(reader.page_count):
                yield reader.read(index)
        return
    except NotImplementedError as error:
        refusal = str(error)
    yield from (page for page, _ in _pillow.read_file(file, index, refusal))


def _holds_array(file: BinaryIO) -> bool:
    start = file.read(len(np.lib.format.MAGIC_PREFIX))
    file.seek(0)
    return start == np.lib.format.MAGIC_PREFIX


def _read_array(file: BinaryIO) -> NDArray[Any]:
    try:
        with without_forks():  # NumPy imports modules here
            loaded = np.load(file.name, mmap_mode="r") if is_on_disk(file) else np.load(file)
    except OSError as error:
        if getattr(error, "winerror", None) == _MAPPING_PAST_THE_END:
            raise ValueError("the file is truncated") from None
        raise
    array = cast(NDArray[Any], loaded)
    if array.dtype.kind not in "biufc":
        raise ValueError(f"the array holds {array.dtype}, not numbers")
    if not is_on_disk(file) and file.read(1):
        raise ValueError("several arrays follow one another; stack them into one")
    return array


def _in_native_type(array: NDArray[Any]) -> NDArray[Any]:
    native = array.dtype.newbyteorder("=")
    wanted = np.dtype(np.float32) if native == np.float16 else native
    return array if array.dtype == wanted else array.astype(wanted)


def load(path: Path | SupportsArrayInterface, order: Order = "rgb") -> NDArray[Any]:
    """An image file, or a Pillow image, as a viewer shows it and at its full depth.

    Args:
        path: A PNG, JPEG, TIFF, WebP, GIF, BMP, ICO, PNM, FITS or .npy file, among others.
        order: "rgb", or "bgr" to go with arrays from OpenCV and screen grabbers; or "grey" for
            luma, without alpha.

    Returns:
        (H, W) for grey, (H, W, 3) for colour, and (H, W, 4) for either with alpha. Bands of data
        stay as they are. Samples that the file declares missing are NaN.

    Raises:
        OSError: If the file cannot be opened.
        ValueError: If it is damaged, is no image, or has several pages.
    """
    _check_order(order)
    if not is_file(path):
        raise TypeError(f"path must be a path or a Pillow image, not {type(path).__name__}")
    return _arrange(decode(path), order)


class Frames(Iterator[NDArray[Any]]):
    """What `frames` returns. `find_each` may take its `pages`, whose channels have a meaning."""

    def __init__(self, pages: Generator[Page, None, None], order: Order) -> None:
        self.pages, self._order = pages, order
        self.is_in_colour = order in ("rgb", "bgr")

    def __next__(self) -> NDArray[Any]:
        return _arrange(next(self.pages), self._order)

    def close(self) -> None:
        self.pages.close()


def frames(path: Path | IO[bytes], order: Order = "rgb") -> Frames:
    """A file's pages or frames, one at a time, each as `load` would give it.

    Args:
        path: A TIFF or FITS stack, an animation, a .npy stack, or any other image file. Or a binary
            stream, such as the output of `ffmpeg -i VIDEO -f image2pipe -c:v ppm -`, whose frames
            are given as they arrive.
        order: As for `load`.

    Raises:
        OSError: If the file cannot be opened.
        ValueError: On reaching a page that is damaged or cut short.
    """
    _check_order(order)
    if isinstance(path, str | os.PathLike):
        os.stat(path)  # so that a wrong path fails here, and not wherever the frames are used
    elif isinstance(path, io.TextIOBase) or not hasattr(path, "read"):
        raise TypeError(f"path must be a path or a binary stream, not {type(path).__name__}")
    return Frames(_name_failures(_pages_of(path), path), order)


def _pages_of(source: Path | IO[bytes]) -> Iterator[Page]:
    with contextlib.ExitStack() as stack:
        is_path = isinstance(source, str | os.PathLike)
        stream = stack.enter_context(open(cast(Path, source), "rb")) if is_path else source
        file = cast(BinaryIO, stream)
        for part in [file] if is_path and is_on_disk(file) else _split_stream(file):
            pages = _read_pages(part)
            while page := run_aside(lambda: next(pages, None)):  # noqa: B023
                yield page


def _split_stream(stream: BinaryIO) -> Iterator[BinaryIO]:
    pipe = _core.open_pipe(getattr(stream, "read1", stream.read))
    contents = _core.next_frame(pipe)
    if not contents:
        raise ValueError("the stream is empty")
    while contents:
        yield io.BytesIO(contents)
        contents = _core.next_frame(pipe)


def _name_failures(pages: Iterator[Page], source: object) -> Generator[Page, None, None]:
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the stream"
    for number in itertools.count(1):
        with _naming(f"page {number} of {name}"):
            page = next(pages, None)
        if page is None:
            return
        yield page


def _check_order(order: str) -> None:
    if order not in ("rgb", "bgr", "grey", "gray"):
        raise ValueError(f'order must be "rgb", "bgr" or "grey", not {order!r}')


def _arrange(page: Page, order: Order) -> NDArray[Any]:
    pixels = page.pixels
    channels = pixels.shape[2] if pixels.ndim == 3 else 1
    is_grey_with_alpha = channels == 2 and page.last_channel != LastChannel.IS_DATA
    if order in ("grey", "gray") and channels > 1:
        if channels not in (3, 4) and not is_grey_with_alpha:
            raise ValueError(f'{channels} bands of data have no luma: load them without "grey"')
        form = _core.form_of(pixels)
        return _core.convert(pixels, form, form, 1)
    if is_grey_with_alpha:  # only an array's fourth channel is taken for alpha
        return _pick_channels(pixels, (0, 0, 0, 1))
    if channels in (3, 4) and order == "bgr":
        return _pick_channels(pixels, (2, 1, 0, 3)[:channels])
    return np.asarray(pixels) if pixels.flags.writeable else _core.copy(pixels, "the array", None)


def _pick_channels(pixels: NDArray[Any], sources: tuple[int, ...]) -> NDArray[Any]:
    """In strips, which stay in cache and let Ctrl-C through."""
    picked = np.empty((*pixels.shape[:2], len(sources)), pixels.dtype)
    step = 1 + _STRIP_PIXELS // (1 + pixels.shape[1])
    for top in range(0, len(pixels), step):
        for channel, source in enumerate(sources):
            picked[top : top + step, :, channel] = pixels[top : top + step, :, source]
    return picked
