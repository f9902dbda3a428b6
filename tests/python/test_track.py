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
    assert list(table) == ["x", "y", "dx", "dy", "score", "valid", "flags"] and len(table) == 48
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
    assert ph.track(ground, ground, points=[]).dx.shape == (0,)


def test_track_refusals(ground):
    for after, options, error, message in (
        (ground[1:], {}, ValueError, "180x139"),
        (ground.astype("f4"), {}, ValueError, "before is uint8 but after is float32"),
        (ground, {"window": 1.5}, TypeError, "window"),
        (ground, {"step": 0}, ValueError, "step"),
        (ground, {"points": [1, 2]}, ValueError, r"list of \(x, y\)"),
    ):
        with pytest.raises(error, match=message):
            ph.track(ground, after, **options)


def test_chance_peaks_are_not_valid_but_noisy_ones_are():
    rng = np.random.default_rng(5)
    before, unrelated = (cv2.GaussianBlur(rng.normal(size=(400, 400)), (0, 0), 2) for _ in "ab")
    assert ph.track(before, unrelated).valid.mean() < 0.03
    assert ph.track(before, np.roll(before, 14, 1)).valid.mean() < 0.03
    noisy = np.roll(before, 3, 1) + rng.normal(0, before.std(), before.shape)
    field = ph.track(before, noisy)
    assert np.median(field.score) < 0.8
    assert field.valid.mean() > 0.97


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
