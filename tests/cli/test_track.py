"""Tracking and registration."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import assert_refused, load, run, save, texture


@pytest.fixture
def frames(rng):
    """The first has a flat corner. The second, 16-bit and grey, moves it 3 left and 2 down."""
    before = texture(rng, 100, 130)
    before[:45, :45] = 90
    grey = np.array(Image.fromarray(before).convert("L"))
    after = np.roll(grey, (2, -3), axis=(0, 1)) * np.uint16(257)
    return save("before.png", before), save("after.png", after)


def track(*words):
    done = run("track", *words, "--csv")
    assert done.returncode == 0, done.stderr
    rows = csv.DictReader(io.StringIO(done.stdout))
    return [{name: float(value) for name, value in row.items()} for row in rows]


def test_track_follows_a_grid(frames):
    flat, *rest = track(*frames, "--step", "40", "--draw", "flow.png")
    assert (flat["x"], flat["y"], flat["valid"], flat["flags"]) == (23.5, 23.5, 0, 1)
    assert len(rest) == 5
    for vector in rest:
        assert (vector["dx"], vector["dy"], vector["valid"]) == pytest.approx((-3, 2, 1), abs=0.02)
    picture = load("flow.png").astype(int)
    assert picture[74, 88, 0] > 200 > 100 > picture[74, 88, 2]  # on a yellow arrow
    assert run("track", *frames).stdout.splitlines()[1].endswith("flat")


def test_track_gives_and_shows_the_gradient(rng):
    before = Image.fromarray(texture(rng, 120, 120))
    turned = before.rotate(4, Image.Resampling.BICUBIC)
    files = save("before.png", np.array(before)), save("after.png", np.array(turned))
    vectors = track(*files, "--draw", "turn.png", "--show", "vorticity")
    middle = vectors[len(vectors) // 2]
    assert (middle["dx_by_y"], middle["dy_by_x"]) == pytest.approx((0.07, -0.07), abs=0.005)
    red, _, blue = np.median(load("turn.png")[30:90, 30:90], (0, 1))
    assert red > 150 > 100 > blue  # counter-clockwise
    assert track(*files, "--no-deform")[len(vectors) // 2]["score"] < middle["score"]
    assert_refused(run("track", *files, "--show", "speed"), "--draw")
    assert_refused(run("track", *files, "--show", "curl"), "vorticity")


@pytest.mark.parametrize("damaged", [0, 1])
def test_a_damaged_frame_is_named(frames, damaged):
    path = Path(frames[damaged])
    path.write_bytes(path.read_bytes()[:-300])
    done = run("track", *frames, "--threads", "2")
    assert_refused(done, path.name)
    assert done.stderr == run("track", *frames, "--threads", "1").stderr


def test_track_takes_a_mask_and_pages(frames):
    before = Image.open(frames[0])
    before.save("stack.tif", save_all=True, append_images=[before.rotate(0, translate=(4, 0))])
    mask = np.full((100, 130), 255, np.uint8)
    mask[:, :60] = 0
    for vector in track("stack.tif", "stack.tif", "--pages", "2,1", "--mask", save("m.png", mask)):
        assert vector["flags"] == (0 if vector["x"] > 60 else 16)
        assert vector["flags"] or vector["dx"] == pytest.approx(-4, abs=0.02)


def test_register(frames, rng):
    (shift,) = csv.DictReader(io.StringIO(run("register", *frames, "--csv").stdout))
    assert (float(shift["dx"]), float(shift["dy"])) == pytest.approx((-3, 2), abs=0.02)
    assert run("register", *frames).stdout.startswith("dx -3.00")
    done = run("register", frames[0], save("other.png", texture(rng, 90, 90)))
    assert (done.returncode, done.stdout) == (1, "") and "no one shift" in done.stderr


def test_track_says_when_the_radius_is_too_small(frames):
    done = run("track", *frames, "--radius", "2")
    assert done.returncode == 1 and "--radius" in done.stderr


@pytest.mark.parametrize(
    "text",
    [
        "80,50\n60.5,70",
        "\ufeffX;Y\r\n80;50\r\n\r\n60.5;70;\r\n",
        '# markers\nname\ty\tx\n"a\tb"\t50\t80\nc\t70\t60.5\n',
        " 8.0e+01  50\n 60.5 70\n",
        "x,y,center_x,center_y\r1,1,80,50\r2,2,60.5,70\r",
    ],
)
def test_points_as_people_write_them(frames, text):
    Path("points.csv").write_bytes(text.encode())
    vectors = track(*frames, "--points", "points.csv")
    assert [(vector["x"], vector["y"]) for vector in vectors] == [(80, 50), (60.5, 70)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"x,y\n", "no points"),
        (b"1,80,50\n", "2 fields, not 3"),
        (b"80,50\n#DIV/0!,70\n", "line 2 has '#DIV/0!'"),
        ("80,50".encode("utf-16"), "UTF-8"),
    ],
)
def test_ambiguous_points_are_refused(frames, text, cause):
    Path("points.csv").write_bytes(text)
    assert_refused(run("track", *frames, "--points", "points.csv"), "points.csv", cause)
