import io
import pickle
import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps
from reference import noise, places

import pixhound as ph
from pixhound import _vips

HAS_VIPS = _vips.load()
needs_vips = pytest.mark.skipif(not HAS_VIPS, reason="needs libvips")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def rgb(rng):
    return noise(rng, (48, 64, 3))


def save(name, pixels, **options):
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(name, **options)
    return name


def assert_same(got, want):
    np.testing.assert_array_equal(got, want, strict=True)


def exact_places(image, template, **options):
    return places(ph.find(image, template, threshold=1, tolerance=0, **options))


@pytest.mark.parametrize("extension", ["png", "bmp", "tif", "webp", "ppm"])
def test_lossless_formats_under_any_name(extension, rgb, tmp_path):
    path = tmp_path / "é [1].JPG"
    (tmp_path / save(f"a.{extension}", rgb, lossless=True)).rename(path)
    assert_same(ph.load(path), rgb)
    assert_same(ph.load(str(path), order="bgr"), rgb[..., ::-1])
    assert_same(ph.load(path, order="grey"), cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))
    assert ph.load(path).flags.writeable


@pytest.mark.parametrize(
    ("mode", "shown", "options"),
    [
        ("1", "L", {}),
        ("P", "RGB", {}),
        ("P", "RGBA", {"transparency": 0}),
        ("L", "RGBA", {"transparency": 100}),
        ("LA", "RGBA", {}),
        ("RGBA", "RGBA", {}),
    ],
    ids=str,
)
def test_kinds_of_png(mode, shown, options, rng):
    picture = Image.fromarray(noise(rng, (30, 40, 4)))
    save("a.png", (picture if "A" in mode else picture.convert("RGB")).convert(mode), **options)
    with Image.open("a.png") as opened:
        for source in ("a.png", opened):
            assert_same(ph.load(source), np.asarray(opened.convert(shown)))


@pytest.mark.parametrize("name", ["uint16.png", "uint16.tif", "uint16.pgm", "float32.tif"])
def test_deep_grey(name, rng):
    pixels = noise(rng, (20, 30), name.partition(".")[0])
    cv2.imwrite(name, pixels)
    with Image.open(name) as opened:
        for source in (name, opened):
            assert_same(ph.load(source), pixels)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.ppm"])
def test_deep_colour_is_read_whole_or_refused(name, rng):
    pixels = noise(rng, (20, 30, 3), "uint16")
    cv2.imwrite(name, pixels)
    if HAS_VIPS or name == "a.ppm":
        assert_same(ph.load(name, order="bgr"), pixels)
    else:
        with pytest.raises(ValueError, match="needs libvips"):
            ph.load(name)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
def test_exif_orientation(name, orientation, rgb):
    exif = Image.Exif()
    exif[274] = orientation
    with Image.open(save(name, rgb, exif=exif)) as opened:
        upright = np.asarray(ImageOps.exif_transpose(opened))
    assert upright.shape[:2] == ((64, 48) if orientation > 4 else (48, 64))
    with Image.open(name) as opened:
        for source in (name, opened):
            np.testing.assert_allclose(ph.load(source), upright, atol=3)


def test_cmyk(rgb):
    with Image.open(save("inks.tif", Image.fromarray(rgb).convert("CMYK"))) as opened:
        for source in ("inks.tif", opened):
            assert_same(ph.load(source), rgb)


@needs_vips
def test_cmyk_with_a_profile(rgb):
    image = pytest.importorskip("pyvips").Image.new_from_array(rgb, interpretation="srgb")
    image.colourspace("cmyk").tiffsave("inks.tif")
    with Image.open("inks.tif") as opened:
        assert_same(ph.load(opened), ph.load("inks.tif"))
    assert ph.best("inks.tif", save("part.png", rgb[10:30, 20:44]))[:2] == (20, 10)


def test_npy(rgb):
    np.save("a.npy", rgb.astype(">u2") * 257)
    assert exact_places("a.npy", save("part.png", rgb[10:30, 20:44])) == [(20, 10)]


def test_the_fourth_channel_of_a_npy_may_be_data(rng):
    bands = noise(rng, (30, 40, 4))
    np.save("bands.npy", bands)
    np.save("part.npy", bands[5:15, 8:20])
    assert_same(ph.load("bands.npy"), bands)
    assert exact_places("bands.npy", "part.npy", alpha=False) == [(8, 5)]
    with pytest.raises(ValueError, match="looks like data"):
        ph.find("bands.npy", "part.npy")


def test_a_rewritten_file_is_read_again(rgb):
    for pixels in (rgb, ~rgb):
        assert_same(ph.load(save("a.png", pixels)), pixels)


@pytest.mark.parametrize("name", ["pages.tif", "frames.gif"])
def test_several_pages_are_refused_by_name(name, rgb):
    save(name, rgb, save_all=True, append_images=[Image.fromarray(~rgb)])
    with pytest.raises(ValueError, match=f"{name}.*2 pages"):
        ph.load(name)
    with Image.open(name) as opened:
        opened.seek(1)
        assert_same(ph.load(opened)[..., :3], np.asarray(opened.convert("RGB")))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("extension", ["png", "jpg", "tif", "bmp", "webp", "ppm", "gif", "npy"])
@pytest.mark.parametrize("share", [0, 0.002, 0.7])
def test_truncated_files_are_refused_by_name(extension, share, rgb, tmp_path):
    path = tmp_path / f"cut.{extension}"
    (np.save if extension == "npy" else save)(path, rgb)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match=path.name):
        ph.load(path)


@pytest.mark.parametrize("side", [60_000, 900_000, 2**30])
def test_an_absurd_header_is_refused(side, rgb, tmp_path):
    data = bytearray((tmp_path / save("huge.png", rgb)).read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "huge.png").write_bytes(data)
    with pytest.raises((ValueError, MemoryError), match=r"huge\.png"):
        ph.load("huge.png")


def test_an_absurd_gif_is_refused(rgb, tmp_path):
    data = (tmp_path / save("huge.gif", rgb)).read_bytes()
    (tmp_path / "huge.gif").write_bytes(data.replace(struct.pack("<HH", 64, 48), b"\xff" * 4))
    with pytest.raises(ValueError, match=r"huge\.gif"):
        ph.load("huge.gif")


@pytest.mark.parametrize(("greatest", "dtype"), [(100, "u1"), (4095, "u2")])
def test_the_greatest_value_of_a_pgm_is_white_by_every_route(greatest, dtype, tmp_path):
    pixels = np.arange(greatest + 1, dtype=dtype)[None]
    header = f"P5\n{greatest + 1} 1\n{greatest}\n".encode()
    (tmp_path / "a.pgm").write_bytes(header + pixels.astype(">" + dtype).tobytes())
    wanted = np.rint(pixels / greatest * np.iinfo(dtype).max).astype(dtype)
    assert_same(ph.load("a.pgm"), wanted)
    with Image.open("a.pgm") as opened:
        assert_same(ph.load(opened), wanted)
        opened.load()
        assert_same(ph.load(opened), wanted)


def test_text_pnm(tmp_path):
    (tmp_path / "whole.pgm").write_text("P2\n# two rows\n3 2\n255\n1 2 3\n4 5 6\n")
    (tmp_path / "cut.pgm").write_text("P2\n# 1 2 3\n3 2\n255\n1 2 3\n4")
    assert ph.load("whole.pgm").tolist() == [[1, 2, 3], [4, 5, 6]]
    with pytest.raises(ValueError, match=r"cut\.pgm"):
        ph.load("cut.pgm")


def test_bad_arguments_of_load(rgb):
    with pytest.raises(FileNotFoundError, match="absent"):
        ph.load("absent.png")
    with pytest.raises(PermissionError if sys.platform == "win32" else IsADirectoryError):
        ph.load(".")
    with pytest.raises(ValueError, match="order"):
        ph.load("absent.png", order="cmyk")
    with pytest.raises(TypeError, match="ndarray"):
        ph.load(rgb)


def test_depths_and_colours_meet(rgb):
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    forms = {"rgb.png": rgb, "grey.png": grey, "deep.png": grey * np.uint16(257)}
    forms["alpha.png"] = np.dstack([grey, np.full_like(grey, 255)])
    forms["float.tif"] = grey / np.float32(255)
    images = [save(name, pixels) for name, pixels in forms.items()] + [grey]
    parts = [save("part-" + name, pixels[10:30, 20:44]) for name, pixels in forms.items()]
    parts += [pickle.loads(pickle.dumps(ph.Template(part))) for part in parts]
    parts += [grey[10:30, 20:44], ph.Template(grey[10:30, 20:44])]
    for image in images:
        alone = [ph.find(image, part) for part in parts]
        assert ph.find_many(image, parts) == alone
        assert all(places(hits) == [(20, 10)] and hits[0].score > 0.9999 for hits in alone)
    assert exact_places("deep.png", "part-grey.png") == [(20, 10)]
    assert exact_places("grey.png", "part-rgb.png") == [(20, 10)]


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_a_files_alpha_is_its_mask(mode, rgb, rng):
    alpha = np.where(np.tri(20, 24), 255, rng.integers(1, 200, (20, 24))).astype(np.uint8)
    pixels = np.dstack([rgb[10:30, 20:44] * (alpha == 255)[..., None], alpha])
    icon = Image.fromarray(pixels).convert(mode)
    screen = Image.fromarray(np.dstack([rgb, noise(rng, (48, 64))])).convert(mode)
    assert exact_places(screen, icon) == [(20, 10)]
    assert exact_places(screen, icon, alpha=False) == []
    mask = save("mask.png", alpha == 255)
    assert exact_places(screen, icon, alpha=False, mask=mask) == [(20, 10)]


def test_a_colour_array_never_meets_a_file(rgb):
    path, picture = save("a.png", rgb), Image.fromarray(rgb)
    pairs = [(rgb, path), (rgb, picture), (rgb, ph.Template(path))]
    for image, template in [*pairs, (path, rgb), (picture, ph.Template(rgb))]:
        with pytest.raises(ValueError, match=r"ph\.load\(path, order="):
            ph.find(image, template)


def test_a_tiff_with_untidy_tags_is_read_unless_truncated(rgb, tmp_path):
    data = (tmp_path / save("a.tif", rgb, software="one two")).read_bytes()
    data = data.replace(b"one two", b"one\0two")
    (tmp_path / "a.tif").write_bytes(data)
    assert_same(ph.load("a.tif"), rgb)
    (tmp_path / "a.tif").write_bytes(data[:-500])
    with pytest.raises(ValueError, match="truncated"):
        ph.load("a.tif")


def test_a_fourth_band_of_a_tiff_is_not_taken_for_alpha(rng):
    bands = noise(rng, (60, 80, 4))
    image, template = save("a.tif", bands), save("b.tif", bands[10:42, 20:52])
    for other in (image, save("grey.png", bands[..., 0]), bands[..., 0]):
        with pytest.raises(ValueError, match="looks like data"):
            ph.find(other, template)
    with Image.open(template) as opened, pytest.raises(ValueError, match="looks like data"):
        ph.Template(opened)
    assert exact_places(image, template, alpha=False) == [(20, 10)]
    assert exact_places(image, template, alpha=True) == [(20, 10)]


@needs_vips
def test_libvips_keeps_nothing_of_a_file(rgb):
    pyvips = pytest.importorskip("pyvips")
    pyvips.cache_set_max(0)
    pyvips.cache_set_max(77)
    ph.load(save("a.png", rgb))
    assert (pyvips.cache_get_size(), pyvips.cache_get_max()) == (0, 77)


def test_two_channels_of_a_npy_stay_two(rng):
    flow = rng.random((8, 9, 2))
    np.save("flow.npy", flow)
    assert_same(ph.load("flow.npy"), flow)
    with pytest.raises(ValueError, match="no luma"):
        ph.load("flow.npy", order="grey")


def test_a_template_of_bands_keeps_them_through_a_pickle(rng):
    bands = noise(rng, (40, 50, 2))
    for name, pixels in (("a.tif", bands), ("b.tif", bands[10:30, 20:44])):
        tifffile.imwrite(name, pixels, photometric="minisblack", planarconfig="contig")
    assert exact_places("a.tif", pickle.loads(pickle.dumps(ph.Template("b.tif")))) == [(20, 10)]


# The samples, their tags, and what the refusal says.
MISREAD_BY_PILLOW = {
    "colour": ("uint16", 3, {"photometric": "rgb"}, "16-bit"),
    "inverted": ("uint16", 1, {"photometric": "miniswhite"}, "MinIsWhite"),
    "int8": ("int8", 1, {}, "sign of int8"),
    "uint32": ("uint32", 1, {}, "sign of uint32"),
    "no-data": ("uint8", 1, {"extratags": [(42113, "s", 0, "7")]}, "no-data"),
}


@pytest.mark.parametrize("kind", MISREAD_BY_PILLOW)
def test_a_tiff_that_pillow_misreads_is_read_from_its_file_or_refused(kind, rng, tmp_path):
    dtype, channels, tags, cause = MISREAD_BY_PILLOW[kind]
    limits = np.iinfo(dtype)
    stored = rng.integers(limits.min, limits.max, (40, 50, channels), dtype).squeeze()
    tifffile.imwrite("a.tif", stored, **tags)
    wanted = ~stored if kind == "inverted" else stored
    if kind == "no-data":
        wanted = np.where(stored == 7, np.float32("nan"), stored)
    for source in ("a.tif", io.BytesIO((tmp_path / "a.tif").read_bytes())):
        with Image.open(source) as opened:
            assert_same(ph.load(opened), wanted)
            with pytest.raises(ValueError, match=cause):
                ph.find(opened, opened.crop((20, 10, 44, 30)))


@needs_vips
@pytest.mark.parametrize("name", ["a.png", "a.ppm"])
def test_pillow_does_not_cut_deep_colour(name, rng):
    pixels = noise(rng, (20, 30, 3), "uint16")
    cv2.imwrite(name, pixels)
    with Image.open(name) as opened:
        assert_same(ph.load(opened, order="bgr"), pixels)
        opened.load()
        with pytest.raises(ValueError, match="16-bit"):
            ph.load(opened)


def test_a_crop_of_four_bands_is_questioned_too(rng):
    bands = Image.fromarray(noise(rng, (60, 80, 4)))
    crop = bands.crop((20, 10, 52, 42))
    with pytest.raises(ValueError, match="looks like data"):
        ph.find(bands, crop)
    assert exact_places(bands, crop, alpha=False) == [(20, 10)]


@pytest.mark.parametrize("records_size", [False, True])
def test_a_photograph_is_turned_only_once(records_size, rgb):
    exif = Image.Exif()
    exif[274] = 6
    if records_size:
        exif.get_ifd(0x8769).update({0xA002: 64, 0xA003: 48})
    upright = np.rot90(rgb, -1)
    with Image.open(save("a.png", rgb, exif=exif)) as opened:
        assert_same(ph.load(opened), upright)
        assert_same(ph.load(opened.rotate(-90, expand=True)), upright)
        assert_same(ph.load(ImageOps.exif_transpose(opened)), upright)
        assert_same(ph.load(opened.convert("RGB")), upright if records_size else rgb)
        with pytest.raises(ValueError, match="exif_transpose"):
            ph.find(opened, opened.crop((20, 10, 44, 30)))


def run_python(program):
    return subprocess.check_output([sys.executable, "-c", program], text=True, timeout=100)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the one namespace")
def test_loading_makes_no_library_visible_to_the_whole_process(rgb):
    program = f"import ctypes, pixhound; pixhound.load({save('a.png', rgb)!r}); "
    program += "print([hasattr(ctypes.CDLL(None), name) for name in ('vips_init', 'TIFFOpen')])"
    assert run_python(program) == "[False, False]\n"


DRAW_TEXT = """
from PIL import ImageFont, features
print(features.version("freetype2"), features.version("harfbuzz"))
print(ImageFont.load_default(32).getbbox("Waffle AV"))
"""


def test_loading_leaves_pillow_its_own_text_libraries(rgb):
    save("a.png", rgb)
    assert run_python("import pixhound; pixhound.load('a.png')" + DRAW_TEXT) == run_python(
        DRAW_TEXT
    )


FORK_WHILE_LOADING = """
import os, signal, threading, warnings, pixhound as ph
warnings.simplefilter("ignore")
names = ("a.png", "a.jpg", "a.tif")
def load():
    while True:
        for name in names:
            ph.load(name)
for _ in range(2):
    threading.Thread(target=load, daemon=True).start()
failures = 0
for _ in range(60):
    if not (child := os.fork()):
        signal.alarm(20)
        os._exit(sum(ph.load(name).shape != (48, 64, 3) for name in names))
    failures += os.waitpid(child, 0)[1] != 0
print(failures, flush=True)
os._exit(0)
"""


@pytest.mark.posix
@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_a_child_forked_while_another_thread_loads(rgb):
    save("a.png", rgb), save("a.jpg", rgb), save("a.tif", rgb, compression="tiff_lzw")
    assert run_python(FORK_WHILE_LOADING) == "0\n"
