"""The array operations as Python offers them. tests/c holds them against every layout."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import pixhound as ph

SHAPES = pytest.mark.parametrize(
    "shape", [(23, 41), (9, 17, 3), (1, 1), (0, 4), (4, 0, 2)], ids=str
)
TYPES = pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "int64", "float32"])


def values(rng, shape, dtype):
    return rng.integers(0, 2 if dtype == "bool" else 100, shape).astype(dtype)


def wide(a):
    return a.astype(np.float64 if a.dtype.kind == "f" else np.int64)


def table(a):
    return np.pad(a.cumsum(0).cumsum(1), [(1, 0), (1, 0), (0, 0)][: a.ndim])


def features(a, height, width):
    windows = sliding_window_view(a.astype(float), (height, width), (0, 1))
    ys, xs = np.indices((height, width))
    moments = [(xs - xs.mean()) / width, (ys - ys.mean()) / height]
    moments = [(windows * weights).mean((-2, -1)) for weights in moments]
    return np.stack([windows.mean((-2, -1)), windows.var((-2, -1)), *moments], -1)


@SHAPES
@TYPES
def test_sums(shape, dtype, rng):
    a = values(rng, shape, dtype)
    ys, xs = np.indices(shape)[:2]
    tables = np.stack([table(wide(a) * weight) for weight in (1, wide(a), xs, ys)])
    assert_array_equal(ph.integral(a), tables[0], strict=True)
    assert_array_equal(ph.moment_tables(a), tables, strict=True)
    assert_array_equal(ph.row_scan(a), wide(a).cumsum(1), strict=True)


def test_compact_integral(rng):
    a = values(rng, (30, 50), "uint8")
    wanted = table(wide(a)).astype(np.uint32)
    assert_array_equal(ph.integral(a, np.uint32), wanted, strict=True)
    assert_array_equal(ph.integral(a, out=np.empty_like(wanted)), wanted)
    with pytest.raises(TypeError, match="int64 or uint32"):
        ph.integral(a, "int32")
    with pytest.raises(TypeError, match="float64"):
        ph.integral(a.astype("f4"), "uint32")
    out = np.full((301, 301), 7, np.uint32)
    with pytest.raises(ValueError, match="fit in uint32"):
        ph.integral(np.full((300, 300), 65535, np.uint16), out=out)
    assert (out == 7).all()


def test_tables_may_interleave(rng):
    a = values(rng, (6, 7), "uint8")
    out = np.moveaxis(np.empty((7, 8, 4), np.int64), 2, 0)
    assert_array_equal(ph.moment_tables(a, out=out), ph.moment_tables(a))


@pytest.mark.parametrize("shape", [(20, 31), (20, 31, 3), (31, 5)], ids=str)
def test_window_features(shape, rng):
    a = values(rng, shape, "uint8")
    assert_allclose(ph.window_features(a, (3, 5)), features(a, 3, 5), atol=1e-10, strict=True)
    with pytest.raises(ValueError, match="larger than the image"):
        ph.window_features(a, (40, 2))


@pytest.mark.parametrize("dtype", ["uint8", "float64"])
def test_moments_find_a_clean_copy(dtype, rng):
    image = (rng.random((60, 80, 3)) * 255).astype(dtype)
    patch = image[21:30, 33:47]
    gaps = features(image, 9, 14) - features(patch, 9, 14)
    scores = ph.score_map(image, patch, method="moments", dtype="float64")
    assert_allclose(scores, np.sqrt((gaps**2).sum((2, 3))), atol=1e-8)
    hits = ph.find(image, patch, method="moments", threshold=0)
    assert [(hit.x, hit.y, hit.score, hit.difference) for hit in hits] == [(33, 21, 0, 0)]
    templates = [ph.Template(patch, method=name) for name in ("zncc", "moments", "ssd")]
    assert ph.find_many(image, templates, limit=3) == [
        ph.find(image, t, limit=3) for t in templates
    ]
    with pytest.raises(ValueError, match="whole template"):
        ph.best(image, patch, method="moments", mask=np.eye(9, 14))


@pytest.mark.parametrize("op", ["max", "min", "sum", "mean"])
@TYPES
def test_block_reduce(op, dtype, rng):
    a = values(rng, (10, 13, 2), dtype)
    source = {"sum": wide(a), "mean": a.astype(float)}.get(op, a)
    wanted = [
        [getattr(source[y : y + 4, x : x + 3], op)((0, 1)) for x in range(0, 13, 3)]
        for y in range(0, 10, 4)
    ]
    assert_array_equal(ph.block_reduce(a, (4, 3), op), np.array(wanted), strict=True)


@SHAPES
@pytest.mark.parametrize("axis", [0, 1, (0, 1), [1, 0]], ids=str)
def test_flip(shape, axis, rng):
    a = values(rng, shape, "int16")
    wanted = np.flip(a, axis).copy()
    assert_array_equal(ph.flip(a, axis, out=np.empty_like(a)), wanted)
    assert ph.flip(a, axis) is a
    assert_array_equal(a, wanted)


@pytest.mark.parametrize(
    "dtype", ["float16", ">i4", "complex128", "longdouble", "S3", "U5", "i2,f8", "datetime64[s]"]
)
def test_flip_takes_any_element_type(dtype, rng):
    size = np.dtype(dtype).itemsize
    raw = rng.integers(0, 256, (5, 7, size), np.uint8)
    wanted = raw[::-1, ::-1].copy()
    a = raw.view(dtype)[..., 0]
    assert ph.flip(a, (0, 1), out=np.empty_like(a)).tobytes() == wanted.tobytes()
    ph.flip(a, (0, 1))
    assert_array_equal(raw, wanted)
    ph.flip(a[0], -1)
    assert_array_equal(raw[0], wanted[0, ::-1])


def test_one_axis_is_a_row():
    assert_array_equal(ph.flip(np.arange(5)), [4, 3, 2, 1, 0])
    assert_array_equal(ph.flip(np.arange(3), -1), [2, 1, 0])
    assert_array_equal(ph.row_scan(np.arange(4)), [0, 1, 3, 6])
    assert_allclose(ph.phasor_scan(np.full(3, np.pi / 2), 2), [2, 2j, -2], atol=1e-15)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-6), ("float64", 1e-11)])
def test_phasor_scan(dtype, tolerance, rng):
    phase = rng.uniform(-3, 3, (3, 5000)).astype(dtype)
    wanted = 1j * np.exp(1j * (phase.cumsum(1, float) - phase[:, :1]))
    assert ph.phasor_scan(phase).dtype == np.result_type(dtype, 1j)
    assert_allclose(ph.phasor_scan(phase), wanted, atol=tolerance, rtol=0)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float32", "complex64"])
@pytest.mark.parametrize("shape", [(), (5,), (3, 4), (2, 3, 4, 5), (0, 3)], ids=str)
def test_add(dtype, shape, rng):
    a, b = (np.asarray(values(rng, shape, dtype)) for _ in range(2))
    assert_array_equal(ph.add(a, b), np.add(a, b), strict=True)


def test_matmul(rng):
    a, b = rng.normal(size=(2, 40, 70))
    assert_allclose(ph.matmul(a, b.T), a @ b.T, atol=1e-12)
    assert_allclose(ph.matmul(a[::2, ::3].T, b[::-2]), a[::2, ::3].T @ b[::-2], atol=1e-12)
    assert_array_equal(ph.matmul(a[:, :0], b[:0]), np.zeros((40, 70)))


@pytest.mark.linux
@pytest.mark.parametrize("hidden", [[], ["numpy._core._multiarray_umath"]])
def test_matmul_takes_numpys_blas_or_else_the_systems(hidden):
    script = f"""
import sys, numpy, pixhound
factors = [numpy.arange(6, dtype=dtype).reshape(2, 3) for dtype in "fd"]
sys.modules.update(dict.fromkeys({hidden}))
assert all(pixhound.matmul(a, a.T).tolist() == [[5, 14], [14, 50]] for a in factors)
print(open("/proc/self/maps").read())
"""
    maps = subprocess.check_output([sys.executable, "-c", script], env=os.environ, text=True)
    assert "scipy_openblas32/" not in maps
    assert not hidden or "/libopenblas" in maps


def test_files_are_read(tmp_path, rng):
    pixels = values(rng, (8, 9, 3), "uint8")
    Image.fromarray(pixels).save(tmp_path / "a.png")
    assert_array_equal(ph.add(tmp_path / "a.png", Image.fromarray(pixels)), pixels * 2)


A = np.ones((4, 6), np.float32)
FROZEN = np.broadcast_to(A, A.shape)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: ph.add(A, A.T), ValueError, r"\(4, 6\) and b has \(6, 4\)"),
        (lambda: ph.add(A, A.astype(float)), ValueError, "float32 but b is float64"),
        (lambda: ph.add(A, A, out=A), ValueError, "overlaps"),
        (lambda: ph.add(A, A, out=np.empty((4, 6))), TypeError, "must be float32"),
        (lambda: ph.add(A, A, out=FROZEN), ValueError, "read-only"),
        (lambda: ph.matmul(A, A), ValueError, r"\(m, k\) and \(k, n\)"),
        (lambda: ph.matmul(A.astype(int), A.T.astype(int)), TypeError, "float32 or float64"),
        (lambda: ph.flip(FROZEN), ValueError, "read-only"),
        (lambda: ph.flip(A, 2), ValueError, "axis must be"),
        (lambda: ph.flip(A, (0, 0)), ValueError, "twice"),
        (lambda: ph.flip(A, out=A[::-1]), ValueError, "overlaps"),
        (lambda: ph.flip(np.empty(3, object)), TypeError, "object"),
        (lambda: ph.flip(A, out=A.astype("i4")), TypeError, "must be float32"),
        (lambda: ph.flip([1, 2]), TypeError, "in place"),
        (lambda: ph.integral(A[0]), ValueError, r"\(H, W\)"),
        (lambda: ph.integral(A, out=np.empty((4, 6))), ValueError, r"must have \(5, 7\)"),
        (lambda: ph.row_scan(A.astype(complex)), TypeError, "must be real"),
        (lambda: ph.row_scan(np.full(3, 2**62)), ValueError, "fit in int64"),
        (lambda: ph.phasor_scan(A.astype(int)), TypeError, "float32 or float64"),
        (lambda: ph.block_reduce(A, (0, 2)), ValueError, "at least"),
        (lambda: ph.block_reduce(A, (2, 2), "median"), ValueError, "median"),
    ],
)
def test_refusals(call, error, words):
    with pytest.raises(error, match=words):
        call()
    assert (A == 1).all()


def test_large_results_are_recycled_only_once_dead():
    a = np.ones((2048, 2048), np.float32)
    corner = ph.add(a, a)[:2, :2]
    second = ph.add(a, -a)
    assert (corner == 2).all()
    address = second.ctypes.data
    del second
    assert ph.add(a, a).ctypes.data == address


@pytest.mark.parametrize("operation", [ph.integral, ph.flip, ph.row_scan, lambda a: ph.add(a, a)])
def test_masked_arrays_are_refused(operation):
    with pytest.raises(TypeError, match="masked array"):
        operation(np.ma.masked_less(np.arange(12.0).reshape(3, 4), 5))


@pytest.mark.parametrize(
    ("m", "k", "n"), [(901, 1501, 1001), (20_001, 251, 261), (261, 251, 20_001)]
)
def test_a_product_that_is_cut_into_pieces(m, k, n, rng):
    a, b = rng.integers(-9, 9, (k, m)).astype(float).T, rng.integers(-9, 9, (k, n)).astype(float)
    with ph.using(threads=1):
        assert np.array_equal(ph.matmul(a, b, out=np.full((m, n), np.nan)), a @ b)
