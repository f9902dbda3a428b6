"""The array operations agree with NumPy on the layouts that have paths of their own."""

import numpy as np
import pytest

import pixhound as ph

# Each gives a view of (h, w) or (h, w, channels) from a maker of arrays.
LAYOUTS = {
    "plain": lambda make, h, w: make(h, w),
    "cropped": lambda make, h, w: make(h, w + 5)[:, 2:-3],
    "transposed": lambda make, h, w: make(w, h).T,
    "mirrored": lambda make, h, w: make(h, w)[:, ::-1],
    "every second": lambda make, h, w: make(h, 2 * w)[:, 1::2],
    "one of three": lambda make, h, w: make(h, w, 3)[..., 2],
    "one of four": lambda make, h, w: make(h, w, 4)[..., 3],
    "pairs": lambda make, h, w: make(h, w, 2),
    "rgb": lambda make, h, w: make(h, w, 3),
    "rgba": lambda make, h, w: make(h, w, 4),
    "bgr": lambda make, h, w: make(h, w, 3)[..., ::-1],
    "rgb of rgba": lambda make, h, w: make(h, w, 4)[..., :3],
    "planar": lambda make, h, w: make(3, h, w).transpose(1, 2, 0),
    "fortran": lambda make, h, w: make(3, w, h).T,
}
SHAPES = [(67, w) for w in (*range(1, 10), 15, 16, 17, 24, 31, 32, 33, 47, 97, 131)]
SHAPES += [(3, 4500), (9001, 7), (6001, 25), (401, 350)]


@pytest.fixture(params=LAYOUTS)
def views(request):
    """Pairs of small whole numbers, whose sums are exact in every type."""
    rng = np.random.default_rng(5)

    def pairs():
        for dtype in ("uint8", "int16", "float32", "float64"):

            def make(*shape, dtype=dtype):
                return rng.integers(0, 256, shape, np.uint8).astype(dtype)

            for shape in SHAPES if dtype == "uint8" else SHAPES[rng.integers(2) :: 2]:
                yield LAYOUTS[request.param](make, *shape), LAYOUTS[request.param](make, *shape)

    return pairs()


def test_add(views):
    for a, b in views:
        assert np.array_equal(ph.add(a, b), a + b)
        assert np.array_equal(ph.add(a.copy(), b), a + b)
        assert np.array_equal(ph.add(a, b, out=np.empty(a.shape, a.dtype)), a + b)


def test_a_sum_is_transposed_if_both_addends_are():
    a = np.ones((5, 7)).T
    assert ph.add(a, a).strides == a.strides
    assert ph.add(a, a.copy()).flags.c_contiguous


def test_flip(views):
    for a, _ in views:
        for axis in (0, 1, (0, 1)):
            wanted = np.flip(a, axis).copy()
            assert np.array_equal(ph.flip(a, axis), wanted)


def test_integral(views):
    for a, _ in views:
        wanted = np.zeros((a.shape[0] + 1, a.shape[1] + 1, *a.shape[2:]))
        wanted[1:, 1:] = a.cumsum(0, float).cumsum(1)
        assert np.array_equal(ph.integral(a), wanted)
        if a.dtype.kind != "f":
            for order in "CF":
                out = np.full(wanted.shape, 7, np.uint32, order)
                assert np.array_equal(ph.integral(a, out=out), wanted)


def reduce_blocks(function, a, block):
    rows = function.reduceat(a, np.arange(0, a.shape[0], block[0]), 0)
    return function.reduceat(rows, np.arange(0, a.shape[1], block[1]), 1)


def test_block_reduce(views):
    blocks = [(2, 2), (3, 4), (8, 8), (1, 6), (20, 3)]
    for i, (a, _) in enumerate(views):
        block = blocks[i % len(blocks)]
        means = reduce_blocks(np.add, a.astype(float), block)
        means /= reduce_blocks(np.add, np.ones(a.shape), block)
        assert np.array_equal(ph.block_reduce(a, block, "mean"), means)
        assert np.array_equal(ph.block_reduce(a, block, "min"), reduce_blocks(np.minimum, a, block))
