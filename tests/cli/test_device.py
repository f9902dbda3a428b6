"""--device cuda. These need a GPU or the emulator (LD_LIBRARY_PATH=build/emulator)."""

import numpy as np
import pytest
from support import find, run, save, texture

pytestmark = pytest.mark.skipif("gpu: none" in run("info").stdout, reason="needs a GPU")
ON_GPU = ["--device", "cuda"]


def test_hits_are_the_cpus(scene):
    save("grey.png", scene[10:30, 20:50, 1])
    words = ["part.png", "scene.png", "--template", "grey.png", "--threshold", "0.4"]
    assert find(*words, *ON_GPU, "--draw", "hits.png") == find(*words)


def test_a_streamed_file(rng):
    tall = texture(rng, 3000, 100)[..., 0]
    words = [save("part.png", tall[700:724, 30:60]), save("tall.tif", tall.astype(np.float32))]
    assert find(*words, *ON_GPU, "--memory", "1") == find(*words)


def test_map(scene):
    run("map", "part.png", "scene.png", "-o", "cpu.npy")
    run("map", "part.png", "scene.png", "-o", "gpu.npy", *ON_GPU)
    np.testing.assert_allclose(np.load("gpu.npy"), np.load("cpu.npy"), atol=2e-6)
