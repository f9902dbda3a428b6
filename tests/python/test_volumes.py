"""pixhound.volume, and the stand-in for scikit-image on 3-D arrays."""

import os
import subprocess
import sys

import numpy as np
import pytest
import skimage.feature
from numpy.testing import assert_allclose, assert_array_equal

import pixhound as ph

ON = {"device": os.environ.get("PIXHOUND_TEST_DEVICE", "cpu")}


def cloud(rng, shape, shift=(0, 0, 0)):
    """Smooth noise about 128, moved by (z, y, x) voxels."""
    axes = np.meshgrid(*map(np.fft.fftfreq, shape), indexing="ij", sparse=True)
    exponent = sum(-60 * f**2 - 2j * np.pi * f * by for f, by in zip(axes, shift, strict=True))
    values = np.fft.ifftn(np.fft.fftn(rng.normal(size=shape)) * np.exp(exponent)).real
    return 128 + 25 * values / values.std()


def corners(hits):
    return [(hit.z, hit.y, hit.x) for hit in hits]


def stages(call):
    with ph.explain() as report:
        result = call()
    return result, {stage.name: stage for stage in report.stages}


def test_hits(rng):
    volume = rng.integers(0, 256, (20, 24, 28), np.uint8)
    template = volume[3:8, 4:10, 5:12].copy()
    volume[12:17, 15:21, 1:8] = template // 2
    first, second = ph.volume.find(volume, template, **ON)
    assert first == (5, 4, 3, 7, 6, 5, 1, 0, (8, 6.5, 5))
    assert (second.z, second.y, second.x) == (12, 15, 1)
    assert ph.volume.best(volume, template, method="ssd", **ON) == first._replace(score=0)
    assert ph.volume.best(volume, template[::-1], threshold=0.9, **ON) is None
    assert ph.volume.best(volume * np.nan, template * 1.0, **ON) is None


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32"])
@pytest.mark.parametrize("method", ["zncc", "ssd"])
@pytest.mark.parametrize("is_masked", [False, True])
def test_cells_lose_no_hit_at_its_own_score(dtype, method, is_masked, rng):
    volume = cloud(rng, (60, 70, 64))
    template = volume[:21, :24, :27].copy()
    for number, (z, y, x) in enumerate([(39, 46, 37), (1, 30, 34), (30, 7, 2), (31, 41, 5)]):
        noisy = template + rng.normal(0, 1 + number, template.shape)
        volume[z : z + 21, y : y + 24, x : x + 27] = noisy
    volume, template = volume.clip(0, 255).astype(dtype), template.clip(0, 255).astype(dtype)
    mask = np.indices(template.shape).sum(0) > 15 if is_masked else None
    options = {"method": method, "mask": mask}
    every = ph.volume.find(volume, template, limit=5, exhaustive=True, **options)
    assert len(every) == 5
    for count, hit in enumerate(every, 1):
        options["threshold"] = hit.score
        hits, ran = stages(lambda: ph.volume.find(volume, template, **options))
        assert hits == every[:count]
        assert "dense" not in ran


@pytest.mark.parametrize("is_masked", [False, True])
def test_a_map_of_many_blocks(is_masked, rng):
    """Its samples are held to NumPy's sums, beside a NaN, a huge value and a plain corner."""
    volume = rng.random((330, 330, 40), np.float32)
    volume[:150, :150], volume[200, 200, 20], volume[260, 60, 20] = 0.3, np.nan, 1e30
    template = volume[300:324, 9:21, 9:19].astype(float)
    mask = rng.random(template.shape) < (0.8 if is_masked else 1)
    scores = ph.volume.score_map(volume, template.astype("f4"), mask=mask, **ON)
    assert scores[300, 9, 9] == 1
    places = [(190, 195, 15), (250, 55, 15), (9, 9, 9), *rng.integers(0, scores.shape, (300, 3))]
    for z, y, x in places:
        window = volume[z : z + 24, y : y + 12, x : x + 10][mask].astype(float)
        want = np.corrcoef(window, template[mask])[0, 1] if np.ptp(window) != 0 else 0
        assert_allclose(scores[z, y, x], want, atol=1e-5)


def test_a_search_crosses_blocks(rng):
    """Over 2^24 positions are cut at the 141st slice, where the copy's neighbours are strong."""
    volume = np.zeros((297, 280, 280), np.uint8)
    volume[120:180, :60, :60] = cloud(rng, (60, 60, 60)).clip(0, 255)
    for z in (140, 141):
        template = volume[z : z + 16, 20:36, 20:36] ^ 1
        assert corners(ph.volume.find(volume, template, overlap=1)) == [(z, 20, 20)]
        best, ran = stages(lambda template=template: ph.volume.best(volume, template))
        assert corners([best]) == [(z, 20, 20)]
        assert (ran["cell-bound"].runs, "dense" in ran) == (2, False)


def test_a_plain_background_needs_no_dense_search(rng):
    volume = np.full((60, 60, 60), -1000.25, np.float32)
    volume[30:, 30:, 30:] = cloud(rng, (30, 30, 30))
    template = volume[35:55, 36:56, 37:57]
    hits, ran = stages(lambda: ph.volume.find(volume, template, threshold=0.97))
    assert (corners(hits), "dense" in ran) == ([(35, 36, 37)], False)
    assert not ph.volume.score_map(volume, template, **ON)[:11].any()


def test_subpixel_centres(rng):
    template = cloud(np.random.default_rng(1), (40, 40, 40))[10:28, 8:28, 11:27]
    ball = np.linalg.norm(np.indices(template.shape) - 8.5, axis=0) < 9
    for mask in (None, ball, None, ball):
        shift = rng.uniform(-0.5, 0.5, 3)
        volume = cloud(np.random.default_rng(1), (40, 40, 40), shift) * 0.7 + 9
        hit = ph.volume.best(volume, template, mask=mask, subpixel=True, **ON)
        assert_allclose(hit.center[::-1], shift + np.array([18.5, 17.5, 18.5]), atol=0.02)
    assert ph.volume.best(volume, volume[:9, :9, :9], subpixel=True, **ON).center == (4, 4, 4)


def test_outputs_and_other_types(rng, tmp_path):
    volume = rng.integers(0, 2, (9, 17, 18), np.uint8)
    want = ph.volume.score_map(volume, volume[:3, :4, :5], method="ssd")
    assert want.dtype == np.float32
    for dtype in ("bool", "int32", "int64"):
        other = volume.astype(dtype)
        got = ph.volume.score_map(other, other[:3, :4, :5], method="ssd", **ON)
        assert_allclose(got, want, rtol=1e-5)
    out = np.lib.format.open_memmap(tmp_path / "map.npy", "w+", float, want.shape, True)
    assert ph.volume.score_map(volume, volume[:3, :4, :5], method="ssd", out=out, **ON) is out
    assert_array_equal(out, want)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_memory_does_not_grow_with_the_volume():
    code = """
import numpy as np, pixhound as ph
line = np.random.default_rng(0).random(1 << 19).astype("f4")
volume = np.lib.stride_tricks.as_strided(line, (1024,) * 3, (4 * 301, 4 * 199, 4))
template = np.random.default_rng(1).random((32,) * 3, "f4")
assert ph.volume.find(volume[:, :300, :70], template, exhaustive=True) == []
assert ph.volume.find(volume[:600], template, threshold=1) == []
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    assert int(subprocess.check_output([sys.executable, "-c", code])) < 300_000


def test_errors_name_the_shapes():
    volume = np.zeros((4, 5, 6), np.uint8)
    for call in (ph.volume.score_map, ph.volume.find, ph.volume.best):
        for arrays, options, words in [
            ((volume[:3], volume[:, :2]), {}, r"\(4, 2, 6\), is larger .* \(3, 5, 6\)$"),
            ((volume[0], volume), {}, r"volume has shape \(5, 6\) .* \(4, 5, 6\)"),
            ((volume, volume[None]), {}, r"template has shape \(1, 4, 5, 6\)"),
            ((volume, volume[:0]), {}, r"empty.* \(0, 5, 6\)"),
            ((volume, volume), {"mask": volume[1:]}, r"mask has shape \(3, 5, 6\)"),
            ((volume, volume), {"mask": volume}, "mask is empty"),
            ((volume, volume * 1.0), {}, "uint8 but the template is float64"),
            ((volume, volume), {"method": "ncc"}, "zncc or ssd"),
        ]:
            with pytest.raises(ValueError, match=words):
                call(*arrays, **options)
        with pytest.raises(TypeError, match="must be an array"):
            call("scan.tif", volume)
    with pytest.raises(ValueError, match="threshold or a limit"):
        ph.volume.find(volume, volume, method="ssd")


@pytest.mark.parametrize(
    ("shape", "side"),
    [((18, 21, 25), (4, 7, 6)), ((40, 33, 3), (8, 9, 3)), ((9, 2, 40), (3, 1, 8))],
)
@pytest.mark.parametrize("options", [{}, {"pad_input": True}, {"pad_input": True, "mode": "wrap"}])
def test_agrees_with_scikit_image(shape, side, options, rng):
    for dtypes in (("u1", "u1"), ("f4", "f4"), ("f8", "u1"), ("i8", "i8")):
        volume = rng.integers(0, 256, shape).astype(dtypes[0])
        template = rng.integers(0, 256, side).astype(dtypes[1])
        want = skimage.feature.match_template(volume, template, **options)
        got = ph.compat.match_template(volume, template, **options)
        assert_allclose(got, want, atol=2e-4, strict=True)
