"""Prints a digest of each of some upright results, which must be the same on every system.

With --time, it prints the processor time that each takes on one thread instead.
"""

import hashlib
import sys
import time

import numpy as np

import pixhound as ph


def scene(height, width, channels):
    """Made from integers alone, so that it has the same bits everywhere."""
    noise = np.random.default_rng(1).integers(0, 256, (height + 4, width + 4, channels))
    sums = noise.cumsum(0).cumsum(1)
    return ((sums[4:, 4:] - sums[:-4, 4:] - sums[4:, :-4] + sums[:-4, :-4]) // 16).astype(np.uint8)


def scores(hits):
    return np.array([(hit.x, hit.y, hit.score, hit.difference) for hit in hits])


def exact_jobs(height, width):
    for channels in (1, 3):
        for dtype in ("uint8", "uint16", "float32"):
            image = scene(height, width, channels).astype(dtype)
            for method in ("zncc", "ssd"):
                part = ph.Template(image[40:104, 90:154] // 2 + 9, method=method)
                name = f"{dtype}x{channels} {method}"
                yield f"{name} find", lambda i=image, t=part: scores(ph.find(i, t, limit=5))
                if dtype != "float32":
                    yield f"{name} map", lambda i=image, t=part: ph.score_map(i, t)


def timed_jobs():
    yield from exact_jobs(1080, 1920)
    image = scene(1080, 1920, 1)
    part = image[40:104, 90:154]
    turning, shape = (ph.Template(part, angle=(-180, 180), method=m) for m in ("zncc", "shape"))
    yield "best", lambda: ph.best(image, part)
    yield "turned", lambda: ph.find(image, turning)
    yield "shape", lambda: ph.find(image, shape)
    yield "track", lambda: ph.track(image[:-3], image[3:])


def mean_time(job):
    """Over many calls, since the clock of Windows ticks in hundredths of a second."""
    job()
    start, calls = time.process_time(), 0
    while (spent := time.process_time() - start) < 0.25:
        job()
        calls += 1
    return spent / calls


if "--time" in sys.argv:
    with ph.using(threads=1):
        for name, job in timed_jobs():
            print(f"{name:24} {1000 * min(mean_time(job) for _ in range(3)):8.2f} ms")
else:
    for name, job in exact_jobs(240, 320):
        print(name, hashlib.sha256(job().tobytes()).hexdigest())
