"""Copies on the command line, and what a miss says."""

import re

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from support import assert_refused, find, load, places, run, save


def labels(*texts, ink="black", scale=1):
    picture = Image.new("RGB", (round(1600 * scale), round(160 * scale)), "white")
    for i, text in enumerate(texts):
        font = ImageFont.load_default(64 * scale)
        ImageDraw.Draw(picture).text(((40 + 480 * i) * scale, 40 * scale), text, ink, font)
    return np.asarray(picture.reduce(4))


@pytest.fixture(autouse=True)
def three(scene):
    return save("three.png", labels("log_03.txt")[8:34, 6:90])


def test_a_miss_says_where_it_differs_and_marks_it():
    save("other.png", labels("", "log_08.txt"))
    done = run("find", "three.png", "other.png", "--draw", "out.png")
    closest = re.search(
        r"closest: \(126, 8\), but it differs around \((\d+), \d+\)\n$", done.stderr
    )
    assert done.returncode == 1 and 168 < int(closest[1]) < 180
    drawn = load("out.png").astype(int)
    assert (drawn[:, 120:215, 0] - drawn[:, 120:215, 2] > 100).sum() > 100
    assert places(find("three.png", "other.png", "--no-verify")) == [(126, 8)]
    assert places(find("three.png", "other.png", "--best", status=1)) == [(126, 8)]
    assert find("three.png", "other.png", "-t", "0.9", "--verify", status=1) == []


@pytest.mark.parametrize(("ink", "words"), [("red", "colour differs"), ("#999", "greyed out")])
def test_a_miss_names_other_paint(ink, words):
    done = run("find", "three.png", save("other.png", labels("log_03.txt", ink=ink)))
    assert words in done.stderr and "--" not in done.stderr


def test_a_miss_suggests_the_pose_that_finds_it():
    done = run("find", "three.png", save("large.png", labels("log_03.txt", scale=1.5)))
    assert done.returncode == 1 and "--scale" in done.stderr


def test_templates_compete():
    save("eight.png", labels("log_08.txt")[8:34, 6:90, 0])
    save("both.png", labels("log_03.txt", "log_08.txt"))
    words = ["three.png", "-e", "eight.png", "both.png", "-t", "0.9"]
    assert len(find(*words)) == 4
    assert places(find(*words, "--compete")) == [(6, 8), (126, 8)]


def test_polarity_and_overhang():
    save("dark.png", 255 - labels("log_03.txt")[:, 20:])
    assert places(find("three.png", "dark.png", "--polarity=either", "--overhang=0.3")) == [
        (-14, 8)
    ]
    assert_refused(run("find", "three.png", "dark.png", "--verify", "--no-verify"), "choose one")
