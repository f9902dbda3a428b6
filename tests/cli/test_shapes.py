"""Matching by edges."""

import numpy as np
from support import SAMPLES, find, load, run, save

ANY_WAY = ("--method", "shape", "--angle", "-180:180", "--mirror")


def test_a_pile_is_counted_and_traced():
    hits = find(SAMPLES / "part.png", SAMPLES / "pile.png", *ANY_WAY, "--draw", "pile.png")
    assert (len(hits), sum(hit["mirrored"] for hit in hits)) == (7, 2)
    red, green, _ = load("pile.png").T.astype(int)
    assert (red > green + 100)[105:135, 120:155].sum() > 30  # where one key lies on another
    assert not (red > green + 100)[185:, 145:].any()
    assert (green > red + 100)[200:265, 150:170].sum() > 60


def test_bands_give_the_same_hits_and_traces():
    save(
        "tall.png", np.pad(load(SAMPLES / "plan.png"), ((2400, 2700), (0, 0)), constant_values=255)
    )
    words = (SAMPLES / "valve.png", "tall.png", "-m", "shape", "--angle-step", "90", "--mirror")
    whole = find(*words, "--draw", "whole.png")
    assert len(whole) == 5 and find(*words, "--draw", "bands.png", "--memory", "1") == whole
    assert np.array_equal(load("bands.png"), load("whole.png"))


def test_a_plain_template_is_refused():
    done = run(
        "find", save("plain.png", np.full((30, 30), 90, np.uint8)), SAMPLES / "pile.png", *ANY_WAY
    )
    assert done.returncode == 2 and "plain.png" in done.stderr and "no usable edges" in done.stderr
