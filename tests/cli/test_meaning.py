"""What a file says about its pixels decides, on the command line and in Python alike."""

import io
import itertools
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
import pyvips
import tifffile
from formats import by_pillow, by_vips, fits_unit, planes, tiff_of
from PIL import Image, ImageDraw, ImageFont
from support import assert_refused, find, places, run, save

ph = pytest.importorskip("pixhound")

CUT = np.s_[40:72, 70:110]


def assert_reads_as(name, wanted):
    done = run("flip", name, "-o", "flipped.npy")
    assert done.returncode == 0, done.stderr
    np.testing.assert_array_equal(np.load("flipped.npy")[::-1], wanted, strict=True)
    np.testing.assert_array_equal(ph.load(name), wanted, strict=True)


def found_by_both(template, image):
    found = places(find(template, image))
    assert [hit[:2] for hit in ph.find(image, template)] == found
    return found


def save_with_part(pixels, **tags):
    tifffile.imwrite("part.tif", pixels[CUT], **tags)
    tifffile.imwrite("image.tif", pixels, **tags)
    return "part.tif", "image.tif"


def no_data(value):
    return [(42113, "s", 0, value)]


def samples(rng, shape, dtype):
    values = np.frombuffer(rng.bytes(np.prod(shape) * np.dtype(dtype).itemsize), dtype)
    return np.nan_to_num(values).reshape(shape)


@pytest.mark.parametrize("dtype", "u1 i1 u2 i2 u4 i4 u8 i8 f2 f4 f8 c8".split())  # noqa: SIM905
def test_tiff_samples_of_every_type_in_every_layout(dtype, rng):
    pixels = samples(rng, (37, 53, 3), dtype)
    wanted = pixels.astype(np.float32) if dtype == "f2" else pixels
    chunks = [{"rowsperstrip": 5}, {"tile": (32, 16)}]
    codecs = [
        {"bigtiff": True},
        {"compression": "zlib", "predictor": dtype[0] in "ui" and "8" not in dtype},
    ]
    for order, is_planar, chunk, codec in itertools.product("<>", (0, 1), chunks, codecs):
        tags = {"planarconfig": "separate" if is_planar else "contig", **chunk, **codec}
        stored = planes(pixels) if is_planar else pixels
        tifffile.imwrite("a.tif", stored, photometric="rgb", byteorder=order, **tags)
        np.testing.assert_array_equal(ph.load("a.tif"), wanted, str(tags), strict=True)
    assert_reads_as("a.tif", wanted)


@pytest.mark.parametrize("compression", ["tiff_lzw", "tiff_adobe_deflate"])
def test_the_predictor_for_floats(compression, rng):
    heights = rng.normal(size=(300, 200)).astype(np.float32)
    assert_reads_as(save("a.tif", heights, compression=compression, tiffinfo={317: 3}), heights)


@pytest.mark.parametrize("bits", [2, 4, 10, 12, 14])
def test_packed_tiff_samples(bits, rng):
    values = rng.integers(0, 1 << bits, (6, 7), np.uint16)
    rows = np.packbits((values[..., None] >> np.arange(bits)[::-1] & 1).reshape(6, -1), axis=1)
    white = (1 << bits) - 1
    for photometric, shown in ((1, values), (0, white - values)):
        Path("a.tif").write_bytes(tiff_of(rows.tobytes(), 7, 6, {258: bits, 262: photometric}))
        assert_reads_as("a.tif", shown if bits > 8 else (shown * 255 // white).astype(np.uint8))


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    ("dtype", "bands"), [("u1", 1), ("u1", 2), ("u2", 3), ("i2", 1), ("f4", 1)]
)
def test_a_compression_that_libvips_may_lack_is_read_right_or_named(dtype, bands, order, rng):
    pixels = samples(rng, (bands, 20, 30), dtype)
    tags = {"photometric": "minisblack", "planarconfig": "separate" if bands > 1 else None}
    tifffile.imwrite("a.tif", pixels.squeeze(), compression="lzma", byteorder=order, **tags)
    try:
        np.testing.assert_array_equal(ph.load("a.tif"), pixels.transpose(1, 2, 0).squeeze())
    except ValueError as error:
        assert "LZMA" in str(error) and "damaged" not in str(error)


def test_the_scores_that_map_writes_open_again(scene):
    for name in ("map.tif", "map.npy"):
        run("map", "part.png", "scene.png", "--dtype", "float64", "-o", name)
    assert_reads_as("map.tif", np.load("map.npy"))


def test_a_second_band_is_data(scene):
    bands = scene[..., :2].copy()
    bands[:32, :40, 0] = bands[CUT][..., 0]  # a copy in the first band alone
    files = save_with_part(bands, photometric="minisblack", planarconfig="contig")
    assert found_by_both(*files) == [(70, 40)]
    assert_reads_as("image.tif", bands)
    tifffile.imwrite("deep.tif", bands * np.uint16(257), photometric=1, planarconfig="contig")
    assert found_by_both("part.tif", "deep.tif") == [(70, 40)]
    assert_refused(run("find", "part.png", "image.tif"), "channels")
    with pytest.raises(ValueError, match="channels"):
        ph.find("image.tif", "part.png")


def test_a_second_band_that_the_file_calls_alpha_is_a_mask(scene):
    part = np.dstack([scene[CUT][..., 0], np.full((32, 40), 255, np.uint8)])
    part[:, :20] = 0
    assert found_by_both(save("part.tif", part), save("grey.png", scene[..., 0])) == [(70, 40)]


def test_a_fourth_band_that_the_file_calls_data(scene):
    bands = np.dstack([scene, np.where(scene[::-1, :, 0] > 128, 255, 0).astype(np.uint8)])
    bands[:32, :40] = bands[CUT] * (bands[CUT][..., 3:] > 0)  # a copy, if that band were alpha
    files = save_with_part(bands, photometric="rgb", extrasamples=["unspecified"])
    assert found_by_both(*files) == [(70, 40)]
    save("grey.png", np.array(Image.fromarray(scene).convert("L")))
    for pair in [("part.png", "image.tif"), ("part.tif", "scene.png"), ("part.tif", "grey.png")]:
        assert found_by_both(*pair) == [(70, 40)]


def test_premultiplied_colours_are_restored():
    stored = np.array([[[10, 20, 51, 51], [7, 8, 9, 255], [0, 0, 0, 0]]], np.uint8)
    tifffile.imwrite("a.tif", stored, photometric="rgb", extrasamples=["assocalpha"])
    stored[0, 0, :3] *= 5
    assert_reads_as("a.tif", stored)


@pytest.mark.parametrize(
    ("dtype", "text", "value"),
    [
        ("float32", "-9999", -9999),
        ("float32", "-3.40282e+38", np.finfo(np.float32).min),
        ("int16", "-32768", -32768),
        ("uint32", " 4294967295.0", 2**32 - 1),
    ],
)
def test_declared_no_data_is_not_matched(scene, dtype, text, value):
    heights = scene[..., 0].astype(dtype)
    heights[:, :74] = value
    assert found_by_both(*save_with_part(heights, extratags=no_data(text))) == [(70, 40)]
    wanted = heights.astype(np.float64 if dtype == "uint32" else np.float32)
    wanted[:, :74] = np.nan
    assert_reads_as("image.tif", wanted)


def test_no_data_in_a_photograph_takes_all_three_colours():
    pixels = np.array([[[0, 0, 0], [200, 0, 0]]], np.uint8)
    tifffile.imwrite("a.tif", pixels, photometric="rgb", extratags=no_data("0"))
    assert_reads_as("a.tif", np.array([[[np.nan] * 3, [200, 0, 0]]], np.float32))
    tifffile.imwrite("a.tif", pixels, photometric="rgb", extratags=no_data("-9999"))
    assert_reads_as("a.tif", pixels)


def test_no_data_in_a_mask_counts_as_zero(scene):
    part, mask = scene[CUT].copy(), np.ones((32, 40), np.uint8)
    part[:, :20] = mask[:, :20] = 0
    tifffile.imwrite("mask.tif", mask, extratags=no_data("0"))
    assert places(find(save("half.png", part), "scene.png", "--mask", "mask.tif")) == [(70, 40)]
    assert ph.best("scene.png", "half.png", mask="mask.tif").difference == 0


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_tiles_that_a_sparse_file_leaves_out_have_no_data(compression, rng):
    heights = rng.random((32, 32), np.float32)
    tiles = iter([heights[:16, :16], None, heights[16:, :16], heights[16:, 16:]])
    tags = {"tile": (16, 16), "compression": compression, "extratags": no_data("-1")}
    tifffile.imwrite("a.tif", tiles, shape=(32, 32), dtype="f4", **tags)
    heights[:16, 16:] = np.nan
    assert_reads_as("a.tif", heights)


def test_overviews_and_masks_are_not_pages(scene):
    with tifffile.TiffWriter("a.tif") as file:
        file.write(scene[::4, ::4], subfiletype=1)
        file.write(scene, tile=(64, 64))
        file.write(scene[..., 0] > 0, subfiletype=4, photometric="mask")
        file.write(scene[::2, ::2], tile=(64, 64), subfiletype=1)
    assert_reads_as("a.tif", scene)
    pyvips.Image.new_from_array(scene).tiffsave("b.tif", pyramid=True, tile=True, tile_width=32)
    assert_reads_as("b.tif", scene)


def test_a_last_jpeg_strip_at_full_height_is_no_damage(scene):
    data = by_pillow("TIFF", compression="jpeg", strip_size=160 * 3 * 40)(scene)
    height = struct.pack("<HHI", 257, 3, 1)
    Path("whole.tif").write_bytes(data)
    Path("a.tif").write_bytes(data.replace(height + b"\x78", height + b"\x70"))
    np.testing.assert_array_equal(ph.load("a.tif"), ph.load("whole.tif")[:112])


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "i8", "f4", "f8"])
def test_fits_samples(dtype, rng):
    pixels = samples(rng, (7, 9), dtype)
    Path("a.fits").write_bytes(fits_unit(pixels))
    assert_reads_as("a.fits", pixels)


def test_fits_offsets_scales_blanks_and_extensions():
    stored = np.array([[-32768, -1], [5, 32767]], np.int16)
    Path("a.fits").write_bytes(fits_unit(stored, BZERO=32768, BSCALE="1.0"))
    assert_reads_as("a.fits", (stored.astype(int) + 32768).astype(np.uint16))
    extension = fits_unit(stored, ("XTENSION", "'IMAGE   '"), BZERO=10, BSCALE="5.0D-1", BLANK=-1)
    Path("a.fits").write_bytes(fits_unit(np.uint8(0)) + extension)
    assert_reads_as("a.fits", np.array([[-16374, np.nan], [12.5, 16393.5]], np.float32))


def bmp_of(width, height, bits, compression, table, data):
    info = struct.pack("<IiiHHI12xII", 40, width, height, 1, bits, compression, 3 * (bits < 9), 0)
    start = 14 + len(info) + len(table)
    return b"BM" + struct.pack("<I4xI", start + len(data), start) + info + table + data


RED, GREEN, BLUE = (255, 0, 0), (0, 255, 0), (0, 0, 255)
PALETTE = bytes.fromhex("0000ff00 00ff0000 ff000000")
BITMAPS = {
    "4-bit": (2, 4, 0, PALETTE, "22200000 01200000"),
    "top-down": (-2, 8, 0, PALETTE, "00010200 02020200"),
    "runs": (2, 8, 1, PALETTE, "0302 0000 0003000102 00 0001"),
    "4-bit-runs": (2, 4, 2, PALETTE, "0322 0000 00020100 0212 0001"),
    "565": (2, 16, 3, struct.pack("<3I", 0xF800, 0x7E0, 0x1F), "1f001f001f000000 00f8e0071f000000"),
}


@pytest.mark.parametrize("kind", BITMAPS)
def test_kinds_of_bmp(kind):
    *header, data = BITMAPS[kind]
    Path("a.bmp").write_bytes(bmp_of(3, *header, bytes.fromhex(data)))
    assert_reads_as("a.bmp", np.array([[RED, GREEN, BLUE], [BLUE] * 3], np.uint8))


@pytest.mark.parametrize("bitmap_format", ["png", "bmp"])
def test_an_icon_is_its_largest_picture_with_its_alpha(bitmap_format, rng):
    pixels = rng.integers(0, 256, (48, 48, 4), np.uint8)
    save("a.ico", pixels, sizes=[(16, 16), (48, 48), (32, 32)], bitmap_format=bitmap_format)
    assert_reads_as("a.ico", pixels)


def test_an_old_icon_has_a_mask():
    info = struct.pack("<IiiHH24x", 40, 2, 2, 1, 24)
    picture = info + bytes.fromhex("0000ff ff0000 0000 40000000")
    entry = struct.pack("<4B2H2I", 2, 1, 0, 0, 1, 24, len(picture), 22)
    Path("a.ico").write_bytes(struct.pack("<3H", 0, 1, 1) + entry + picture)
    assert_reads_as("a.ico", np.array([[(*RED, 255), (*BLUE, 0)]], np.uint8))


@pytest.mark.parametrize(("saver", "name"), [(".heic", "HEIC"), (".jxl", "JPEG XL")])
def test_a_missing_decoder_is_not_damage(scene, saver, name):
    try:
        Path("photo").write_bytes(by_vips(saver)(scene))
    except pyvips.Error:
        starts = {".heic": b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", ".jxl": b"\xff\x0a"}
        Path("photo").write_bytes(starts[saver] + bytes(99))
    try:
        assert ph.load("photo").shape == scene.shape
    except ValueError as error:
        assert name in str(error) and "damaged" not in str(error)


@pytest.mark.parametrize("name", ["a.avif", "a.tga"])
def test_modules_that_load_late_read_the_same(scene, name, monkeypatch):
    Path("a.avif").write_bytes(by_vips(".avif")(scene))
    Path("a.tga").write_bytes(by_pillow("TGA")(scene))
    late = run("find", "--best", "part.png", name)
    prefix = subprocess.check_output(["pkg-config", "--variable=prefix", "vips"], text=True)
    monkeypatch.setenv("VIPSHOME", prefix.strip())
    early = run("find", "--best", "part.png", name)
    assert (late.returncode, late.stdout, late.stderr) == (
        early.returncode,
        early.stdout,
        early.stderr,
    )


def test_a_rare_kind_of_file_is_not_damage(scene):
    eight_bits = b"\xff\xc0\0\x11\x08"
    Path("a.jpg").write_bytes(by_pillow("JPEG")(scene).replace(eight_bits, b"\xff\xc1\0\x11\x0c"))
    Path("a.tif").write_bytes(tiff_of(bytes(6), 2, 1, {258: 24}))
    Path("b.tif").write_bytes(tiff_of(bytes(6), 2, 1, {258: 8, 262: 8, 277: 1, 339: 5}))
    for name, cause in (("a.jpg", "12-bit"), ("a.tif", "24 bits"), ("b.tif", "kind of TIFF")):
        done = run("find", "part.png", name)
        assert_refused(done, cause)
        assert "damaged" not in done.stderr


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
@pytest.mark.parametrize("ink", ["black", "white", "navy"])
@pytest.mark.parametrize("hidden", ["black", "white"])
def test_a_drawing_on_a_clear_ground_holds_its_own_crop(mode, ink, hidden):
    sheet = Image.new(mode, (200, 60), hidden)
    sheet.putalpha(0)
    pen = ImageDraw.Draw(sheet)
    pen.text((10, 10), "A B C D", fill=ink, font=ImageFont.load_default(32))
    pen.ellipse((150, 10, 190, 50), fill="orange")
    crop = sheet.crop((36, 12, 66, 46))
    assert found_by_both(save("b.png", np.array(crop)), save("a.png", np.array(sheet))) == [
        (36, 12)
    ]
    assert [hit[:2] for hit in ph.find(sheet, ph.Template(crop))] == [(36, 12)]
    scores = run("map", "b.png", "a.png", "-o", "-", encoding=None).stdout
    assert np.load(io.BytesIO(scores))[12, 36] > 0.999
