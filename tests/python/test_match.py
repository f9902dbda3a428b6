import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import reference
from reference import noise, places

import pixhound as ph


@pytest.fixture
def image(rng):
    return noise(rng, (40, 56))


@pytest.fixture
def patch(image):
    return image[9:21, 30:46].copy()


@pytest.mark.parametrize("dtype", reference.DTYPES)
@pytest.mark.parametrize("method", reference.METHODS)
def test_maps_follow_the_definition(method, dtype, rng):
    for channels, mask in (((), None), ((3,), rng.random((6, 9)) < 0.6)):
        image = noise(rng, (15, 22, *channels), dtype)
        reference.checked_map(image, image[4:10, 7:16], method, mask)


@pytest.mark.parametrize("overlap", [0, 0.3, 1])
def test_hits_follow_the_definition(image, patch, overlap):
    want = reference.hits(image, patch, 0.1, overlap)
    assert len(want) > 3
    assert places(ph.find(image, patch, threshold=0.1, overlap=overlap)) == want
    assert places(ph.find(image, patch, threshold=0.1, overlap=overlap, limit=3)) == want[:3]
    assert places(ph.find(image, patch, threshold=0.1, overlap=overlap, exhaustive=True)) == want


def test_a_hit_in_full(image, patch):
    corners = ((29.5, 8.5), (45.5, 8.5), (45.5, 20.5), (29.5, 20.5))
    want = ph.Hit(30, 9, 16, 12, 1.0, 0.0, (37.5, 14.5), 0.0, 1.0, corners)
    hit = ph.best(image, patch)
    assert hit == want == pickle.loads(pickle.dumps(hit))
    assert type(hit) is ph.Hit and hash(hit) == hash(want)
    assert repr(hit) == (
        "Hit(x=30, y=9, width=16, height=12, score=1, difference=0, center=(37.5, 14.5))"
    )
    assert "angle=12.50, scale=1.25" in repr(hit._replace(angle=12.5, scale=1.25))


def test_hits_go_into_pandas(image, patch):
    table = pd.DataFrame(ph.find(image, patch, threshold=0, limit=4))
    assert list(table.columns) == list(ph.Hit._fields)
    assert len(table) == 4 and table.x[0] == 30 and table.score.is_monotonic_decreasing


def test_best_is_none_only_below_a_threshold(image, rng):
    stranger = noise(rng, (12, 12))
    hit = ph.best(image, stranger)
    assert hit.score < 0.5 and ph.find(image, stranger) == []
    assert ph.best(image, stranger, threshold=hit.score) == hit
    assert ph.best(image, stranger, threshold=0.5) is None


def test_region_and_tolerance(image, patch):
    image[25:37, 2:18] = patch // 2
    assert places(ph.find(image, patch)) == [(30, 9), (2, 25)]
    assert places(ph.find(image, patch, tolerance=3)) == [(30, 9)]
    assert places(ph.find(image, patch, region=np.array([0, 20, 30, 99]))) == [(2, 25)]


def test_find_many_equals_one_at_a_time(image, patch):
    templates = [patch, ph.Template(image[:7, :9], method="ssd"), image[20:, 11:19]]
    together = ph.find_many(image, iter(templates), limit=3)
    assert together == [ph.find(image, template, limit=3) for template in templates]
    assert ph.find_many(image, np.stack([patch, patch])) == [ph.find(image, patch)] * 2
    assert ph.find_many(image, []) == []


def test_find_many_names_the_bad_template(image, patch):
    with pytest.raises(ValueError, match="in template 1"):
        ph.find_many(image, [patch, patch[:0]])
    for single in (patch, "icon.png", ph.Template(patch)):
        with pytest.raises(TypeError, match="list or a dict of templates"):
            ph.find_many(image, single)


def test_map_dtype_and_out(image, patch):
    narrow, wide = ph.score_map(image, patch), ph.score_map(image, patch, dtype=np.float64)
    assert (narrow.dtype, wide.dtype, narrow.shape) == (np.float32, np.float64, (29, 41))
    out = np.zeros((41, 58)).T[::-2]
    assert ph.score_map(image, patch, out=out) is out
    np.testing.assert_array_equal(out, wide)


def test_bad_out_is_refused_untouched(image, patch):
    frozen = np.zeros((29, 41), np.float32)
    frozen.flags.writeable = False
    for out, error, message in (
        (np.zeros((41, 29), np.float32), ValueError, r"\(41, 29\) but must have \(29, 41\)"),
        (np.zeros((29, 41), np.uint8), TypeError, "float32 or float64"),
        (frozen, ValueError, "read-only"),
    ):
        with pytest.raises(error, match=message):
            ph.score_map(image, patch, out=out)
        assert not out.any()
    with pytest.raises(TypeError, match="float64 but must be float32"):
        ph.score_map(image, patch, dtype="float32", out=np.zeros((29, 41)))


def test_template_owns_its_pixels_and_pickles(image, patch):
    mask = np.tri(12, 16, dtype=bool)
    want = ph.find(image, patch, method="ssd", mask=mask, limit=2)
    template = ph.Template(patch, method="ssd", mask=mask)
    patch[:], mask[:] = 0, False
    for each in (template, pickle.loads(pickle.dumps(template))):
        assert ph.find(image, each, limit=2) == want
        assert repr(each) == "<Template 16x12x1 uint8, ssd, masked>"
        assert (each.width, each.height, each.method, each.angle) == (16, 12, "ssd", None)


def test_template_refuses_other_settings(image, patch):
    mask = np.tri(12, 16)
    template = ph.Template(patch, method="ssd", mask=mask)
    assert ph.best(image, template, method="ssd", mask=mask > 0).score == 0
    for other in ({"method": "zncc"}, {"mask": 1 - mask}, {"angle": (0, 5)}, {"alpha": True}):
        with pytest.raises(ValueError, match=next(iter(other))):
            ph.best(image, template, **other)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"method": "sad"}, ValueError, "unknown method"),
        ({"method": 5}, TypeError, "method must be a string"),
        ({"method": "ssd"}, ValueError, "threshold or a limit"),
        ({"threshold": "high"}, TypeError, "threshold must be a number"),
        ({"threshold": np.nan}, ValueError, "NaN"),
        ({"limit": 0}, ValueError, "limit"),
        ({"limit": 1.5}, TypeError, "limit must be an integer"),
        ({"limit": 10**30}, ValueError, "limit is too large"),
        ({"overlap": 2}, ValueError, "overlap"),
        ({"tolerance": -1}, ValueError, "tolerance"),
        ({"region": (0, 0, 9)}, ValueError, "x, y, width, height"),
        ({"region": (0.5, 0, 30, 30)}, TypeError, "four integers"),
        ({"region": (500, 0, 30, 30)}, ValueError, "holds none"),
        ({"angle": "30"}, TypeError, r"\(low, high\)"),
        ({"alpha": "yes"}, TypeError, "alpha"),
        ({"mask": np.zeros((12, 16))}, ValueError, "mask"),
        ({"mask": np.ones((16, 12))}, ValueError, "12x16 but the template is 16x12"),
        ({"device": "gpu"}, ValueError, "cuda:N"),
        ({"device": 0}, TypeError, "cuda:N"),
        ({"device": "cuda:999"}, RuntimeError, None),
    ],
    ids=str,
)
def test_bad_options_name_their_cause(image, patch, options, error, message):
    with pytest.raises(error, match=message):
        ph.find(image, patch, **options)


def test_bad_arrays_name_their_cause(image, patch):
    for search in (ph.find, ph.best, ph.score_map):
        for first, second, error, message in (
            (patch, image, ValueError, "swapped"),
            (image, patch[:0], ValueError, "template is empty"),
            (image[0], patch, ValueError, r"image has shape \(56,\)"),
            (image, patch.astype("f4"), ValueError, "uint8 but the template is float32"),
            (np.dstack([image] * 3), patch, ValueError, "image has 3 but the template has 1"),
            (image.astype("f2"), patch, TypeError, "float16"),
            (image.astype("c8"), patch.astype("c8"), TypeError, "complex64"),
            (image.astype("M8[s]"), patch, TypeError, "datetime64"),
            (None, patch, TypeError, "image must be an array, not NoneType"),
            (image, patch.tolist(), TypeError, "template must be an array, not list"),
            (np.ma.masked_less(image, 9), patch, TypeError, "masked array"),
        ):
            with pytest.raises(error, match=message):
                search(first, second)


def test_signatures_show_plain_defaults():
    parameters = inspect.signature(ph.score_map).parameters
    assert (parameters["method"].default, parameters["dtype"].default) == ("zncc", "float32")


def test_info_and_using(image, patch):
    usual, want = ph.info(), ph.find(image, patch, threshold=0.1)
    assert usual.version == ph.__version__ and usual.isa in str(usual)
    assert (usual.gpu is None) != (usual.gpu_error is None)
    for engine in ("direct", "fft"):
        with ph.using(isa="portable", threads=3), ph.using(engine=engine):
            assert (ph.info().isa, ph.info().threads) == ("portable", 3)
            assert ph.find(image, patch, threshold=0.1, exhaustive=True) == want
    assert ph.info() == usual
    for bad in ({"threads": 0}, {"engine": "magic"}, {"isa": "mmx"}):
        with pytest.raises(ValueError, match=str(*bad.values())), ph.using(**bad):
            ph.best(image, patch)
