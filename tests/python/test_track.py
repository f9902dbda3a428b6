"""That tracking is translated faithfully. The C tests hold its accuracy."""

import pickle

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import pixhound as ph


@pytest.fixture
def ground(rng):
    smooth = cv2.GaussianBlur(rng.normal(size=(140, 180)), None, 1.6)
    return np.clip(128 + 35 * smooth / smooth.std(), 0, 255).astype(np.uint8)


def test_a_grid(ground):
    after = np.roll(ground, (2, -3), (0, 1))
    field = ph.track(ground, after, window=24, step=20, radius=5)
    np.testing.assert_array_equal(field.x, np.tile(16.5 + 20 * np.arange(8), (6, 1)))
    np.testing.assert_array_equal(field.y[:, 0], 16.5 + 20 * np.arange(6))
    np.testing.assert_allclose([field.dx + 3, field.dy - 2, field.score - 1], 0, atol=0.02)
    assert field.valid.dtype == bool and field.valid.all() and not field.flags.any()
    assert repr(field) == "<Field of 6x8 vectors, 48 valid>"

    table = pd.DataFrame(pickle.loads(pickle.dumps(field)).columns())
    names = "x y dx dy score valid flags dx_by_x dx_by_y dy_by_x dy_by_y error"
    assert list(table) == names.split() and len(table) == 48
    files = Image.fromarray(ground).convert("RGBA"), Image.fromarray(after * np.uint16(257))
    np.testing.assert_allclose(ph.track(*files, window=24, step=20, radius=5).dx, -3, atol=0.02)


def test_points_and_flags(ground):
    ground[:50, :50] = 7
    points = np.array([[(100.5, 80.5), (24.5, 24.5)], [(-90, 5), (120.5, 70.5)]])
    field = ph.track(ground, ground, points=points)
    assert field.flags.tolist() == [[0, ph.TrackFlag.FLAT], [ph.TrackFlag.NO_DATA, 0]]
    assert field.valid.tolist() == [[True, False], [False, True]]
    np.testing.assert_array_equal(np.stack([field.x, field.y], -1), points)
    assert ph.track(ground, ground, points=[(100, 80)]).dx.shape == (1,)
    assert ph.track(ground, ground, points=[]).gradient.shape == (0, 2, 2)
    assert field.gradient.shape == (2, 2, 2, 2) and field.error.shape == (2, 2)


@pytest.mark.parametrize("deform", [True, False])
def test_the_gradient_is_by_x_then_y(ground, deform):
    sheared = cv2.warpAffine(ground, np.array([[1, 0.03, 0], [0, 1, 0]]), (180, 140))
    field = ph.track(ground, sheared, deform=deform)
    gradient = np.median(field.gradient[field.valid], 0)
    np.testing.assert_allclose(gradient, [[0, 0.03], [0, 0]], atol=0.003)
    assert np.nanmedian(field.columns()["dx_by_y"]) == pytest.approx(0.03, abs=0.003)


def test_a_mask_may_be_an_array_or_a_picture(ground):
    after, mask = np.roll(ground, 3, 1), np.ones(ground.shape, bool)
    mask[:, :60], after[:, :60] = False, ground[:, :60]
    for given in (mask, mask * 0.5, Image.fromarray(mask)):
        field = ph.track(ground, after, mask=given)
        np.testing.assert_array_equal(field.valid, field.x > 60)
        np.testing.assert_allclose(field.dx[field.valid], 3, atol=0.02)
        assert ph.register(ground, after, mask=given)[:2] == pytest.approx((3, 0), abs=0.02)


def test_empty_or_repeated_colours_change_nothing(ground, rng):
    after = np.clip(np.roll(ground, 3, 1) + rng.normal(0, 25, ground.shape), 0, 255).astype(
        np.uint8
    )
    want = ph.track(ground, after)
    for colour in np.array([[1, 1, 1], [0, 1, 0]], np.uint8):
        field = ph.track(ground[..., None] * colour, after[..., None] * colour)
        np.testing.assert_allclose([field.dx, field.error], [want.dx, want.error], atol=0.005)


def test_register(ground):
    shift = ph.register(ground[:100, :120], ground[20:, 50:])
    assert shift == pytest.approx(
        ph.Shift(dx=-50, dy=-20, score=1, overlap=70 * 80 / 12000), abs=0.01
    )
    assert pickle.loads(pickle.dumps(shift)) == shift
    assert ph.register(ground[:100, :120], ground[20:, 50:], min_overlap=0.5) is None
    with pytest.raises(ValueError, match="min_overlap"):
        ph.register(ground, ground, min_overlap=0)


def test_track_refusals(ground):
    for after, options, error, message in (
        (ground[1:], {}, ValueError, "180x139"),
        (ground.astype("f4"), {}, ValueError, "before is uint8 but after is float32"),
        (ground, {"window": 1.5}, TypeError, "window"),
        (ground, {"radius": 0}, ValueError, "radius must be at least 1"),
        (ground, {"mask": ground[1:]}, ValueError, "the mask is 180x139"),
        (ground, {"step": 0}, ValueError, "step"),
        (ground, {"points": [1, 2]}, ValueError, r"list of \(x, y\)"),
    ):
        with pytest.raises(error, match=message):
            ph.track(ground, after, **options)


def test_chance_peaks_are_not_valid_but_noisy_ones_are():
    rng = np.random.default_rng(5)
    before, unrelated = (cv2.GaussianBlur(rng.normal(size=(400, 400)), (0, 0), 2) for _ in "ab")
    assert ph.track(before, unrelated).valid.mean() < 0.03
    assert not ph.track(before, np.roll(before, 14, 1), radius=8).valid.any()
    noisy = np.roll(before, 3, 1) + rng.normal(0, before.std(), before.shape)
    field = ph.track(before, noisy)
    assert np.median(field.score) < 0.9
    assert field.valid.mean() > 0.97


@pytest.mark.parametrize("step", [8, 5])
def test_many_vectors_do_not_depend_on_the_threads(rng, step):
    """There are more than one batch holds, and noise makes rounds of growth and searches."""
    before = cv2.GaussianBlur(rng.normal(size=(1500, 1500)).astype(np.float32), None, 1)
    after = np.roll(before, (1, -2), (0, 1))
    after[700:900] += rng.normal(0, 0.4, (200, 1500))
    tables = []
    for threads in (1, 4):
        with ph.using(threads=threads):
            field = ph.track(before, after, window=16, step=step, radius=4, deform=False)
        tables.append(field.columns())
    np.testing.assert_equal(*tables)
    clean = abs(field.y - 800) > 120
    assert field.dx.size > 2**15 and field.valid[clean].all()
    np.testing.assert_allclose(field.dx[clean], -2, atol=0.02)


def test_a_small_clear_object_moves_against_its_ground():
    rng = np.random.default_rng(6)
    before = cv2.GaussianBlur(rng.normal(size=(200, 200)), (0, 0), 1)
    after = before.copy()
    after[72:104, 77:109] = before[72:104, 72:104]
    field = ph.track(before, after, step=32)
    assert field.valid[2, 2]
    assert field.dx[2, 2] == pytest.approx(5, abs=0.1)


def test_arrows_point_the_way(ground):
    field = ph.track(ground, np.roll(ground, 3, 1), points=[(90, 70)])
    ys, xs = np.nonzero((np.asarray(ph.draw(ground, field)) != ground[..., None]).any(2))
    assert xs.min() >= 89 and xs.max() > 95 and abs(ys.mean() - 70) < 1.5
