"""Leaks, threads, signals, forks and very large arrays."""

import array
import contextlib
import ctypes
import functools
import gc
import multiprocessing
import os
import queue
import signal
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from reference import noise, places
from test_arrays import OldDLPack, OnlyDLPack

import pixhound as ph
from pixhound import _decoding, _files


def every_call(image, patch, mask, out, template):
    ph.find(image, patch, mask=mask, threshold=0.1, region=(0, 0, 20, 20), device="cpu")
    ph.best(OnlyDLPack(image), OldDLPack(patch))
    ph.find_many(image, [template, patch], limit=2)
    ph.score_map(image, ph.Template(patch, mask=mask), out=out)
    ph.score_map(image > 9, patch > 9)
    ph.compat.matchTemplate(image, patch, 5, out, mask)
    ph.track(image, image, window=8, radius=2, points=[(12, 12)])
    for operation in (ph.integral, ph.moment_tables, ph.row_scan):
        operation(OnlyDLPack(image))
    ph.window_features(image, (3, 3))
    ph.block_reduce(image, (3, 3), "mean")
    ph.flip(out, (0, 1))
    ph.phasor_scan(ph.add(out.T, out.T))
    ph.matmul(out, out)
    for failing in (
        lambda: ph.add(OldDLPack(image), patch),
        lambda: ph.flip(OnlyDLPack(image), 2),
        lambda: ph.integral(image, "int8"),
        lambda: ph.row_scan(image, out=out),
        lambda: ph.find(patch, image),
        lambda: ph.find(image, patch, region=(0, 0, "a", 0)),
        lambda: ph.find_many(image, [template, out]),
        lambda: ph.score_map(OnlyDLPack(image), patch, out=mask),
        lambda: ph.best(image, patch, mask=out),
        lambda: ph.best(image, template, device="cuda:999"),
    ):
        with contextlib.suppress(ValueError, TypeError, RuntimeError):
            failing()


class MallocTotals(ctypes.Structure):
    _fields_ = (("fields", ctypes.c_size_t * 10),)


@functools.cache
def mallinfo2():
    return ctypes.CFUNCTYPE(MallocTotals)(("mallinfo2", ctypes.CDLL(None)))


def bytes_in_malloc():
    totals = mallinfo2()()
    return totals.fields[4] + totals.fields[7]  # mapped apart, and in the heap


def assert_no_leak(call, watched, slack):
    """`slack` is in bytes a call. Caches grow now and then, but a leak grows in every stretch."""
    rounds = 70

    def measure():
        for _ in range(rounds):
            call()
        gc.collect()
        counts = [*map(sys.getrefcount, watched), len(os.listdir("/proc/self/fd"))]
        return counts, tracemalloc.get_traced_memory()[0], bytes_in_malloc()

    tracemalloc.start()
    try:
        counts, traced, allocated = zip(*(measure() for _ in range(4)), strict=True)
    finally:
        tracemalloc.stop()
    assert counts[-1] == counts[0]
    assert np.diff(traced).min() < rounds * 24  # the least that any object takes
    assert np.diff(allocated).min() < rounds * slack


@pytest.mark.linux
def test_calls_leak_nothing(rng):
    image = noise(rng, (24, 24))
    patch, mask, out = image[3:11, 5:13].copy(), rng.random((8, 8)), np.empty((17, 17), np.float32)
    arguments = (image, patch, mask, out, ph.Template(patch))
    assert_no_leak(lambda: every_call(*arguments), (*arguments, ph.Hit, image.dtype, out.dtype), 32)


@pytest.mark.linux
def test_files_leak_nothing(rng, tmp_path, caplog):
    caplog.set_level("ERROR", "pyvips")  # or pytest would keep its warnings
    png, tiff, cut = files = [tmp_path / name for name in ("a.png", "a.tif", "cut.png")]
    for path in files:
        Image.fromarray(noise(rng, (64, 64))).save(path)
    cut.write_bytes(cut.read_bytes()[:-99])

    def read():
        ph.best(png, tiff)
        with pytest.raises(ValueError, match="truncated"):
            ph.load(cut)

    assert_no_leak(read, files, 1000)  # GLib's free lists take thousands of files to fill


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


def press_ctrl_c():
    if sys.platform == "win32":
        signal.raise_signal(signal.SIGINT)
    else:
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


@contextlib.contextmanager
def assert_interrupted():
    former = signal.signal(signal.SIGINT, signal.default_int_handler)
    alarm = threading.Timer(0.02, press_ctrl_c)
    try:
        with pytest.raises(KeyboardInterrupt):
            alarm.start()
            yield
    finally:
        alarm.cancel()
        alarm.join()
        signal.signal(signal.SIGINT, former)


def repeated(values, rows):
    """Far more work than memory."""
    return np.broadcast_to(values, (rows, len(values)))


CANCELLING = np.array([2**62, -(2**62)] * 50_000)

# Each would take from a minute to hours.
ENDLESS = {
    "find": lambda row, patch: ph.find(repeated(row, 10**8), patch, exhaustive=True),
    "best": lambda row, patch: ph.best(repeated(row, 10**8), patch, exhaustive=True),
    "find_many": lambda row, patch: ph.find_many(repeated(row, 10**8), [patch, patch.T]),
    "moments": lambda row, patch: ph.best(repeated(row, 10**8), patch, method="moments"),
    "conversion": lambda row, patch: ph.best(repeated(row.astype(int), 10**8), patch),
    "block_reduce": lambda row, _: ph.block_reduce(repeated(row, 10**8), (10**6, 10**6)),
    "doubtful sum": lambda *_: ph.block_reduce(repeated(CANCELLING, 10**5), (10**6, 10**6), "sum"),
}


@pytest.mark.parametrize("name", ENDLESS)
def test_ctrl_c_ends_a_long_call(name, rng):
    patch = noise(rng, (40, 40))
    with assert_interrupted():
        ENDLESS[name](noise(rng, 100_000), patch)
    assert ph.best(patch, patch).score == 1


SIDE = 20_000

# The call, and its result's shape and type.
FILLING = {
    "score_map": (lambda a, out: ph.score_map(a, a[:9, :9], out=out), (SIDE - 8,) * 2, "f4"),
    "weights": (
        lambda a, out: ph.compat.matchTemplate(a, a[:9, :9], 2, out, a[:9, :9]),
        (SIDE - 8,) * 2,
        "f4",
    ),
    "integral": (ph.integral, (SIDE + 1,) * 2, "f8"),
    "moment_tables": (
        lambda a, out: ph.moment_tables(a[:4999], out=out),
        (4, 5000, SIDE + 1),
        "f8",
    ),
    "features": (
        lambda a, out: ph.window_features(a[:5000], (1, 1), out=out),
        (5000, SIDE, 4),
        "f8",
    ),
    "row_scan": (ph.row_scan, (SIDE, SIDE), "f8"),
    "phasor_scan": (ph.phasor_scan, (SIDE, SIDE), "c8"),
    "add": (lambda a, out: ph.add(a, a.T, out=out), (SIDE, SIDE), "f4"),
    "flip": (lambda a, out: ph.flip(a, 1, out=out), (SIDE, SIDE), "f4"),
    "matmul": (lambda a, out: ph.matmul(a[:, :200], a[:200], out=out), (SIDE, SIDE), "f4"),
}


@pytest.mark.parametrize("name", FILLING)
def test_ctrl_c_leaves_a_large_result_unfinished(name, rng):
    call, shape, dtype = FILLING[name]
    values = repeated(1 + rng.random(SIDE, np.float32), SIDE)
    out = np.zeros(shape, dtype)  # whose pages are given memory only as they are written
    with ph.using(threads=1), assert_interrupted():
        call(values, out=out)
    assert not out.ravel()[-4:].any()


def test_ctrl_c_abandons_a_decoder(monkeypatch, tmp_path):
    (tmp_path / "slow").write_text("slow")
    outcomes = queue.Queue()

    def read(path):
        deadline = time.monotonic() + 60
        while not _decoding.is_abandoned() and time.monotonic() < deadline:
            time.sleep(0.01)
        outcomes.put(_decoding.is_abandoned())

    monkeypatch.setattr(_files, "_read_only_page", read)
    with assert_interrupted():
        ph.load(tmp_path / "slow")
    assert outcomes.get(timeout=60)


def locate(path):
    image = ph.load(path, order="grey")
    return ph.best(path, image[100:140, 500:540], exhaustive=True)[:2]


@pytest.mark.posix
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
