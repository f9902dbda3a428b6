"""Encoders for the kinds of file that people have."""

import io
import struct

import cv2
import numpy as np
import pyvips
import tifffile
from PIL import Image, TiffImagePlugin


def by_pillow(kind, mode="RGB", **options):
    def encode(pixels):
        file = io.BytesIO()
        Image.fromarray(pixels).convert(mode, dither=Image.Dither.NONE).save(file, kind, **options)
        return file.getvalue()

    return encode


def by_opencv(extension, change=lambda pixels: pixels, options=()):
    return lambda pixels: cv2.imencode(extension, change(pixels[..., ::-1]), options)[1].tobytes()


def by_vips(saver, change=lambda image: image):
    def encode(pixels):
        image = pyvips.Image.new_from_array(pixels, interpretation="srgb")
        return change(image).write_to_buffer(saver)

    return encode


def by_numpy(change=lambda pixels: pixels, version=None):
    def encode(pixels):
        file = io.BytesIO()
        np.lib.format.write_array(file, change(pixels), version)
        return file.getvalue()

    return encode


def by_tifffile(change=lambda pixels: pixels, **options):
    def encode(pixels):
        file = io.BytesIO()
        tifffile.imwrite(file, change(pixels), **options)
        return file.getvalue()

    return encode


def planes(pixels):
    return pixels.transpose(2, 0, 1)


def tiff_of(data, width, height, tags):
    """A TIFF of one strip, with tags of one value each."""
    tags = {256: width, 257: height, 262: 1, 273: 8, 278: height, 279: len(data)} | tags
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, tags[tag]) for tag in sorted(tags))
    directory = struct.pack("<H", len(tags)) + entries + bytes(4)
    return b"II*\0" + struct.pack("<I", 8 + len(data)) + data + directory


def fits_unit(samples, first=("SIMPLE", "T"), **keys):
    """A header and its data, which are given top row first."""
    samples = np.asarray(samples)
    bits = 8 * samples.itemsize * (-1 if samples.dtype.kind == "f" else 1)
    axes = {f"NAXIS{i + 1}": length for i, length in enumerate(samples.shape[::-1])}
    cards = [first, ("BITPIX", bits), ("NAXIS", samples.ndim), *(axes | keys).items()]
    header = "".join(f"{key:8}= {value:>20} / note".ljust(80) for key, value in cards) + "END"
    stored = samples[..., ::-1, :] if samples.ndim else samples[None][:0]
    data = stored.astype(samples.dtype.newbyteorder(">")).tobytes()
    return (header + " " * (-len(header) % 2880)).encode() + data + bytes(-len(data) % 2880)


def icon(**options):
    def encode(pixels):
        size = pixels.shape[1::-1]
        return by_pillow("ICO", "RGBA", sizes=[(16, 16), size], **options)(pixels)

    return encode


def edited(encode, old, new):
    def encode_and_edit(pixels):
        data = encode(pixels)
        assert old in data
        return data.replace(old, new, 1)

    return encode_and_edit


def deepen(pixels):
    return pixels * np.uint16(257)


def described(image):
    image = image.copy()
    image.set_type(pyvips.GValue.gstr_type, "image-description", "one two")
    return image


def private_tags():
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    tags[33550] = (0.5, 0.5, 0.0)  # GeoTIFF's pixel scale
    tags[65000] = "microscope settings"
    return tags


JPEG = by_pillow("JPEG", quality=95)
UNTIDY = b"one two", b"one\0two"

# An encoder, and the greatest difference from the clean pixels that its format excuses.
KINDS = {
    "png": (by_pillow("PNG"), 0),
    "png-alpha": (by_pillow("PNG", "RGBA"), 0),
    "png-grey": (by_pillow("PNG", "L"), 0.1),
    "png-grey-alpha": (by_pillow("PNG", "LA"), 0.1),
    "png-palette": (by_pillow("PNG", "P"), 18),
    "png-16": (by_opencv(".png", deepen), 0),
    "png-interlaced": (by_vips(".png[interlace]"), 0),
    "jpeg": (JPEG, 9),
    "jpeg-progressive": (by_pillow("JPEG", quality=95, progressive=True), 9),
    "jpeg-cmyk": (by_vips(".jpg[Q=95]", lambda image: image.colourspace("cmyk")), 30),
    "jpeg-stray-bytes": (edited(JPEG, b"\xff\xc0\x00\x11", b"\0\0\xff\xc0\x00\x11"), 9),
    "jpeg-odd-version": (edited(JPEG, b"JFIF\0\1", b"JFIF\0\2"), 9),
    "jpeg-odd-scan": (edited(JPEG, b"\x03\x11\x00\x3f\x00", b"\x03\x11\0\0\0"), 9),
    "jpeg-2000": (by_pillow("JPEG2000"), 0),
    "bmp": (by_pillow("BMP"), 0),
    "bmp-32": (by_pillow("BMP", "RGBA"), 0),
    "bmp-grey": (by_pillow("BMP", "L"), 0.1),
    "ico": (icon(), 0),
    "ico-bitmap": (icon(bitmap_format="bmp"), 0),
    "fits": (lambda pixels: fits_unit(planes(pixels)), 0),
    "gif": (by_pillow("GIF"), 18),
    "tiff": (by_pillow("TIFF"), 0),
    "tiff-lzw": (by_pillow("TIFF", compression="tiff_lzw"), 0),
    "tiff-private-tags": (by_pillow("TIFF", tiffinfo=private_tags()), 0),
    "tiff-untidy-tags": (edited(by_pillow("TIFF", software="one two"), *UNTIDY), 0),
    "tiff-tiled-untidy-tags": (edited(by_vips(".tif[tile]", described), *UNTIDY), 0),
    "tiff-cmyk": (by_pillow("TIFF", "CMYK"), 0),
    "tiff-tiled": (by_vips(".tif[tile,bigtiff]"), 0),
    "tiff-lab": (by_vips(".tif", lambda image: image.colourspace("labs")), 257),
    "tiff-16": (by_opencv(".tif", deepen), 0),
    "tiff-float-to-1": (by_vips(".tif", lambda image: image / 255), 1e-7),
    "tiff-float-to-255": (by_pillow("TIFF", "F"), 0.01),
    "tiff-int32": (by_pillow("TIFF", "I"), 0.1),
    "tiff-float64": (by_tifffile(lambda pixels: pixels / 255, photometric="rgb"), 1e-9),
    "tiff-tiled-planes": (
        by_tifffile(
            planes, photometric="rgb", planarconfig="separate", tile=(32, 48), compression="zlib"
        ),
        0,
    ),
    "tiff-palette": (by_pillow("TIFF", "P"), 18),
    "tiff-jpeg": (by_pillow("TIFF", compression="jpeg", quality=95), 9),
    "tiff-jpeg-tiled": (by_vips(".tif[tile,compression=jpeg,Q=88]"), 12),
    "tiff-zstd": (by_pillow("TIFF", compression="zstd"), 0),
    "webp": (by_pillow("WEBP", lossless=True), 0),
    "webp-lossy": (by_pillow("WEBP", quality=95), 12),
    "ppm": (by_pillow("PPM"), 0),
    "ppm-16": (by_opencv(".ppm", deepen), 0),
    "ppm-text": (by_opencv(".ppm", options=(cv2.IMWRITE_PXM_BINARY, 0)), 0),
    "pgm": (by_pillow("PPM", "L"), 0.1),
    "pam": (by_opencv(".pam", lambda pixels: pixels[..., ::-1]), 0),
    "pfm": (by_opencv(".pfm", lambda pixels: pixels / np.float32(255)), 1e-7),
    "npy": (by_numpy(), 0),
    "npy-2": (by_numpy(version=(2, 0)), 0),
    "npy-fortran": (by_numpy(np.asfortranarray), 0),
    "npy-big-endian": (by_numpy(lambda pixels: pixels.astype(">i2")), 0),
    "npy-int64": (by_numpy(lambda pixels: pixels.astype(np.int64)), 0),
    "npy-float16": (by_numpy(lambda pixels: pixels.astype(np.float16)), 0),
    "npy-float64": (by_numpy(lambda pixels: pixels / 255), 0),
}
