"""Files as people have them, and damaged ones."""

import io
import resource
import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
import pyvips
from PIL import Image, TiffImagePlugin
from support import assert_refused, find, places, run, save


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


def deepen(pixels):
    return pixels * np.uint16(257)


def private_tags():
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    tags[33550] = (0.5, 0.5, 0.0)  # GeoTIFF's pixel scale
    tags[65000] = "microscope settings"
    return tags


# An encoder, and the greatest difference from the clean pixels that its format excuses.
KINDS = {
    "png": (by_pillow("PNG"), 0),
    "png-alpha": (by_pillow("PNG", "RGBA"), 0),
    "png-grey": (by_pillow("PNG", "L"), 0.1),
    "png-grey-alpha": (by_pillow("PNG", "LA"), 0.1),
    "png-palette": (by_pillow("PNG", "P"), 18),
    "png-16": (by_opencv(".png", deepen), 0),
    "png-interlaced": (by_vips(".png[interlace]"), 0),
    "jpeg": (by_pillow("JPEG", quality=95), 9),
    "jpeg-progressive": (by_pillow("JPEG", quality=95, progressive=True), 9),
    "jpeg-cmyk": (by_vips(".jpg[Q=95]", lambda image: image.colourspace("cmyk")), 30),
    "bmp": (by_pillow("BMP"), 0),
    "bmp-32": (by_pillow("BMP", "RGBA"), 0),
    "bmp-grey": (by_pillow("BMP", "L"), 0.1),
    "gif": (by_pillow("GIF"), 18),
    "gif-grey": (by_pillow("GIF", "L"), 0.1),
    "tiff": (by_pillow("TIFF"), 0),
    "tiff-lzw": (by_pillow("TIFF", compression="tiff_lzw"), 0),
    "tiff-private-tags": (by_pillow("TIFF", tiffinfo=private_tags()), 0),
    "tiff-tiled": (by_vips(".tif[tile,bigtiff]"), 0),
    "tiff-lab": (by_vips(".tif", lambda image: image.colourspace("labs")), 257),
    "tiff-16": (by_opencv(".tif", deepen), 0),
    "tiff-float-to-1": (by_vips(".tif", lambda image: image / 255), 1e-7),
    "tiff-float-to-255": (by_pillow("TIFF", "F"), 0.01),
    "tiff-int32": (by_pillow("TIFF", "I"), 0.1),
    "webp": (by_pillow("WEBP", lossless=True), 0),
    "webp-grey": (by_pillow("WEBP", "L", lossless=True), 0.1),
    "webp-lossy": (by_pillow("WEBP", quality=95), 12),
    "ppm": (by_pillow("PPM"), 0),
    "ppm-16": (by_opencv(".ppm", deepen), 0),
    "ppm-text": (by_opencv(".ppm", options=(cv2.IMWRITE_PXM_BINARY, 0)), 0),
    "pgm": (by_pillow("PPM", "L"), 0.1),
    "npy": (by_numpy(), 0),
    "npy-2": (by_numpy(version=(2, 0)), 0),
    "npy-fortran": (by_numpy(np.asfortranarray), 0),
    "npy-big-endian": (by_numpy(lambda pixels: pixels.astype(">i2")), 0),
    "npy-int64": (by_numpy(lambda pixels: pixels.astype(np.int64)), 0),
    "npy-float64": (by_numpy(lambda pixels: pixels / 255), 0),
}


@pytest.mark.parametrize("kind", KINDS)
def test_same_place_whatever_the_format_or_extension(scene, kind):
    encode, excused = KINDS[kind]
    Path("scene.JPG").write_bytes(encode(scene))
    (hit,) = find("part.png", "scene.JPG")
    assert (hit["x"], hit["y"]) == (70, 40) and hit["difference"] <= excused
    Path("part.dat").write_bytes(encode(np.ascontiguousarray(scene[40:72, 70:110])))
    assert places(find("part.dat", "scene.png")) == [(70, 40)]


@pytest.mark.parametrize("kind", KINDS)
def test_truncated_files_are_named(scene, kind):
    whole = KINDS[kind][0](scene)
    names = [f"cut{percent}" for percent in (0, 1, 50, 90)]
    for name in names:
        Path(name).write_bytes(whole[: len(whole) * int(name[3:]) // 100])
    done = run("find", "part.png", *names)
    assert_refused(done, *(f"pixhound: {name}: " for name in names))
    assert done.stdout == ""


@pytest.mark.parametrize("kind", ["png", "jpeg", "tiff-lzw"])
def test_damaged_files_are_named(scene, kind):
    damaged = bytearray(KINDS[kind][0](scene))
    middle = len(damaged) // 2
    damaged[middle : middle + 600] = b"\xff\xd0\x07" * 200
    Path("damaged").write_bytes(damaged)
    assert_refused(run("find", "part.png", "damaged"), "damaged: ")


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "BMP", "PPM"])
def test_one_bit_files(scene, kind):
    bits = scene[..., 0] > 128
    save("bits", bits, format=kind)
    np.save("part.npy", bits[40:72, 70:110])
    save("part.png", bits[40:72, 70:110] * np.uint8(255))
    hits = find("part.png", "bits", "--template", "part.npy")
    assert [(hit["x"], hit["y"], hit["difference"]) for hit in hits] == [(70, 40, 0)] * 2


def test_a_bitmap_of_text_is_read_right_or_refused():
    Path("spaced.pbm").write_text("P1\n# 12 made up\n3 2\n0 1 1\n1 0 0")
    Path("packed.pbm").write_text("P1\n3 2\n011\n100")
    np.save("white.npy", np.array([[255]], np.uint8))
    run("map", "white.npy", "spaced.pbm", "-m", "ncc", "-o", "map.npy")
    assert np.load("map.npy").tolist() == [[1, 0, 0], [0, 1, 1]]
    assert_refused(run("find", "white.npy", "packed.pbm"), "lack spaces")


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(scene, orientation):
    stored = [scene, scene[:, ::-1], scene[::-1, ::-1], scene[::-1]]
    stored += [pixels.swapaxes(0, 1) for pixels in stored]
    exif = Image.Exif()
    exif[0x0112] = orientation
    save("turned.jpg", stored[orientation - 1], exif=exif, quality=95)
    assert places(find("part.png", "turned.jpg")) == [(70, 40)]


@pytest.mark.parametrize("name", ["pages.tif", "pages.gif", "pages.webp"])
def test_several_pages_are_refused_unless_one_is_chosen(scene, name):
    save(name, scene[::-1], save_all=True, append_images=[Image.fromarray(scene)], quality=95)
    assert_refused(run("find", "part.png", name), name, "2 pages", "--page")
    assert find("part.png", name, "--page", "1", status=1) == []
    assert places(find("part.png", name, "--page", "2")) == [(70, 40)]
    assert_refused(run("find", "part.png", name, "--page", "3"), "no page 3")


def save_misread_files(scene):
    save("moving.png", scene, save_all=True, append_images=[Image.fromarray(scene[::-1])])
    cv2.imwrite("scene.pfm", scene.astype(np.float32))
    return [("moving.png", "frames"), ("scene.pfm", "PFM")]


def test_files_that_libvips_would_misread_are_refused(scene):
    for name, cause in save_misread_files(scene):
        assert_refused(run("find", "part.png", name), name, cause)
    assert places(find("part.png", "moving.png", "--page", "1")) == [(70, 40)]


def test_the_smaller_sizes_in_jpeg_2000_are_not_pages(scene):
    assert places(find("part.png", save("scene.jp2", scene))) == [(70, 40)]


def npy_file(header, data=b""):
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode() + data


def npy_claiming(shape, descr="'|u1'"):
    return npy_file(f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}", bytes(64))


def png_claiming(side, interlaced=False):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, interlaced)
    rest = chunk(b"IDAT" + zlib.compress(bytes(999))) + chunk(b"IEND")
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + rest


def patched(kind, marker, offset, replacement):
    whole = bytearray(KINDS[kind][0](np.zeros((16, 16, 3), np.uint8)))
    start = whole.index(marker) + offset
    whole[start : start + len(replacement)] = replacement
    return whole


ABSURD = {
    "png": png_claiming(100_000),
    "png-wide": png_claiming(1_000_000),
    "png-huge": png_claiming(2**31 - 1),
    "png-interlaced": png_claiming(100_000, interlaced=True),
    "jpeg": patched("jpeg", b"\xff\xc0", 5, b"\xff\x00" * 2),
    "jpeg-progressive": patched("jpeg-progressive", b"\xff\xc2", 5, b"\xff\x00" * 2),
    "bmp": patched("bmp", b"BM", 18, struct.pack("<ii", 90_000, 90_000)),
    "gif": patched("gif", b",\0\0\0\0", 5, b"\xff" * 4),
    "tiff": patched("tiff", b"\x00\x01\x04\x00\x01", 8, struct.pack("<I", 900_000)),
    "pgm": b"P5 900000 900000 255\n" + bytes(99),
    "pgm-text": b"P2 900000 900000 255\n1 2 3",
    "npy": npy_claiming("(900000, 900000)"),
    "npy-overflow": npy_claiming(f"({2**62}, {2**62})"),
}


@pytest.mark.parametrize("kind", ABSURD)
def test_absurd_sizes_are_refused_within_a_gigabyte(scene, kind):
    Path("absurd").write_bytes(ABSURD[kind])
    caps = {resource.RLIMIT_AS: 1 << 30, resource.RLIMIT_CPU: 5}
    for words in (["find"], ["map", "-o", "map.npy"]):
        for files in (["part.png", "absurd"], ["absurd", "scene.png"]):
            assert_refused(run(*words, *files, "--threads", "2", limits=caps), "absurd: ")


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (npy_claiming("(2, 2, 2, 2)"), "more than three axes"),
        (npy_claiming("(2, 2)", "'<U1'"), "'<U1'"),
        (npy_claiming("(2, 2)", "'|O'"), "'|O'"),
        (npy_claiming("(2, 2)", "[('a', '<i4')]"), "records"),
        (npy_claiming("(2, 2)", "'<c8'"), "complex64"),
        (npy_claiming("(0, 4)"), "empty"),
        (npy_claiming("(-2, 2)"), "damaged"),
        (npy_claiming("(2 2)"), "damaged"),
        (npy_claiming(f"({10**30},)"), "damaged"),
        (npy_file("{'descr': '|u1', 'shape': (1, 1)}", b"x"), "damaged"),
        (npy_file("{'descr"), "damaged"),
        (b"\x93NUMPY\x09\x00" + bytes(99), "version 9"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_arrays_that_cannot_be_searched(scene, contents, cause):
    Path("bad.npy").write_bytes(contents)
    assert_refused(run("find", "part.png", "bad.npy"), "bad.npy: ", cause)


def test_python_agrees_on_every_kind(scene):
    ph = pytest.importorskip("pixhound")
    for kind, (encode, _) in KINDS.items():
        Path(kind).write_bytes(encode(scene))
    for hit in find("part.png", *KINDS):
        other = ph.best(hit["image"], "part.png")
        assert (other.x, other.y) == (hit["x"], hit["y"])
        # The two may hold different versions of a lossy decoder or a colour profile.
        slack = 0.03 if hit["image"] == "jpeg-cmyk" else 1e-3 * (KINDS[hit["image"]][1] > 1)
        assert other.score == pytest.approx(hit["score"], abs=slack), hit["image"]
    assert ph.best(save("scene.jp2", scene), "part.png").score == 1
    for name, cause in save_misread_files(scene):
        with pytest.raises(ValueError, match=cause):
            ph.load(name)


def test_a_tiff_with_untidy_tags_is_read_unless_truncated(scene):
    data = by_pillow("TIFF", software="one two")(scene).replace(b"one two", b"one\0two")
    Path("whole").write_bytes(data)
    Path("cut").write_bytes(data[:-500])
    assert places(find("part.png", "whole")) == [(70, 40)]
    assert_refused(run("find", "part.png", "cut"), "cut: ")


def test_a_fourth_band_of_a_tiff_is_not_taken_for_alpha():
    bands = np.random.default_rng(1).integers(0, 256, (60, 80, 4), np.uint8)
    files = save("b.tif", bands[10:42, 20:52]), save("a.tif", bands)
    assert_refused(run("find", *files), "looks like data")
    assert places(find(*files, "--alpha", "false")) == [(20, 10)]
