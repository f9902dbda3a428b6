"""Kinds of input on which matchers that round their sums go wrong."""

import numpy as np
import pytest
from reference import checked_map, noise, places

import pixhound as ph


@pytest.fixture(autouse=True, params=["direct", "fft"])
def engine(request):
    with ph.using(engine=request.param):
        yield


def oval(height, width):
    ys, xs = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    return np.hypot(xs, ys) <= 1


def stencil(rng, ground):
    return np.where(rng.random((12, 14)) < 0.4, 90, ground).astype(np.uint8)


def best(image, template, **options):
    hit = ph.best(image, template, **options)
    return hit.x, hit.y, hit.score


@pytest.mark.parametrize("mask", [None, oval(25, 31)], ids=["whole", "masked"])
def test_distance_of_a_bright_copy_is_zero_and_none_is_negative(mask, rng):
    image = noise(rng, (40, 50)) | 0xC0
    table = checked_map(image, image[6:31, 13:44], "ssd", mask)
    assert table[6, 13] == 0 == table.min()
    assert (table == np.rint(table)).all()


def test_twins_one_grey_level_apart(rng):
    icon = noise(rng, (30, 30)) | 0xE1
    image = np.hstack([icon, icon])
    image[17, 4] -= 1
    hits = ph.find(image, icon, method="ssd", limit=2)
    assert [(hit.x, hit.score) for hit in hits] == [(30, 0), (0, 1)]
    assert places(ph.find(image, icon, threshold=1)) == [(30, 0)]


def test_copies_tie_and_come_in_reading_order(rng):
    icon = noise(rng, (11, 13))
    hits = ph.find(np.tile(np.pad(icon, 2), (4, 5)), icon, threshold=1)
    assert places(hits) == [(2 + 17 * i, 2 + 15 * j) for j in range(4) for i in range(5)]


@pytest.mark.parametrize(
    ("dtype", "offset", "levels"),
    [
        ("uint8", 253, 3),
        ("uint16", 65500, 30),
        ("int16", -32768, 5),
        ("float32", 3e6, 9),
        ("float64", -7e12, 9),
    ],
)
def test_an_offset_changes_nothing(dtype, offset, levels, rng):
    detail = rng.integers(0, levels, (36, 44))
    low, high = detail.astype(dtype), (detail + offset).astype(dtype)
    window = np.s_[3:23, 17:38]
    np.testing.assert_allclose(
        checked_map(high, high[window]), ph.score_map(low, low[window]), atol=2e-5
    )
    assert best(high, high[window]) == (17, 3, 1)


def test_one_faint_pixel_on_white():
    image = np.full((44, 44), 255, np.uint8)
    image[22, 25] = 254
    table = checked_map(image, image[12:32, 12:32])
    assert table[12, 12] == 1 and table[0, 0] == 0
    assert table[10, 10] == pytest.approx(-1 / 399, abs=1e-6)


def test_a_nearly_flat_window_has_a_small_score(rng):
    image = np.full((40, 50), 255, np.uint8)
    image[1:13, 2:16] = icon = stencil(rng, 255)
    image[27, 35] = 254
    assert 0 < np.abs(checked_map(image, icon)[16:28, 22:36]).min() < 0.2
    assert places(ph.find(image, icon)) == [(2, 1)]


def test_a_calm_sky_in_unit_floats(rng):
    image = (rng.integers(244, 246, (300, 400)) / 255).astype(np.float32)
    image[200:206, 70:77] = rng.random((6, 7))
    table = ph.score_map(image, image[200:206, 70:77])
    assert np.abs(table).max() <= 1
    assert best(image, image[200:206, 70:77]) == (70, 200, 1)
    np.testing.assert_allclose(
        table[280:, 370:], checked_map(image[280:, 370:], image[200:206, 70:77]), atol=2e-5
    )


def test_one_colour_finds_that_colour_alone(rng):
    image = noise(rng, (30, 40, 3))
    image[4:10, 5:12], image[20:26, 25:32] = (9, 80, 200), (9, 80, 201)
    table = checked_map(image, image[4:10, 5:12])
    assert table[4, 5] == 1 and np.count_nonzero(table) == 1


@pytest.mark.parametrize(("method", "ground"), [("zncc", 235), ("ncc", 0)])
def test_flat_windows_under_a_mask_never_win(method, ground, rng):
    image = np.full((36, 48), ground, np.uint8)
    image[5:17, 6:20] = icon = stencil(rng, ground)
    table = checked_map(image, icon, method, oval(12, 14))
    assert not table[17:].any() and np.abs(table).max() == 1
    assert best(image, icon, method=method, mask=oval(12, 14)) == (6, 5, 1)


def test_normalised_distance_is_not_capped(rng):
    icon = noise(rng, (9, 9)) // 5 * 5
    image = rng.integers(5, 15, (30, 30), np.uint8)
    image[11:20, 3:12] = icon // 5
    assert checked_map(image, icon, "ssd_normed").min() > 1
    assert best(image, icon, method="ssd_normed") == (3, 11, pytest.approx(3.2))


@pytest.mark.parametrize("marker", [np.finfo(np.float32).min, 1e20, np.nan, np.inf])
def test_no_data_touches_only_its_windows(marker, rng):
    clean = noise(rng, (40, 40), "float32")
    image, template = clean.copy(), clean[25:32, 20:28]
    image[9, 10] = marker
    table, touched = checked_map(image, template), np.zeros((34, 33), bool)
    touched[3:10, 3:11] = True
    np.testing.assert_allclose(table[~touched], ph.score_map(clean, template)[~touched], atol=2e-5)
    assert (np.isnan(table) == (touched & ~np.isfinite(marker))).all()
    assert best(image, template) == (20, 25, 1)


def test_nan_in_a_template_masks_it(rng):
    image = noise(rng, (30, 30), "float64")
    template = np.where(oval(9, 9), image[4:13, 8:17], np.nan)
    want = checked_map(image, image[4:13, 8:17], mask=oval(9, 9))
    np.testing.assert_allclose(ph.score_map(image, template), want, atol=2e-5)


@pytest.mark.parametrize("across, down", [(0, 1), (1, 0), (1, 1), (1, -1), (1, 2)])
def test_ties_on_a_ramp_keep_the_scores_of_their_own_pixels(rng, across, down):
    y, x = np.indices((150, 170))
    image = ((across * x + down * y) / 7).astype(np.float32)
    template = ph.Template(image[50:90, 60:100].copy())
    for place in rng.integers(0, 150, (3, 2)):
        image[tuple(place)] += 1e-4
    hits = ph.find(image, template, threshold=0.9, overlap=1)
    assert len(hits) > 500
    for hit in hits[::3]:
        alone = ph.best(image[hit.y : hit.y + 40, hit.x : hit.x + 40], template)
        assert (hit.score, hit.difference) == (alone.score, alone.difference)
