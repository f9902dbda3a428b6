"""Leaks, threads, signals, forks and very large arrays."""

import array
import contextlib
import ctypes
import gc
import multiprocessing
import signal
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from reference import noise, places
from test_arrays import OldDLPack, OnlyDLPack

import pixhound as ph


def every_call(image, patch, mask, out, template):
    ph.find(image, patch, mask=mask, threshold=0.1, region=(0, 0, 20, 20), device="cpu")
    ph.best(OnlyDLPack(image), OldDLPack(patch))
    ph.find_many(image, [template, patch], limit=2)
    ph.score_map(image, ph.Template(patch, mask=mask), out=out)
    ph.score_map(image > 9, patch > 9)
    ph.compat.matchTemplate(image, patch, 5, out, mask)
    ph.track(image, image, window=8, radius=2, points=[(12, 12)])
    for failing in (
        lambda: ph.find(patch, image),
        lambda: ph.find(image, patch, region=(0, 0, "a", 0)),
        lambda: ph.find_many(image, [template, out]),
        lambda: ph.score_map(OnlyDLPack(image), patch, out=mask),
        lambda: ph.best(image, patch, mask=out),
        lambda: ph.best(image, template, device="cuda:999"),
    ):
        with contextlib.suppress(ValueError, TypeError, RuntimeError):
            failing()


def bytes_in_malloc():
    class Totals(ctypes.Structure):
        _fields_ = (("fields", ctypes.c_size_t * 10),)

    totals = ctypes.CFUNCTYPE(Totals)(("mallinfo2", ctypes.CDLL(None)))()
    return totals.fields[4] + totals.fields[7]  # mapped apart, and in the heap


def test_nothing_leaks(rng):
    image = noise(rng, (24, 24))
    patch, mask, out = image[3:11, 5:13].copy(), rng.random((8, 8)), np.empty((17, 17), np.float32)
    arguments = (image, patch, mask, out, ph.Template(patch))

    def after(rounds):
        for _ in range(rounds):
            every_call(*arguments)
        gc.collect()
        counts = [sys.getrefcount(each) for each in (*arguments, ph.Hit, image.dtype, out.dtype)]
        return counts, tracemalloc.get_traced_memory()[0], bytes_in_malloc()

    tracemalloc.start()
    try:
        before, later = after(100), after(500)
    finally:
        tracemalloc.stop()
    assert later[0] == before[0]
    assert later[1] - before[1] < 500 * 24  # the least that any object takes
    assert later[2] - before[2] < 500 * 100


def test_buffers_are_released():
    storage = array.array("B", range(64))
    with memoryview(storage) as flat, flat.cast("B", (8, 8)) as square:  # refused while exported
        ph.best(square, square)
        ph.Template(square)
        with pytest.raises(ValueError, match="shape"):
            ph.best(square, flat)
    storage.append(0)


def test_one_template_shared_by_threads(rng):
    patch = noise(rng, (32, 32))
    frames = [noise(rng, (200, 300)) for _ in range(48)]
    for index, frame in enumerate(frames):
        frame[index : index + 32, 5 * index : 5 * index + 32] = patch
    template = ph.Template(patch)

    def search(frame):
        return places(ph.find(frame, template)), ph.score_map(frame, template).max()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(search, frames)) == [([(5 * i, i)], 1) for i in range(48)]


@pytest.mark.parametrize("search", [ph.find, ph.best], ids=["find", "best"])
def test_ctrl_c_ends_a_search_that_would_take_hours(search, rng):
    endless = np.broadcast_to(noise(rng, 100_000), (100_000_000, 100_000))
    patch = noise(rng, (40, 40))
    former = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        with pytest.raises(KeyboardInterrupt):
            search(endless, patch, exhaustive=True, threshold=0.9)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, former)
    assert ph.best(patch, patch).score == 1


def locate(path):
    image = ph.load(path, order="grey")
    return ph.best(path, image[100:140, 500:540], exhaustive=True)[:2]


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.webp", "a.bmp", "a.gif", "a.pgm"])
def test_a_forked_child_reads_and_searches(name, rng, tmp_path):
    Image.fromarray(noise(rng, (500, 700))).save(tmp_path / name)
    assert locate(tmp_path / name) == (500, 100)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.apply_async(locate, [tmp_path / name]).get(30) == (500, 100)


def test_a_memory_mapped_image(rng, tmp_path):
    np.save(tmp_path / "image.npy", noise(rng, (700, 900), "uint16"))
    image = np.load(tmp_path / "image.npy", mmap_mode="r")
    assert places(ph.find(image, image[-40:, -50:])) == [(850, 660)]


def test_more_than_2_to_the_31_pixels(rng):
    image, patch = (
        np.zeros((43_100, 50_000), np.uint8),
        noise(rng, (4, 4)).repeat(16, 0).repeat(16, 1),
    )
    image[-64:, -70:-6] = image[5:69, 9:73] = patch  # the other pages are never given memory
    assert (len(image) - 64) * image.shape[1] > 2**31
    assert places(ph.find(image, patch)) == [(9, 5), (49_930, 43_036)]
