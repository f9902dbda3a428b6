"""The definitions, window by window in extended precision, and inputs to try them on."""

import numpy as np

import pixhound as ph

METHODS = ("zncc", "ncc", "ccoeff", "ccorr", "ssd", "ssd_normed")
DISTANCES = ("ssd", "ssd_normed")
DTYPES = ("uint8", "uint16", "int16", "float32", "float64")


def noise(rng, shape, dtype="uint8"):
    if np.dtype(dtype).kind == "f":
        return rng.normal(5, 2, shape).astype(dtype)
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def places(hits):
    return [(hit.x, hit.y) for hit in hits]


def scores(image, template, method="zncc", weights=None):
    image, template = (np.atleast_3d(a).astype(np.longdouble) for a in (image, template))
    weights = np.ones(template.shape) if weights is None else np.atleast_3d(weights)
    weights = np.broadcast_to(weights, template.shape).astype(np.longdouble)
    height, width = template.shape[:2]
    first = [np.unravel_index(np.argmax(m > 0), m.shape) for m in np.moveaxis(weights, 2, 0)]

    def weighted(pixels):
        pixels = np.where(weights > 0, pixels, 0)
        if method in ("zncc", "ccoeff"):
            pixels = pixels - [pixels[(*place, c)] for c, place in enumerate(first)]
            total = weights.sum((0, 1))
            pixels = pixels - (weights * pixels).sum((0, 1)) / np.where(total > 0, total, 1)
        return weights * pixels

    def score(window):
        if not np.isfinite(window[weights > 0]).all():
            return np.nan
        w = weighted(window)
        value = np.square(w - t).sum() if method in DISTANCES else (w * t).sum()
        if method in ("ccoeff", "ccorr", "ssd"):
            return value
        norm = np.sqrt(np.square(w).sum() * np.square(t).sum())
        if norm > 0:
            return value / norm
        is_identical = (window == template)[weights > 0].all()
        return (0 if is_identical else np.inf) if method in DISTANCES else is_identical

    t = weighted(template)
    result = np.empty((image.shape[0] - height + 1, image.shape[1] - width + 1))
    for y, x in np.ndindex(result.shape):
        result[y, x] = score(image[y : y + height, x : x + width])
    return result


def hits(image, template, threshold, overlap=0.3):
    """The places of a zncc search in which no two scores tie."""
    table = scores(image, template)
    height, width = template.shape[:2]
    peaks = sorted(
        (-table[y, x], x, y)
        for y, x in np.ndindex(table.shape)
        if table[y, x] >= max(threshold, table[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2].max())
    )
    kept = []
    for _, x, y in peaks:
        shared = [max(0, width - abs(x - a)) * max(0, height - abs(y - b)) for a, b in kept]
        if all(area / (2 * width * height - area) <= overlap for area in shared):
            kept.append((x, y))
    return kept


def assert_close(got, want, method, dtype):
    error = 1e-5 if np.dtype(dtype).kind == "f" else 1e-6
    size = np.nanmax(np.abs(want)) if method in ("ccoeff", "ccorr") else method != "ssd"
    np.testing.assert_allclose(got, want, rtol=error, atol=error * size)


def checked_map(image, template, method="zncc", mask=None):
    """Our map, once it is seen to match the definition."""
    got = ph.score_map(image, template, method=method, mask=mask, alpha=False, dtype="float64")
    assert_close(got, scores(image, template, method, mask), method, image.dtype)
    return got
