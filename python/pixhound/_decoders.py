"""Pixels from libvips and from Pillow. Each is imported on first use.

libvips reads whatever it has a loader for, just as it does for the command line. Pillow reads the
rest, such as BMP and PNM with pyvips's own wheel, and everything on a host without libvips.
"""

import functools
import math
import os
import re
import struct
import sys
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from PIL.Image import Image

# Decoders hold hundreds of rows, so a wider file would need gigabytes before its first pixel.
_MAX_FILE_SIDE = 1 << 20
_MAX_UNSTREAMED_PIXELS = 1 << 29  # some loaders abort if they cannot hold the whole picture
_STRIP_BYTES = 1 << 20
_EXIF_ORIENTATION, _TIFF_BITS_PER_SAMPLE = 274, 258

# Pillow cuts some others, such as JPEG 2000 and AVIF, to 8 bits without a sign.
_PILLOW_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "TGA", "TIFF", "WEBP")

_VIPS_DTYPES = {
    "uchar": "uint8",
    "char": "int8",
    "ushort": "uint16",
    "short": "int16",
    "uint": "uint32",
    "int": "int32",
    "float": "float32",
    "double": "float64",
    "complex": "complex64",
    "dpcomplex": "complex128",
}


# Other loaders, such as WebP's, wait for libvips's threads, which do not survive a fork.
_VIPS_PARTIAL, _VIPS_SEQUENTIAL = 1, 4
_VIPS_DECODES_ON_DEMAND = _VIPS_PARTIAL | _VIPS_SEQUENTIAL
_vips_threads_are_lost = False


def _after_fork() -> None:
    global _vips_threads_are_lost
    _vips_threads_are_lost = "pyvips" in sys.modules


os.register_at_fork(after_in_child=_after_fork)


def read(file: BinaryIO) -> NDArray[Any]:
    """A .npy array is mapped. Contents that cannot be read raise ValueError, without the name."""
    start = file.read(len(np.lib.format.MAGIC_PREFIX))
    file.seek(0)
    if not start:
        raise ValueError("the file is empty")
    if start == np.lib.format.MAGIC_PREFIX:
        array: NDArray[Any] = np.load(file.name, mmap_mode="r", allow_pickle=False)
        return array.astype(array.dtype.newbyteorder("="), copy=False)
    pixels = _read_with_vips(file) if _vips() else None
    pixels = _read_with_pillow(file) if pixels is None else pixels
    return _restore_grey(pixels) if start.startswith((b"BM", b"GIF", b"RIFF")) else pixels


def _restore_grey(pixels: NDArray[Any]) -> NDArray[Any]:
    """BMP, GIF and WebP come out in colour even if a grey picture went in."""
    if pixels.ndim == 2 or pixels.shape[2] < 3:
        return pixels
    if any((row[:, 1:3] != row[:, :1]).any() for row in pixels):
        return pixels
    return np.ascontiguousarray(pixels[..., 2:] if pixels.shape[2] == 4 else pixels[..., 2])


@functools.cache
def _vips() -> Any:
    try:
        import pyvips
    except (ImportError, OSError):
        return None
    # libvips sets this as it starts, which would misdirect another libvips in a child process.
    if "VIPSHOME" not in os.environ:
        os.unsetenv("VIPSHOME")
    return pyvips


def _check_header(width: int, height: int, pages: int) -> None:
    if pages > 1:
        raise ValueError(
            f"the file has {pages} pages or frames; open it with Pillow and seek to one of them"
        )
    if max(width, height) > _MAX_FILE_SIDE:
        raise ValueError(
            f"the header claims {width}x{height} pixels; "
            f"the limit for an image file is {_MAX_FILE_SIDE} a side"
        )


def _make_upright(pixels: NDArray[Any], orientation: object) -> NDArray[Any]:
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels)


def _read_with_vips(file: BinaryIO) -> NDArray[Any] | None:
    """None if libvips has no loader for the format that can run here."""
    vips = _vips()
    # By descriptor, since libvips would take brackets in a name for options.
    source = vips.Source.new_from_descriptor(file.fileno())
    loader = vips.vips_lib.vips_foreign_find_load_source(source.pointer)
    vips.vips_lib.vips_error_clear()  # or an earlier file's complaint would be given as the cause
    if loader == vips.ffi.NULL:
        return None
    name = vips.ffi.string(loader).decode()
    load = functools.partial(vips.Operation.call, name, source, access="sequential")
    try:
        image, details = load(fail_on="warning", flags=True)
        if _vips_threads_are_lost and not details["flags"] & _VIPS_DECODES_ON_DEMAND:
            return None
        pages, orientation = (
            image.get(name) if image.get_typeof(name) else 1 for name in ("n-pages", "orientation")
        )
        is_pyramid = image.get("vips-loader").startswith("jp2k")  # its pages are smaller sizes
        _check_header(image.width, image.height, 1 if is_pyramid else pages)
        _check_what_vips_does_not(image, file)
        # Tiles stay strict, since libvips takes one that is missing for no more than a warning.
        is_in_strips = "Tiff" in name and details["flags"] & _VIPS_SEQUENTIAL
        if is_in_strips and not _can_start(image):
            image = load(fail_on="error")
        return _make_upright(_fetch(_as_rgb(image)), orientation)
    except vips.Error as error:
        cause = (error.detail or error.message).strip().partition("\n")[0]
        raise ValueError(f"the file is truncated or damaged ({cause})") from None


def _can_start(image: Any) -> bool:
    """Newer libvips fails the first row of a TIFF for any warning about its tags."""
    vips = _vips()
    try:
        vips.Region.new(image).fetch(0, 0, 1, 1)
    except vips.Error:
        return False
    return True


def _check_what_vips_does_not(image: Any, file: BinaryIO) -> None:
    loader, pixels = image.get("vips-loader"), image.width * image.height
    if loader.startswith(("gif", "webp", "magick")) and pixels > _MAX_UNSTREAMED_PIXELS:
        raise ValueError(
            f"the header claims {image.width}x{image.height} pixels, too many to decode in one "
            "piece; large images must be TIFF, PNG or JPEG"
        )
    if loader.startswith("png"):  # libvips takes an animation for its first frame
        _check_header(image.width, image.height, _count_png_frames(file))
    kind = os.pread(file.fileno(), 2, 0)
    if kind in (b"PF", b"Pf"):  # and reads these upside down
        raise ValueError("PFM is not supported; save it as TIFF or .npy")
    # Where a PNM file of text has too few numbers, libvips makes up zeros.
    if kind in (b"P1", b"P2", b"P3"):
        text = os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0)
        samples = len(_split_numbers(text)) - (3 if kind == b"P1" else 4)
        if samples < pixels * image.bands:
            raise ValueError("the file is truncated, or its numbers lack spaces")


def _count_png_frames(file: BinaryIO) -> int:
    offset = 8
    while len(chunk := os.pread(file.fileno(), 12, offset)) == 12:
        length, kind, frames = struct.unpack(">I4sI", chunk)
        if kind in (b"acTL", b"IDAT"):
            return int(frames) if kind == b"acTL" else 1
        offset += 12 + length
    return 1


def _as_rgb(image: Any) -> Any:
    if image.coding == "rad":
        return image.rad2float()
    if image.interpretation in ("cmyk", "lab", "labq", "labs", "xyz"):
        return image.colourspace("srgb" if image.format == "uchar" else "rgb16")
    return image


def _fetch(image: Any) -> NDArray[Any]:
    """Decodes on this thread, a strip at a time, so that Ctrl-C is heard."""
    width, height, channels = image.width, image.height, image.bands
    shape = (height, width) if channels == 1 else (height, width, channels)
    pixels = np.empty(shape, _VIPS_DTYPES[image.format])
    region = _vips().Region.new(image)
    step = max(16, _STRIP_BYTES // pixels.strides[0])
    for top in range(0, height, step):
        strip = pixels[top : top + step]
        strip.ravel()[:] = np.frombuffer(region.fetch(0, top, width, len(strip)), pixels.dtype)
    return pixels


def _read_with_pillow(file: BinaryIO) -> NDArray[Any]:
    from PIL import Image, UnidentifiedImageError

    # libvips shares the descriptor's position, which a buffered reader would not see move.
    with open(file.fileno(), "rb", closefd=False) as fresh:
        fresh.seek(0)
        try:
            image = Image.open(fresh, formats=_PILLOW_FORMATS)
            # A camera's MPO file is one photograph with its previews.
            pages = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
            _check_header(image.width, image.height, pages)
            if _would_lose_bits(image):
                raise ValueError('16-bit colour needs libvips: pip install "pyvips[binary]"')
            is_pnm = image.format == "PPM" and image.mode in ("L", "I", "RGB")
            if is_pnm and image.tile[0][0] != "raw":
                return _read_pnm_samples(image, fresh)
            return from_pillow(image)
        except UnidentifiedImageError:
            raise ValueError("not an image in a supported format, or a damaged one") from None
        except Image.DecompressionBombError as error:
            raise ValueError(str(error)) from None
        except (OSError, OverflowError, SyntaxError, EOFError, TypeError, struct.error) as error:
            raise ValueError(f"the file is truncated or damaged ({error})") from None


def _would_lose_bits(image: Any) -> bool:
    if image.mode[0] in "IF":
        return False
    if image.format == "TIFF":
        return bool(np.max(image.tag_v2.get(_TIFF_BITS_PER_SAMPLE, 1)) > 8)
    return image.format == "PNG" and ";16" in str(image.tile[0][3])


def _read_pnm_samples(image: Any, file: BinaryIO) -> NDArray[Any]:
    """The numbers as they stand, as libvips gives them. Pillow would rescale them, to 8 bits if
    they are colour."""
    decoder, _, offset, (*_, greatest) = image.tile[0]
    dtype = np.dtype(np.uint8 if greatest < 256 else np.uint16)
    file.seek(offset)
    if decoder == "ppm_plain":
        samples = np.array(_split_numbers(file.read()), np.uint32)
    else:
        samples = np.fromfile(file, dtype.newbyteorder(">"))
    shape = (image.height, image.width, 3)[: 3 if image.mode == "RGB" else 2]
    if samples.size < math.prod(shape):
        raise ValueError("the file is truncated")
    return samples[: math.prod(shape)].astype(dtype).reshape(shape)


def _split_numbers(text: bytes) -> list[bytes]:
    return re.sub(rb"#.*", b"", text).split()


def from_pillow(image: "Image") -> NDArray[Any]:
    image.load()  # before its EXIF is read, since Pillow turns a TIFF itself
    return _make_upright(_pillow_pixels(image), image.getexif().get(_EXIF_ORIENTATION))


def _pillow_pixels(image: "Image") -> NDArray[Any]:
    if image.mode[0] in "IF":
        pixels = np.asarray(image)
        # Pillow widens some 16-bit files to int32, which would hide that 65535 is white.
        if image.mode.startswith("I;16") or (image.mode == "I" and image.format in ("PNG", "PPM")):
            pixels = pixels.astype(np.uint16, copy=False)
            if "transparency" in image.info:
                is_opaque = pixels != image.info["transparency"]
                return np.dstack([pixels, is_opaque * np.uint16(65535)])
        return pixels
    if image.mode == "CMYK" and _vips():
        inks = _vips().Image.new_from_array(np.asarray(image), interpretation="cmyk").copy()
        if image.info.get("icc_profile"):
            inks.set_type(_vips().GValue.blob_type, "icc-profile-data", image.info["icc_profile"])
        return _fetch(_as_rgb(inks))
    mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    mode += "A" * image.has_transparency_data
    return np.asarray(image if image.mode == mode else image.convert(mode))
