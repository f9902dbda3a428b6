"""Turned and scaled copies."""

import numpy as np
import pytest
from PIL import Image
from support import SAMPLES, find, load, run, save


def test_the_sample_keys_are_counted():
    done = run("find", SAMPLES / "part.png", SAMPLES / "parts.png", "--angle", "-180:180", "-c")
    assert done.stdout == "9\n"


def test_the_larger_sample_icon():
    hits = find(SAMPLES / "icon.png", SAMPLES / "screen.png", "--scale", "1:2")
    assert sorted(round(hit["scale"], 1) for hit in hits) == [1] * 5 + [1.5]


def test_a_turned_box_is_reported_and_drawn(scene):
    turned = np.array(Image.fromarray(scene).rotate(30, Image.Resampling.BICUBIC, center=(90, 56)))
    (hit,) = find("part.png", save("turned.png", turned), "--angle", "-40:40", "--draw", "hits.png")
    assert [*hit["center"], hit["angle"]] == pytest.approx([89.5, 55.5, 30], abs=0.2)
    assert " angle=30." in run("find", "part.png", "turned.png", "--angle", "30").stdout
    changed = (load("hits.png") != turned).any(axis=2)
    assert all(changed[round(y), round(x)] for x, y in hit["corners"])
    assert not changed[hit["y"] + hit["height"] - 1, hit["x"] + hit["width"] - 1]


def test_subpixel(scene):
    moved = (0.75 * scene[:, 1:] + 0.25 * scene[:, :-1]).round().astype(np.uint8)
    (hit,) = find("part.png", save("moved.png", moved), "--subpixel")
    assert hit["center"] == pytest.approx([88.75, 55.5], abs=0.05)


def test_poses_do_not_depend_on_bands():
    save("tall.png", np.tile(load(SAMPLES / "parts.png"), (6, 1)), compress_level=1)
    words = [SAMPLES / "part.png", "tall.png", "--angle", "-180:180"]
    whole = find(*words)
    assert len(whole) == 54 and find(*words, "--memory", "1") == whole
