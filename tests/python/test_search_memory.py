"""A search's memory stays in proportion. Each case has a process of its own."""

import subprocess
import sys
import textwrap

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

START = """
import numpy as np, pixhound as ph
rng = np.random.default_rng(0)
def picture(height, width, grain):
    coarse = rng.integers(0, 200, (height // grain, width // grain), np.uint8)
    return coarse.repeat(grain, 0).repeat(grain, 1) + rng.integers(0, 50, (height, width), np.uint8)
def megabytes(kind):
    return next(int(s.split()[1]) for s in open("/proc/self/status") if s.startswith(kind)) // 1024
"""


def figure(program):
    command = [sys.executable, "-c", START + textwrap.dedent(program)]
    return int(subprocess.check_output(command, timeout=300))


def test_a_huge_template_takes_a_few_times_the_image():
    program = """
        image = picture(6400, 6400, 16)
        before = megabytes("VmRSS")
        assert len(ph.find(image, image[300:2300, 500:2500], threshold=0.9, device="cpu")) == 1
        print(megabytes("VmHWM") - before)"""
    assert figure(program) < 200


def test_so_it_does_when_nothing_is_pruned_and_after_another_search():
    program = """
        image = picture(6400, 6400, 16)
        before = megabytes("VmRSS")
        with ph.using(threads=2):
            for side in (640, 2000):
                templ = image[300 : 300 + side, 500 : 500 + side]
                assert len(ph.find(image, templ, threshold=0.9, exhaustive=True, device="cpu")) == 1
        print(megabytes("VmHWM") - before)"""
    assert figure(program) < 256


def test_prepared_templates_keep_little():
    program = """
        image, boxes = picture(1080, 1920, 4), rng.integers(24, (900, 1700, 160, 160), (120, 4))
        ready = [ph.Template(image[y : y + h, x : x + w].T) for y, x, h, w in boxes]
        before = megabytes("VmRSS")
        with ph.using(threads=2):
            ph.find_many(image, ready, threshold=0.6, limit=5, device="cpu")
        print(megabytes("VmRSS") - before)"""
    assert figure(program) < 120
