"""method="shape" as users meet it. tests/c/test_shape.c covers the search itself."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import pixhound as ph

SAMPLES = Path(__file__).parents[2] / "samples"
ANY_WAY = {"method": "shape", "angle": (-180, 180), "mirror": True}


@pytest.fixture(scope="module")
def part():
    return ph.load(SAMPLES / "part.png")


@pytest.fixture(scope="module")
def pile():
    return ph.load(SAMPLES / "pile.png")


@pytest.fixture(scope="module")
def keys(pile, part):
    return ph.find(pile, part, **ANY_WAY)


def assert_same_places(hits, keys, pixels):
    assert len(hits) == len(keys)
    found, wanted = (sorted((*h.center, h.mirrored) for h in each) for each in (hits, keys))
    np.testing.assert_allclose(found, wanted, atol=pixels)


def grain(rng, shape):
    """Noise of unit deviation whose specks are about three pixels wide."""
    noise = rng.normal(size=shape)
    for axis in (0, 1, 0, 1):
        noise = noise + np.roll(noise, 1, axis)
    return noise / noise.std()


def test_a_pile_is_counted(keys):
    assert sorted(round(key.angle) for key in keys) == [-165, -65, -12, 20, 58, 110, 172]
    assert sorted(round(key.angle) for key in keys if key.mirrored) == [-165, -65]


def test_edges_lie_on_the_outline(part):
    edges = ph.Template(part, method="shape").edges
    x, y = np.rint(edges).astype(int).T
    assert edges.shape[0] > 200 and (np.hypot(*np.gradient(part * 1.0))[y, x] > 15).all()
    assert ph.Template(part).edges.shape == (0, 2)


def test_a_dark_template_with_grain_and_a_glint(rng, pile, part, keys):
    dark = 20 + part / 10 + 1.5 * grain(rng, part.shape)
    dark[10:13, 20:23] = 255
    assert_same_places(ph.find(pile, dark.astype(np.uint8), **ANY_WAY), keys, 0.7)


def test_glints_that_differ_from_part_to_part(rng):
    def solder_pad():
        pad = np.full((180, 180), 40.0)
        pad[20:160, 20:120] = pad[100:160, 120:160] = 170
        pad[30:150, 50:90] += rng.normal(0, 45, (120, 40))
        return np.clip(pad, 0, 255).astype(np.uint8)

    hits = ph.find(np.hstack([solder_pad() for _ in range(4)]), solder_pad(), method="shape")
    centres = [(89.5 + 180 * i, 89.5) for i in range(4)]
    np.testing.assert_allclose(sorted(hit.center for hit in hits), centres, atol=0.1)


@pytest.mark.parametrize("gain, offset", [(1e-30, 0), (1e30, 0), (1, 1e12)])
def test_floats_of_any_magnitude(pile, part, keys, gain, offset):
    image, template = (pixels * float(gain) + offset for pixels in (pile, part))
    assert_same_places(ph.find(image, template, **ANY_WAY), keys, 0.05)


def test_an_outline_is_a_shape(part):
    belt, is_key = ph.load(SAMPLES / "parts.png"), part > 100
    white = np.full_like(part, 255)
    for image, template, options in [
        (255 - belt, np.dstack([white, white * is_key]), {"alpha": True}),
        (belt, white, {"mask": is_key}),
        (belt / 255, np.where(is_key, 0.8, np.nan), {}),
    ]:
        assert len(ph.find(image, template, method="shape", angle=(-180, 180), **options)) == 9


def test_polarity(pile, part, keys):
    assert ph.find(255 - pile, part, threshold=0.7, **ANY_WAY) == []
    assert ph.find(255 - pile, part, polarity="either", threshold=0.7, **ANY_WAY) == keys


def test_contrast_leaves_out_fainter_edges(pile, part, keys):
    hits = ph.find(pile, part, contrast=80, threshold=0.7, **ANY_WAY)
    in_light = [key for key in keys if key.center[0] > 100]
    assert len(in_light) == 5
    assert_same_places(hits, in_light, 0.1)


def test_chunks_and_pickles_give_the_same_hits(pile, part):
    array = pytest.importorskip("dask.array")
    import pixhound.dask

    key, wide = pickle.loads(pickle.dumps(ph.Template(part, **ANY_WAY))), np.tile(pile, (1, 3))
    assert pixhound.dask.find(array.from_array(wide, 250), key) == ph.find(wide, key)


def test_a_long_image_loses_none_at_its_seams(pile, part, keys):
    hits = ph.find(np.tile(pile, (1, 15)), part, **ANY_WAY)
    assert sorted(round(hit.angle) for hit in hits) == sorted([round(k.angle) for k in keys] * 15)


def test_drawings_show_what_is_missing(part):
    image = np.pad(part, 20, "edge")
    image[:, 95:] = 60
    key = ph.Template(part, method="shape")
    hit = ph.best(image, key)
    red, green, _ = np.asarray(ph.draw(image, hit, key, labels=False))[24:60, 24:112].T.astype(int)
    assert (green > red + 100)[:68].sum() > 150 and not (red > green + 100)[:68].any()
    assert (red > green + 100)[74:].sum() > 20 and not (green > red + 100)[74:].any()
    assert ph.draw(image, {"key": [hit]}, {"key": key}) == ph.draw(image, hit, key)
    with pytest.raises(TypeError, match="Template"):
        ph.draw(image, hit, part)
    with pytest.raises(ValueError, match="2 templates for 1"):
        ph.draw(image, [hit], [key, key])
