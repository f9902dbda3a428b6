"""Pillow's images as pages. Pillow is imported on first use.

It also decodes what the extension's reader cannot: TGA, WebP in a forked child, a compression that
libvips was built without, and all compressed files on a host with no libvips.
"""

import contextlib
import io
import struct
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ._decoding import LastChannel, Page, Reader
from ._vips import without_forks

if TYPE_CHECKING:
    from PIL.Image import Image

_BITS, _PHOTOMETRIC, _ORIENTATION, _SAMPLES = 258, 262, 274, 277
_SAMPLE_FORMAT, _NO_DATA = 339, 42113
_EXIF, _EXIF_WIDTH, _EXIF_HEIGHT = 0x8769, 0xA002, 0xA003

# Pillow cuts some others, such as JPEG 2000 and AVIF, to 8 bits without a sign.
_DECODED_FORMATS = ("GIF", "JPEG", "PNG", "TGA", "TIFF", "WEBP")

# The formats whose samples Pillow's modes cannot always hold.
_DEEP_FORMATS = ("FITS", "JPEG2000", "PNG", "PPM", "TIFF")


def read_file(file: BinaryIO, start: int, refusal: str) -> Iterator[tuple[Page, int]]:
    """Each page from `start` on, and their number. `refusal` says why the reader gave up."""
    with without_forks():
        from PIL import Image, UnidentifiedImageError

    try:
        with without_forks():
            image = Image.open(file, formats=_DECODED_FORMATS)
            # A camera's MPO file is one photograph with its previews.
            count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
        for index in range(start, count):
            with without_forks():
                image.seek(index)
                if _find_misreading(image):
                    raise ValueError(refusal)
                page = _page_of(image)
            yield page, count
    except UnidentifiedImageError:
        raise ValueError(refusal) from None
    except Image.DecompressionBombError as error:
        raise ValueError(str(error)) from None
    except (OSError, OverflowError, SyntaxError, EOFError, TypeError, struct.error) as error:
        raise ValueError(f"the file is truncated or damaged ({error})") from None


def read_image(image: "Image") -> Page:
    """An image that Pillow has opened but not decoded is read from its file, where that matters.

    Once decoded it may have been drawn on or cropped, so one that Pillow misreads is refused.
    """
    page = _read_from_file(image)
    if page is None and (loss := _find_misreading(image)):
        raise ValueError(f"Pillow {loss} when it decodes this file: pass its path instead")
    return page or _page_of(image)


def _read_from_file(image: Any) -> Page | None:
    if image.format not in _DEEP_FORMATS or not image.tile or not image.fp or image.fp.closed:
        return None
    with contextlib.suppress(NotImplementedError), Reader(image.fp) as reader:
        # Pillow counts a TIFF's overviews among its frames.
        if image.tell() == 0 or getattr(image, "n_frames", 1) == reader.page_count:
            return reader.read(image.tell())
    return None


def _find_misreading(image: Any) -> str | None:
    is_deep = image.mode[0] in "IF"
    if image.format not in _DEEP_FORMATS:
        return None
    if image.format != "TIFF":
        return "cuts 16-bit samples to 8 bits" if not is_deep and _file_is_deep(image) else None
    tags = image.tag_v2
    bits, is_signed = np.max(tags.get(_BITS, 1)), np.max(tags.get(_SAMPLE_FORMAT, 1)) == 2
    if bits > 8 and not is_deep:
        return "cuts 16-bit samples to 8 bits"
    if tags.get(_SAMPLES, 1) > len(image.getbands()) and image.mode != "RGB":
        return "drops bands"
    if image.mode in ("I", "F") and tags.prefix == b"MM" and image.info["compression"] != "raw":
        return "mistakes the byte order"
    if is_deep and tags.get(_PHOTOMETRIC) == 0:
        return "does not invert MinIsWhite samples"
    if (bits == 8 and is_signed) or (bits == 32 and image.mode == "I" and not is_signed):
        return f"mistakes the sign of {'int8' if is_signed else 'uint32'} samples"
    return "ignores the declared no-data value" if _NO_DATA in tags else None


def _file_is_deep(image: Any) -> bool:
    if image.format == "PNG" and image.tile:
        return ";16" in str(image.tile[0][3])
    with (
        contextlib.suppress(OSError, ValueError, NotImplementedError),
        open(image.filename, "rb") as file,
        Reader(file) as reader,
    ):
        return reader.dtype_of(0).itemsize > 1
    return False


def _page_of(image: "Image") -> Page:
    image.load()  # before its EXIF is read, since Pillow turns a TIFF itself
    pixels = _stored_pixels(image)
    channels = pixels.shape[2] if pixels.ndim == 3 else 1
    last_channel = LastChannel.IS_ALPHA if channels in (2, 4) else LastChannel.IS_DATA
    if channels == 4 and image.format in ("TIFF", None):  # a crop has no format
        last_channel = LastChannel.MAY_BE_ALPHA
    orientation = image.getexif().get(_ORIENTATION, 1)
    if orientation not in range(2, 9):
        return Page(pixels, last_channel)
    if image.format is None and not _is_still_sideways(image):
        return Page(pixels, last_channel, may_need_turning=True)
    if orientation >= 5:
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return Page(np.ascontiguousarray(pixels), last_channel, is_turned=True)


def _is_still_sideways(image: "Image") -> bool:
    """Whatever Pillow makes of a photograph keeps its EXIF, turned or not. Only the size tells."""
    exif = image.getexif()
    camera = exif.get_ifd(_EXIF)
    has_stored_size = image.size == (camera.get(_EXIF_WIDTH), camera.get(_EXIF_HEIGHT))
    return bool(exif[_ORIENTATION] >= 5 and image.width != image.height and has_stored_size)


def _stored_pixels(image: "Image") -> NDArray[Any]:
    if image.mode[0] in "IF":
        pixels = np.asarray(image)
        # Pillow widens some 16-bit files to int32, which would hide that 65535 is white.
        if image.mode.startswith("I;16") or (image.mode == "I" and image.format in ("PNG", "PPM")):
            pixels = pixels.astype(np.uint16, copy=False)
            if "transparency" in image.info:
                is_opaque = pixels != image.info["transparency"]
                return np.dstack([pixels, is_opaque * np.uint16(65535)])
        return pixels
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        inks = io.BytesIO()
        image.copy().save(inks, "TIFF", compression="raw", icc_profile=profile, exif=b"")
        with contextlib.suppress(NotImplementedError), Reader(inks) as reader:
            return reader.read(0).pixels
    is_grey = image.mode in ("1", "L", "LA", "La") and image.format != "GIF"  # as for libvips
    mode = ("L" if is_grey else "RGB") + "A" * image.has_transparency_data
    return np.asarray(image if image.mode == mode else image.convert(mode))
