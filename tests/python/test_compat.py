import cv2
import numpy as np
import pytest
import reference
import skimage.feature
from reference import noise

from pixhound import compat

NAMES = {
    "TM_SQDIFF": "ssd",
    "TM_SQDIFF_NORMED": "ssd_normed",
    "TM_CCORR": "ccorr",
    "TM_CCORR_NORMED": "ncc",
    "TM_CCOEFF": "ccoeff",
    "TM_CCOEFF_NORMED": "zncc",
}


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_agrees_with_opencv(name, channels, rng):
    assert getattr(compat, name) == getattr(cv2, name)
    image = noise(rng, (30, 41, channels)) // 2 + 100
    templ = image[6:17, 20:33]
    weights = rng.random(templ.shape, np.float32)
    levels = (weights * 4).astype(np.uint8)
    for mask in (None, levels[..., 0].copy(), levels, weights[..., 0].copy(), weights):
        want = cv2.matchTemplate(image, templ, getattr(cv2, name), mask=mask)
        got = compat.matchTemplate(image, templ, getattr(compat, name), mask=mask)
        np.testing.assert_allclose(got, want, atol=2e-4 * np.abs(want).max(), strict=True)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("offset", [0, 1e5])
def test_weights_on_flat_black_and_missing_pixels(name, offset, rng):
    image = np.full((24, 48, 2), 200, np.float32)
    image[:, 30:], image[:12, :14] = 0, noise(rng, (12, 14, 2))
    image += offset
    image[20, 20, 0], image[4, 40, 1] = np.nan, 1
    weights = rng.random((6, 7, 2)) * (rng.random((6, 7, 1)) < 0.8)
    for templ in (image[3:9, 4:11], image[14:20, 2:9]):
        got = compat.matchTemplate(image, templ, getattr(compat, name), mask=weights)
        want = reference.scores(image, templ, NAMES[name], weights)
        reference.assert_close(got, want, NAMES[name], "float32")


@pytest.mark.parametrize("name", ["TM_CCOEFF_NORMED", "TM_CCORR_NORMED", "TM_SQDIFF_NORMED"])
@pytest.mark.parametrize(("gain", "weight"), [(1e200, 1), (1e-200, 1), (1, 1e-170), (1e90, 1e90)])
def test_weights_at_extreme_magnitudes(name, gain, weight, rng):
    image, weights = rng.random((30, 40)), rng.random((6, 7))
    want = reference.scores(image, image[3:9, 4:11], NAMES[name], weights)
    image *= gain
    got = compat.matchTemplate(
        image, image[3:9, 4:11], getattr(compat, name), mask=weights * weight
    )
    np.testing.assert_allclose(got, want, atol=1e-6)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("stray", [np.nan, -9999, 1e30])
def test_weights_among_stray_pixels_and_flat_areas(name, stray, rng):
    image = rng.random((120, 150))
    image[60:, :70], image[60:, 70:120] = 0, 0.5
    weights = rng.random((12, 12)) * (np.hypot(*np.ogrid[-1:1:12j, -1:1:12j]) < 1)
    templ = image[20:32, 30:42].copy()
    image[5::37, 5::41] = stray
    got = compat.matchTemplate(image, templ, getattr(compat, name), mask=weights)
    with np.errstate(over="ignore"):
        want = reference.scores(image, templ, NAMES[name], weights).astype(np.float32)
    np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5)


def test_weights_far_from_zero(rng):
    image, weights = rng.integers(0, 64, (40, 40)) / 8, rng.random((8, 8))
    want = reference.scores(image, image[5:13, 7:15], "zncc", weights)
    image += 1e15
    got = compat.matchTemplate(image, image[5:13, 7:15], compat.TM_CCOEFF_NORMED, mask=weights)
    np.testing.assert_allclose(got, want, atol=1e-6)


def test_weights_over_several_tiles_and_an_unused_channel(rng):
    image = noise(rng, (600, 8, 3))
    weights = rng.random((5, 6, 3)) * [1, 0, 2]
    got = compat.matchTemplate(image, image[300:305, 1:7], compat.TM_CCOEFF_NORMED, mask=weights)
    want = reference.scores(image, image[300:305, 1:7], "zncc", weights)
    np.testing.assert_allclose(got, want, atol=1e-6)
    assert got[300, 1] == 1


def test_normed_differences_are_cut_as_opencv_cuts_them(rng):
    image = noise(rng, (40, 60))
    image[:, :15], image[:, 15:30] = 0, image[:, 15:30] // 16
    templ = image[10:20, 40:50]
    for mask in (None, np.ones_like(templ)):
        got = compat.matchTemplate(image, templ, compat.TM_SQDIFF_NORMED, mask=mask)
        want = cv2.matchTemplate(image, templ, cv2.TM_SQDIFF_NORMED, mask=mask)
        assert (got.max() == 1) == (mask is None)
        np.testing.assert_allclose(got[:, 10:], want[:, 10:], rtol=1e-3, atol=1e-4)


def test_result_is_reused_only_if_it_fits(rng):
    image = noise(rng, (20, 20))
    fitting, other = np.zeros((16, 16), np.float32), np.zeros((3, 3), np.float32)
    assert compat.matchTemplate(image, image[:5, :5], compat.TM_CCOEFF_NORMED, fitting) is fitting
    assert compat.matchTemplate(image, image[:5, :5], 5, other)[0, 0] == fitting[0, 0] == 1


def test_refusals(rng):
    image = noise(rng, (20, 20))
    with pytest.raises(ValueError, match="TM_"):
        compat.matchTemplate(image, image, 6)
    with pytest.raises(ValueError, match="result is read-only"):
        compat.matchTemplate(image, image, 0, np.broadcast_to(np.float32(0), (1, 1)))
    for mask in (np.full((5, 5), -1.0), np.zeros((5, 5)), np.ones((5, 5, 3)), np.ones((4, 5))):
        with pytest.raises(ValueError, match="mask"):
            compat.matchTemplate(image, image[:5, :5], 0, mask=mask)
    with pytest.raises(ValueError, match="2-D"):
        compat.match_template(np.ones((5, 5, 5)), np.ones((2, 2)))
    with pytest.raises(ValueError, match="larger"):
        compat.match_template(image[:5], image, pad_input=True)


@pytest.mark.parametrize("shape", [(7, 10), (8, 5)], ids=str)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"pad_input": True},
        {"pad_input": True, "constant_values": -0.5},
        *({"pad_input": True, "mode": mode} for mode in ("edge", "reflect", "mean", "linear_ramp")),
    ],
    ids=str,
)
def test_agrees_with_scikit_image(shape, options, rng):
    for dtypes in (("u1", "u1"), ("f4", "f4"), ("f8", "u1"), ("i8", "i8")):
        image, template = map(np.ndarray.astype, (noise(rng, (25, 31)), noise(rng, shape)), dtypes)
        want = skimage.feature.match_template(image, template, **options)
        got = compat.match_template(image, template, **options)
        np.testing.assert_allclose(got, want, atol=1e-4, strict=True)
