"""The array commands."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import assert_refused, load, run


def result(*words):
    done = run(*words, "-o", "out.npy")
    assert done.returncode == 0, done.stderr
    return np.load("out.npy")


def table(a):
    return np.pad(a.cumsum(0).cumsum(1), [(1, 0), (1, 0), (0, 0)])


def test_sums_of_an_image(scene):
    wide, (ys, xs, _) = scene.astype(np.int64), np.indices(scene.shape)
    assert_array_equal(result("integral", "scene.png"), table(wide), strict=True)
    assert result("integral", "--uint32", "scene.png").dtype == np.uint32
    tables = np.stack([table(wide * weight) for weight in (1, wide, xs, ys)], -1)
    assert_array_equal(result("integral", "--moments", "scene.png"), tables.reshape(121, 161, 12))
    assert_array_equal(result("scan", "scene.png"), wide.cumsum(1))


def test_sizes_are_width_by_height(scene):
    means = result("reduce", "scene.png", "--block", "8x3", "--op", "mean")
    assert_allclose(means, scene.reshape(40, 3, 20, 8, 3).mean((1, 3)))
    features = result("features", "scene.png", "--window", "8x3")
    assert features.shape == (118, 153, 12)
    assert_allclose(features[::3, ::8, ::4], means)


@pytest.mark.parametrize(("word", "axis"), [("0", 0), ("1", 1), ("both", (0, 1))])
def test_flip_leaves_its_input(scene, word, axis):
    assert run("flip", "scene.png", "--axis", word, "-o", "out.png").returncode == 0
    assert_array_equal(load("out.png"), np.flip(scene, axis))
    np.save("a.npy", np.asfortranarray(scene))
    assert_array_equal(result("flip", "a.npy", "--axis", word), np.flip(scene, axis))
    assert_array_equal(np.load("a.npy"), scene)


def test_arrays(rng):
    a, b = rng.normal(size=(2, 6, 9)).astype(np.float32)
    for name, array in {"a": a, "b": b, "bt": b.T, "row": a[0], "empty": a[:0]}.items():
        np.save(name, array)
    assert_array_equal(result("add", "a.npy", "b.npy"), a + b, strict=True)
    assert_allclose(result("matmul", "a.npy", "bt.npy"), a @ b.T, atol=1e-5)
    turned = np.exp(1j * (a.cumsum(1, float) - a[:, :1]))
    assert_allclose(result("phasor", "a.npy"), 1j * turned, atol=1e-6)
    assert_allclose(result("phasor", "a.npy", "--start", "2,0"), 2 * turned, atol=2e-6)
    assert_array_equal(result("flip", "row.npy"), a[0, ::-1], strict=True)
    assert result("scan", "empty.npy").shape == (0, 9)


@pytest.mark.usefixtures("scene")
@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("add scene.png part.png -o out.png", "shapes differ"),
        ("matmul scene.png scene.png -o out.npy", "float32 or float64"),
        ("integral scene.png -o out.png", "int64"),
        ("integral bright.npy --uint32 -o out.npy", "fit in uint32"),
        ("features part.png --window 50 -o out.npy", "larger than the image"),
        ("reduce scene.png --block 2 --op median -o out.npy", "max, min, sum or mean"),
        ("reduce scene.png -o out.npy", "--block"),
        ("flip scene.png -o scene.png", "scene.png"),
        ("scan missing.png -o out.npy", "missing.png"),
    ],
)
def test_refusals_write_nothing(line, words):
    np.save("bright.npy", np.full((300, 300), 65535, np.uint16))
    assert_refused(run(*line.split()), words)
    assert not list(Path().glob("out*"))


def test_find_by_moments(scene):
    done = run("find", "part.png", "scene.png", "--method", "moments", "--threshold", "0", "--csv")
    assert (done.returncode, len(done.stdout.splitlines())) == (0, 2), done.stderr
    assert ",70,40," in done.stdout
