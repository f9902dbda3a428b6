"""Files as people have them."""

from pathlib import Path

import numpy as np
import pytest
from formats import KINDS
from PIL import Image
from support import assert_refused, find, places, run, save


@pytest.mark.parametrize("kind", KINDS)
def test_same_place_whatever_the_format_or_extension(scene, kind):
    encode, excused = KINDS[kind]
    Path("scene.JPG").write_bytes(encode(scene))
    (hit,) = find("part.png", "scene.JPG")
    assert (hit["x"], hit["y"]) == (70, 40) and hit["difference"] <= excused
    Path("part.dat").write_bytes(encode(np.ascontiguousarray(scene[40:72, 70:110])))
    assert places(find("part.dat", "scene.png")) == [(70, 40)]


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "BMP", "PPM"])
def test_one_bit_files(scene, kind):
    bits = scene[..., 0] > 128
    save("bits", bits, format=kind)
    np.save("part.npy", bits[40:72, 70:110])
    save("part.png", bits[40:72, 70:110] * np.uint8(255))
    hits = find("part.png", "bits", "--template", "part.npy")
    assert [(hit["x"], hit["y"], hit["difference"]) for hit in hits] == [(70, 40, 0)] * 2


@pytest.mark.parametrize("text", ["P1\n# 12 made up\n3 2\n0 1 1\n1 0 0", "P1\n3 2\n011\n100"])
def test_a_bitmap_of_text(text):
    Path("bits.pbm").write_text(text)
    np.save("white.npy", np.array([[255]], np.uint8))
    run("map", "white.npy", "bits.pbm", "-m", "ncc", "-o", "map.npy")
    assert np.load("map.npy").tolist() == [[1, 0, 0], [0, 1, 1]]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(scene, orientation):
    stored = [scene, scene[:, ::-1], scene[::-1, ::-1], scene[::-1]]
    stored += [pixels.swapaxes(0, 1) for pixels in stored]
    exif = Image.Exif()
    exif[0x0112] = orientation
    save("turned.jpg", stored[orientation - 1], exif=exif, quality=95)
    assert places(find("part.png", "turned.jpg")) == [(70, 40)]


def test_python_agrees_on_every_kind(scene):
    ph = pytest.importorskip("pixhound")
    kinds = [kind for kind in KINDS if kind != "jpeg-2000"]  # which pyvips's wheel lacks
    for kind in kinds:
        Path(kind).write_bytes(KINDS[kind][0](scene))
    for hit in find("part.png", *kinds):
        other = ph.best(hit["image"], "part.png")
        assert (other.x, other.y) == (hit["x"], hit["y"])
        slack = 1e-3 * (KINDS[hit["image"]][1] > 1)  # for two versions of a lossy decoder
        assert other.score == pytest.approx(hit["score"], abs=slack), hit["image"]


def test_a_fourth_band_of_a_tiff_is_not_taken_for_alpha():
    bands = np.random.default_rng(1).integers(0, 256, (60, 80, 4), np.uint8)
    files = save("b.tif", bands[10:42, 20:52]), save("a.tif", bands)
    assert_refused(run("find", *files), "looks like data")
    assert_refused(run("find", files[0], save("grey.png", bands[..., 0])), "looks like data")
    assert places(find(*files, "--alpha", "false")) == [(20, 10)]


@pytest.mark.parametrize("name", ["part.png", "part.bmp", "part.gif", "part.webp"])
def test_a_grey_button_saved_in_colour_is_not_a_red_one(rng, name):
    button = rng.integers(0, 200, (20, 30, 1), np.uint8).repeat(3, 2)
    screen = np.zeros((60, 90, 3), np.uint8)
    screen[5:25, 5:35], screen[30:50, 50:80, 0] = button, button[..., 0]
    files = save(name, button, lossless=True), save("screen.png", screen)
    assert places(find(*files)) == [(5, 5)]
    ph = pytest.importorskip("pixhound")
    assert [hit[:2] for hit in ph.find(*files[::-1])] == [(5, 5)]


def test_every_float16_is_read_exactly():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16).reshape(256, 256)
    np.save("halves.npy", np.asfortranarray(halves.astype(">f2")))
    run("flip", "halves.npy", "-o", "floats.npy")
    wanted = halves[::-1].astype(np.float32)
    np.testing.assert_array_equal(np.load("floats.npy"), wanted, strict=True)


@pytest.mark.parametrize("kind", ["png", "jpeg", "tiff", "bmp", "webp", "fits"])
def test_a_folder_search_names_an_image_that_fails_to_open(scene, kind):
    Path("folder").mkdir()
    Path("folder/shot 1").write_bytes(KINDS[kind][0](scene)[:20])
    Path("folder/shot 2").write_bytes(KINDS[kind][0](scene))
    Path("folder/notes").write_text("not an image")
    Path("folder/film").write_bytes(b"\0\0\0\x20ftypisom" + bytes(99))
    done = run("find", "part.png", "folder", "--count")
    assert_refused(done, "shot 1: the file is truncated")
    assert done.stdout == "folder/shot 2: 1\n" and done.stderr.count("\n") == 1


def test_a_video_is_sent_to_ffmpeg(scene):
    Path("film.mp4").write_bytes(b"\0\0\0\x20ftypisom" + bytes(99))
    assert_refused(run("find", "part.png", "film.mp4"), "a video", "ffmpeg -i")
