"""Files with several pages, and frames on a pipe, on the command line and through ph.frames."""

import contextlib
import csv
import io
import json
import os
import pty
import resource
import select
import shutil
import struct
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest
import tifffile
from formats import KINDS, by_numpy, by_pillow, by_tifffile, fits_unit
from PIL import Image, ImageSequence
from support import PROGRAM, assert_refused, find, load, run, save, texture

ph = pytest.importorskip("pixhound")

HITS = [(2, 30, 20), (5, 7, 50)]


@pytest.fixture
def stack(rng):
    """Six grey frames, of which the second and fifth hold part.png."""
    frames = np.stack([texture(rng, 90, 120)[..., 0] for _ in range(6)])
    frames[4, 50:74, 7:31] = frames[1, 20:44, 30:54]
    save("part.png", frames[1, 20:44, 30:54])
    return frames


def pages_and_places(hits):
    return [(hit["page"], hit["x"], hit["y"]) for hit in hits]


def animation(kind, **options):
    def encode(frames):
        rest = [Image.fromarray(frame) for frame in frames[1:]]
        return by_pillow(kind, "L", save_all=True, append_images=rest, **options)(frames[0])

    return encode


def series(encode):
    return lambda frames: b"".join(encode(np.dstack([frame] * 3)) for frame in frames)


def with_overviews(frames):
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        for frame in frames:
            writer.write(frame)
            writer.write(frame[::2, ::2], subfiletype=1)
    return file.getvalue()


FRAMED = ["ppm", "pgm", "ppm-text", "pam", "pfm", "png", "jpeg", "jpeg-progressive", "bmp", "webp"]
STACKS = {
    "tiff": by_tifffile(),
    "tiff-compressed": animation("TIFF", compression="tiff_lzw"),
    "tiff-overviews": with_overviews,
    "imagej-one-directory": by_tifffile(imagej=True, truncate=True),
    "tifffile-one-directory": by_tifffile(truncate=True),
    "gif": animation("GIF"),
    "webp-animation": animation("WEBP", lossless=True),
    "png-animation": animation("PNG"),
    "fits": fits_unit,
    "npy": by_numpy(),
    "npy-colour-fortran": by_numpy(lambda frames: np.asfortranarray(np.stack([frames] * 3, 3))),
    **{f"series-{kind}": series(KINDS[kind][0]) for kind in FRAMED},
}


@pytest.mark.parametrize("kind", STACKS)
def test_every_page_is_searched(stack, kind):
    data = STACKS[kind](stack)
    Path("stack").write_bytes(data)
    assert pages_and_places(find("part.png", "stack")) == HITS
    assert pages_and_places(find("part.png", "-", input=data, encoding=None)) == HITS
    assert pages_and_places(find("part.png", "stack", "--page", 5)) == HITS[1:]
    assert_refused(run("find", "part.png", "stack", "--page", 7), "no page 7", "has 6")
    wanted = stack / 255 if "pfm" in kind else stack
    for source in ("stack", io.BytesIO(data)):
        frames = np.array(list(ph.frames(source, order="grey")), float)
        np.testing.assert_allclose(frames, wanted, atol=12 if "jpeg" in kind else 1e-6)


@pytest.mark.parametrize("kind", ["tiff", "imagej-one-directory", "png-animation", "series-ppm"])
def test_a_call_that_takes_one_picture_refuses_several(stack, kind):
    data = STACKS[kind](stack)
    Path("stack").write_bytes(data)
    assert_refused(run("map", "part.png", "stack", "-o", "map.npy"), "6 pages", "--page")
    assert_refused(run("find", "stack", "part.png"), "6 pages")
    piped = run("map", "part.png", "-", "-o", "map.npy", input=data, encoding=None)
    assert piped.returncode == 2 and b"--page" in piped.stderr
    with pytest.raises(ValueError, match=r"6 pages.*ph\.frames"):
        ph.load("stack")
    for source, options in (("stack", {}), ("-", {"input": data, "encoding": None})):
        run("map", "part.png", source, "--page", 5, "-o", "map.npy", **options)
        assert np.load("map.npy")[50, 7] == pytest.approx(1)
        os.remove("map.npy")


@pytest.mark.parametrize(
    "kind", ["tiff-overviews", "imagej-one-directory", "png-animation", "fits", *list(STACKS)[11:]]
)
def test_a_frame_cut_short_is_an_error_that_keeps_earlier_results(stack, kind):
    data = STACKS[kind](stack)
    Path("cut").write_bytes(data := data[: len(data) * 7 // 12])
    for source, options in (("cut", {}), ("-", {"input": data})):
        done = run("find", "part.png", source, "--json", encoding=None, **options)
        assert done.returncode == 2 and b"page 4: the file is truncated" in done.stderr
        assert pages_and_places(map(json.loads, done.stdout.splitlines())) == HITS[:1]
    frames = ph.frames("cut")
    assert all(next(frames).shape[:2] == (90, 120) for _ in range(3))
    with pytest.raises(ValueError, match=r"page 4 of cut.*truncated"):
        next(frames)


def test_a_pipe_may_end_with_a_trailer_but_not_lose_a_frame(stack):
    def status_of(*parts):
        return run("find", "part.png", "-", input=b"".join(parts), encoding=None).returncode

    png = by_pillow("PNG")(stack[1])
    assert status_of(png, b"\n", png, b"\r\n") == status_of(png, b"an editor's notes") == 0
    assert status_of(png, b"an editor's notes", png) == status_of(png, png[:2]) == 2
    assert status_of(png, png, b"an editor's notes") == status_of() == 2


@pytest.mark.parametrize("kind", ["tiff", "tiff-lzw", "tiff-tiled-planes", "npy"])
def test_a_series_that_cannot_be_cut_apart_is_refused(stack, kind):
    data = series(KINDS[kind][0])(stack)
    done = run("find", "part.png", "-", input=data, encoding=None)
    assert done.returncode == 2 and b"follow one another" in done.stderr
    with pytest.raises(ValueError, match="follow one another"):
        list(ph.frames(io.BytesIO(data)))


def test_the_previews_of_a_photograph_are_not_frames(stack):
    photograph = animation("MPO", quality=95)(stack[1:3])
    assert pages_and_places(find("part.png", "-", input=photograph * 2, encoding=None)) == [
        (1, 30, 20),
        (2, 30, 20),
    ]
    Path("photo.jpg").write_bytes(photograph)
    assert ph.load("photo.jpg").shape == (90, 120)


def test_track_takes_two_pages_of_a_stack(stack):
    stack[3] = np.roll(stack[2], (2, -3), (0, 1))
    Path("stack.tif").write_bytes(STACKS["tiff"](stack))
    done = run("track", "stack.tif", "stack.tif", "--pages", "3,4", "--csv")
    moves = [(row["dx"], row["dy"]) for row in csv.DictReader(done.stdout.splitlines())]
    np.testing.assert_allclose(np.median(np.array(moves, float), 0), (-3, 2), atol=0.05)
    assert_refused(run("track", "stack.tif", "stack.tif"), "6 pages", "--pages")
    assert_refused(run("track", "stack.tif", "stack.tif", "--pages", "3"), "two page numbers")


def test_a_slice_saved_alone_may_keep_its_stacks_description(stack):
    description = "ImageJ=1.54f\nimages=6\nslices=6\n"
    tifffile.imwrite("slice.tif", stack[0], description=description, metadata=None)
    np.testing.assert_array_equal(ph.load("slice.tif"), stack[0])


@pytest.mark.parametrize("disposal", [0, 1, 2])
@pytest.mark.parametrize("blend", [0, 1])
def test_the_frames_of_a_png_are_drawn_over_one_another(disposal, blend, rng):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    data = b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + struct.pack(">IIBB3x", 30, 20, 8, 6))
    data += chunk(b"acTL" + struct.pack(">II", 4, 0))
    canvas, wanted = Image.new("RGBA", (30, 20)), []
    for index, box in enumerate([(30, 20, 0, 0), (9, 8, 3, 2), (9, 8, 7, 5), (5, 5, 25, 15)]):
        pixels = rng.integers(1, 256, (box[1], box[0], 4), np.uint8)
        packed = zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels))
        control = (max(0, 2 * index - 1), *box, 1, 10, disposal, blend)
        data += chunk(b"fcTL" + struct.pack(">5I2H2B", *control))
        data += chunk((b"fdAT" + struct.pack(">I", 2 * index) if index else b"IDAT") + packed)
        shown = canvas.copy()
        (shown.alpha_composite if blend else shown.paste)(Image.fromarray(pixels), box[2:])
        wanted.append(np.array(shown))
        canvas = canvas if disposal == 2 else shown
        if disposal == 1:
            canvas.paste(Image.new("RGBA", box[:2]), box[2:])
    Path("a.png").write_bytes(data + chunk(b"IEND"))
    np.testing.assert_allclose(np.array(list(ph.frames("a.png")), int), wanted, atol=2)


def test_a_pillow_image_is_the_page_that_it_is_on(stack):
    Path("stack.tif").write_bytes(STACKS["tiff"](stack))
    with Image.open("stack.tif") as opened:
        np.testing.assert_array_equal(list(map(ph.load, ImageSequence.Iterator(opened))), stack)


def test_how_pages_are_printed_and_drawn(stack):
    Path("stack.tif").write_bytes(STACKS["tiff"](stack))
    done = run("find", "part.png", "stack.tif", "--draw", "hits.png")
    assert [line.split()[-1] for line in done.stdout.splitlines()] == ["page=2", "page=5"]
    assert done.stderr == ""
    drawn = sorted(path.name for path in Path().glob("hits*"))
    assert drawn == ["hits-page2.png", "hits-page5.png", "hits.png"]
    assert 0 < (load("hits-page5.png")[..., 0] != stack[4]).mean() < 0.3
    assert run("find", "part.png", "stack.tif", "--count").stdout.split() == list("010010")
    rows = list(csv.reader(run("find", "part.png", "stack.tif", "--csv").stdout.splitlines()))
    assert [row[-1] for row in rows] == ["page", "2", "5"]
    assert [hit["page"] for hit in find("part.png", "stack.tif", "--best")] == [1, 2, 3, 4, 5, 6]
    assert list(find("part.png", "part.png")[0].items())[-1] == ("page", 1)
    missed = run("find", save("other.png", ~stack[0, :24, :24]), "stack.tif")
    assert missed.returncode == 1 and missed.stderr.count("\n") == 1 and "6 pages" in missed.stderr


@contextlib.contextmanager
def searching_a_pipe(**options):
    command = [PROGRAM, "find", "part.png", "-", "--json"]
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, **streams, **options) as program:
        yield program
    assert program.returncode == 0


@pytest.mark.parametrize("kind", FRAMED)
def test_each_frame_is_answered_as_it_arrives(stack, kind):
    with searching_a_pipe() as program:
        for page, frame in enumerate(stack, 1):
            program.stdin.write(series(KINDS[kind][0])([frame]))
            if page in (2, 5):
                assert select.select([program.stdout], [], [], 60)[0]
                assert json.loads(program.stdout.readline())["page"] == page
        program.stdin.close()
        assert program.stdout.read() == b""


def test_frames_are_given_to_python_as_they_arrive(stack):
    reading, writing = os.pipe()
    with open(reading, "rb") as stream, open(writing, "wb", buffering=0) as source:
        frames = ph.frames(stream, order="bgr")
        for frame in stack:
            colours = np.dstack([frame, frame // 2, ~frame])
            source.write(by_pillow("PPM")(colours))
            np.testing.assert_array_equal(next(frames), colours[..., ::-1])


def test_bad_arguments_of_frames():
    with pytest.raises(FileNotFoundError):
        ph.frames("absent.tif")
    with pytest.raises(ValueError, match="order"):
        ph.frames("absent.tif", order="cmyk")
    with pytest.raises(TypeError, match="binary"):
        ph.frames(io.StringIO())
    with pytest.raises(ValueError, match="empty"):
        next(ph.frames(io.BytesIO()))


def test_a_terminal_shows_how_many_frames_have_been_searched(stack):
    terminal, its_end = pty.openpty()
    shown = b""
    with searching_a_pipe(stderr=its_end, env=os.environ | {"TERM": "xterm"}) as program:
        for _ in range(600):
            program.stdin.write(by_pillow("PPM")(stack[1]))
            program.stdout.readline()
            if select.select([terminal], [], [], 0.1)[0]:
                shown = os.read(terminal, 1000)
                break
        program.stdin.close()
        program.stdout.read()
    os.close(terminal), os.close(its_end)
    assert b"searched" in shown


def assert_follows_film(codec, count, size, **options):
    """The part moves a pixel each frame."""
    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg")
    command = f"ffmpeg -v error -f lavfi -i color=gray:{size}:r=1 -i part.png -filter_complex "
    command += f"overlay=x=t:y=200:format=rgb -frames {count} -q 2 -f image2pipe -c:v {codec} -"
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    with subprocess.Popen(command.split(), **streams) as film:
        hits = find("part.png", "-", "--threads", 2, stdin=film.stdout, **options)
    assert pages_and_places(hits) == [(x + 1, x, 200) for x in range(count)]


@pytest.mark.parametrize("codec", ["ppm", "pgm", "pam", "png", "mjpeg", "bmp"])
def test_frames_from_ffmpeg(scene, codec):
    assert_follows_film(codec, 9, "320x240")


def test_a_long_film_is_searched_well_within_a_gigabyte_and_with_no_temporary_file(scene):
    caps = {resource.RLIMIT_DATA: 200 << 20, resource.RLIMIT_FSIZE: 0}
    assert_follows_film("ppm", 400, "640x480", limits=caps)  # 370 MB


def test_a_file_too_large_to_hold_goes_through_a_pipe_within_a_gigabyte(scene):
    top = b"P6 160 270000 255\n" + bytes(160 * 3 * (270000 - 120))  # 130 MB
    options = {"input": top + scene.tobytes(), "limits": {resource.RLIMIT_DATA: 1 << 29}}
    hits = find("part.png", "-", "--memory", 16, "--threads", 2, encoding=None, **options)
    assert pages_and_places(hits) == [(1, 70, 269920)]
