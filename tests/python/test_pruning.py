"""Kinds of input on which a bound could reject a hit. The images are large enough to be pruned."""

import numpy as np
import pytest

import pixhound as ph


def waves(rng):
    """A smooth 400x500 picture with a deviation of about 1."""
    ys, xs = np.ogrid[:400, :500]
    terms = rng.normal(size=(24, 3))
    return sum(np.sin(0.2 * a * xs + 0.2 * b * ys + 9 * c) for a, b, c in terms) / 3.5


def same_as_exhaustive(image, template, **options):
    hits = ph.find(image, template, **options)
    assert hits == ph.find(image, template, exhaustive=True, **options)
    return hits[0]


@pytest.mark.parametrize("side", [12, 24, 64])
@pytest.mark.parametrize("channels", [1, 3])
def test_a_flat_window_is_best_where_the_rest_score_below_zero(side, channels, rng):
    image = np.full((500, 600, channels), 200, np.uint8)
    image[:, 300:] = 50
    ramp = np.linspace(0, 60, side) + rng.integers(0, 190, (side, 1))
    template = np.dstack([ramp.astype(np.uint8)] * channels)
    assert same_as_exhaustive(image, template, threshold=-1, limit=1).score == 0


@pytest.mark.parametrize("grain", [0, 5], ids=["smooth", "noisy"])
@pytest.mark.parametrize("signs", [(1, -1), (1, 1, -2)])
@pytest.mark.parametrize(("dtype", "offset"), [("float32", 3e6), ("float64", 2e7)])
def test_channels_whose_offsets_cancel(dtype, offset, signs, grain, rng):
    picture = waves(rng) + grain * rng.normal(size=(400, 500))
    image = (picture[..., None] / picture.std() + offset * np.array(signs)).astype(dtype)
    hit = same_as_exhaustive(image, image[200:248, 300:348], threshold=0.9999)
    assert (hit.x, hit.y, hit.score) == (300, 200, 1)


@pytest.mark.parametrize("factor", [3e14, 1e15, 2e15, 1e16])
@pytest.mark.parametrize(
    "options", [{"method": "ncc", "threshold": 0.9999}, {"method": "ssd", "limit": 1}], ids=str
)
def test_cells_whose_level_overflows_when_squared(options, factor, rng):
    image = (10 * waves(rng) + 100).astype(np.float32)
    same_as_exhaustive(image * np.float32(factor), image[200:248, 300:348], **options)


def copies_in_noise(rng, side):
    """Blocky noise, which only fine cells tell apart, with ever worse copies at each phase."""
    image = np.kron(rng.uniform(60, 190, (300, 400)), np.ones((2, 2)))
    template = image[1 : side + 1, 1 : side + 1].copy()
    for i in range(16):
        x, y = 100 + 160 * (i % 4) + i % 2, 10 + 140 * (i // 4) + i // 2 % 2
        image[y : y + side, x : x + side] = template + rng.normal(0, 1.5 * i, template.shape)
    return image.clip(0, 255), template


@pytest.mark.parametrize("side", [30, 61, 120])
@pytest.mark.parametrize(("dtype", "gain"), [("uint8", 1), ("uint16", 257), ("float32", 1e-3)])
def test_fine_cells_keep_every_copy(dtype, gain, side, rng):
    image, template = ((a * gain).astype(dtype) for a in copies_in_noise(rng, side))
    hits = ph.find(image, template, threshold=0.7, exhaustive=True)
    assert len(hits) >= 16
    for hit in hits[::3]:
        wanted = [each for each in hits if each.score >= hit.score]
        assert ph.find(image, template, threshold=hit.score) == wanted


def test_a_peak_beside_windows_that_hold_nan(rng):
    image = (waves(rng) + 0.3 * rng.normal(size=(400, 500))).astype(np.float32)
    template = image[200:240, 300:340].copy()
    image[200, 300] = np.nan
    assert same_as_exhaustive(image, template, threshold=0.5).score < 1


@pytest.mark.parametrize("method", ["ccorr", "ccoeff"])
@pytest.mark.parametrize(
    ("dtype", "gain", "offset"),
    [("uint8", 30, 128), ("int16", 3000, -9000), ("float32", 1, 1e4), ("float64", 1e-6, 0)],
)
def test_unnormalised_scores_at_the_threshold(dtype, gain, offset, method, rng):
    image = (waves(rng).clip(-4, 4) * gain + offset).astype(dtype)
    template = image[200:241, 300:337]
    hits = ph.find(image, template, method=method, limit=9, exhaustive=True)
    assert ph.best(image, template, method=method) == hits[0]
    assert ph.find(image, template, method=method, threshold=hits[-1].score) == hits


@pytest.mark.parametrize("method", ["zncc", "ncc", "ssd", "ssd_normed"])
def test_the_first_of_many_perfect_copies_is_best(method, rng):
    image = rng.integers(0, 256, (700, 1300), np.uint8)
    image[420:, :], image[400:, 900:] = 77, 77
    hit = ph.best(image, image[-20:, -20:], method=method)
    assert (hit.x, hit.y, hit.difference) == (900, 400, 0)


def test_a_ramp_scores_one_everywhere():
    ramp = np.add.outer(np.arange(300), 2 * np.arange(400)).astype(np.uint16)
    assert (ph.score_map(ramp, ramp[50:90, 60:100]) == 1).all()
    hit = ph.best(ramp, ramp[50:90, 60:100])
    assert (hit.x, hit.y, hit.difference) == (85, 0, 0)


def test_a_glyph_on_channels_that_cancel(rng):
    picture = 16 * rng.random((300, 300))
    glyph = np.ones((24, 24, 4))
    glyph[..., 3] = picture[50:74, 60:84] / 16
    image = np.dstack([picture * 0 + 1e17, picture, picture * 0 - 1e17])
    hit = same_as_exhaustive(image, ph.Template(glyph, alpha=True), threshold=0.1)
    assert (hit.x, hit.y, hit.score) == (60, 50, pytest.approx(1))


@pytest.mark.parametrize(
    ("method", "gain", "offset"),
    [
        ("ncc", 0.5, 290),
        ("ncc", 0.5, 3000),
        ("ccorr", 0.01, 50),
        ("ssd", 1e20, 0),
        ("ccoeff", 1e-25, 0),
    ],
)
def test_scores_that_float32_cannot_tell_apart(method, gain, offset, rng):
    image = offset + gain * rng.normal(size=(200, 260))
    template = image[50:90, 60:100] + gain * rng.normal(size=(40, 40))
    hits = ph.find(image, template, method=method, limit=5)
    sign = -1 if method == "ssd" else 1
    windows = np.lib.stride_tricks.sliding_window_view(image, template.shape)
    centred = template - template.mean() * (method == "ccoeff")
    cross = np.einsum("yxij,ij->yx", windows, centred)
    squares = np.einsum("yxij,yxij->yx", windows, windows)
    scores = {"ncc": cross / np.sqrt(squares), "ssd": squares - 2 * cross}.get(method, cross)
    assert (hits[0].y, hits[0].x) == np.unravel_index(np.argmax(sign * scores), scores.shape)
    assert ph.find(image, template, method=method, threshold=hits[-1].score) == hits


def test_a_faint_channel_beside_one_of_no_data(rng):
    faint = 1e-30 * rng.random((30, 30))
    image = np.dstack([faint, np.full_like(faint, -np.finfo(float).max)])
    wanted = ph.score_map(faint, faint[3:11, 4:12])
    np.testing.assert_allclose(ph.score_map(image, image[3:11, 4:12]), wanted, atol=1e-5)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
def test_the_best_on_a_plateau_is_its_first_or_holds_a_speck(dtype, rng):
    """A speck that adds next to nothing lies under a corner of the best window."""
    for corner in [None, (0, 0), (0, -1), (-1, 0), (-1, -1)] * 4:
        image = rng.integers(0, 200, (500, 700)).astype(dtype)
        image[100:260, 200:440] = 240
        template = rng.integers(100, 250, (37, 41)).astype(dtype)
        want = (200, 100)
        if corner:
            template[corner] = 255
            want = (int(rng.integers(250, 350)), int(rng.integers(140, 180)))
            image[want[1] : want[1] + 37, want[0] : want[0] + 41][corner] = 241
        assert ph.best(image, template, method="ccorr")[:2] == want


def sky(rng):
    """A gradient with faint grain, on which every window matches well and thousands are peaks."""
    ys, xs = np.ogrid[:420, :640]
    return 60 + 0.3 * ys + 3 * np.sin(xs / 90) + rng.normal(0, 1, (420, 640))


@pytest.mark.parametrize("options", [{}, {"limit": 3}, {"overlap": 0.7}, {"tolerance": 9}], ids=str)
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_a_sky_scores_only_peaks_that_nothing_suppresses(dtype, options, rng):
    image = sky(rng).astype(dtype)
    options = {"threshold": 0.9, **options}
    with ph.explain() as report:
        hits = ph.find(image, image[200:290, 300:420], **options)
    assert hits == ph.find(image, image[200:290, 300:420], exhaustive=True, **options)
    if "limit" not in options:
        (deferred,) = (stage for stage in report.stages if stage.name == "deferred")
        assert deferred.positions_in > 1000


@pytest.mark.parametrize("period", [1, 2, 3, 8])
@pytest.mark.parametrize(("dtype", "method"), [("uint8", "ssd"), ("float32", "zncc")])
def test_the_best_on_a_dithered_frame_scores_few_windows(dtype, method, period, rng):
    tile = rng.integers(0, 256, (period, period))
    image = np.tile(tile, (240 // period, 360 // period)).astype(dtype)
    template = rng.integers(0, 256, (24, 24)).astype(dtype)
    with ph.explain() as report:
        hit = ph.best(image, template, method=method)
    assert hit == ph.best(image, template, method=method, exhaustive=True)
    assert sum(s.positions_in for s in report.stages if s.name in ("dense", "exact")) < 5000


@pytest.mark.parametrize("dtype", ["uint16", "float32"])
def test_flat_ground_needs_no_dense_search(dtype, rng):
    image = np.full((500, 700), 51000, dtype)
    image[100:180, 200:330] = rng.integers(0, 60000, (80, 130))
    with ph.explain() as report, ph.using(without=["cell-bound", "box-filter"]):
        (hit,) = ph.find(image, image[110:150, 220:260], threshold=0.7)
    assert (hit.x, hit.y) == (220, 110)
    assert "dense" not in [stage.name for stage in report.stages]


@pytest.mark.parametrize("side", [30, 70])
@pytest.mark.parametrize("grain", [0, 0.1, 0.2, 0.3, 1])
def test_the_best_is_found_on_either_side_of_a_speculation(side, grain, rng):
    clean = waves(rng) * 30 + 128
    for noisy_side in ("image", "template"):
        pair = {"image": clean, "template": clean[200 : 200 + side, 100 : 100 + side]}
        pair[noisy_side] = rng.normal(pair[noisy_side], 30 * grain)
        best = same_as_exhaustive(*map(np.float32, pair.values()), threshold=-1, limit=1)
        assert abs(best.x - 100) <= 1 and abs(best.y - 200) <= 1


def test_colour_peaks_along_a_ridge_are_compared_with_their_neighbours(rng):
    ridge = np.exp(-(((np.arange(400) - 200) / 9) ** 2))[:, None, None] * (150, 90, 40)
    image = rng.normal(ridge + 40, 2, (400, 500, 3)).astype(np.uint8)
    hit = same_as_exhaustive(image, image[180:220, 100:140], threshold=0.9, overlap=1)
    assert (hit.x, hit.y) == (100, 180)
