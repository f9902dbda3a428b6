"""find and map with --volume."""

import csv
import io

import numpy as np
import pytest
from PIL import Image
from support import assert_refused, find, run


def save_stack(name, voxels):
    pages = [Image.fromarray(page) for page in voxels]
    pages[0].save(name, save_all=True, append_images=pages[1:])


@pytest.fixture
def voxels(rng):
    """Those of scan.npy and scan.tif, which hold part.npy and part.tif twice."""
    voxels = rng.integers(0, 256, (20, 30, 3), np.uint8).repeat(9, 2)
    voxels[12:18, 20:27, 1:9] = part = voxels[3:9, 4:11, 5:13].copy()
    for name, array in (("scan", voxels), ("part", part)):
        np.save(f"{name}.npy", array)
        save_stack(f"{name}.tif", array)
    return voxels


def corners(*words, **options):
    return [(hit["x"], hit["y"], hit["z"]) for hit in find("--volume", *words, **options)]


def test_any_two_files_give_the_same_hits(voxels):
    save_stack("deep.tif", voxels.astype(np.uint16) * 257)
    np.save("fortran.npy", np.asfortranarray(voxels))
    np.save("wide.npy", voxels.astype(">i4"))
    for scan in ("scan.npy", "scan.tif", "deep.tif", "fortran.npy", "wide.npy"):
        for part in ("part.npy", "part.tif"):
            assert corners(part, scan, "-m", "ssd", "-t", "0") == [(5, 4, 3), (1, 20, 12)]


def test_formats(voxels):
    words = "find", "--volume", "part.npy", "scan.tif"
    line = "x=5 y=4 z=3 width=8 height=7 depth=6 score=1.0000 difference=0 center=8.50,7.00,5.50\n"
    assert run(*words, "--best").stdout == run(*words, "-n", "1").stdout == line
    assert run(*words, "scan.npy", "--count").stdout == "scan.tif: 2\nscan.npy: 2\n"
    row = next(csv.DictReader(io.StringIO(run(*words, "--csv").stdout)))
    assert (row["z"], row["depth"], row["center_z"]) == ("3", "6", "5.5")
    assert len(corners("part.npy", "scan.npy", "-e", "part.tif", "--subpixel")) == 4


def test_a_mask_turns_a_miss_into_a_hit(voxels):
    part, mask = voxels[3:9, 4:11, 5:13].copy(), np.ones((6, 7, 8), bool)
    part[:2] = mask[:2] = 0
    np.save("part.npy", part)
    np.save("mask.npy", mask)
    missed = run("find", "--volume", "part.npy", "scan.npy")
    assert missed.returncode == 1
    assert "the best score is 0." in missed.stderr
    assert corners("part.npy", "scan.npy", "--mask", "mask.npy") == [(5, 4, 3), (1, 20, 12)]


def test_map(voxels):
    assert (
        run("map", "--volume", "part.tif", "scan.npy", "-m", "ssd", "-o", "m.npy").returncode == 0
    )
    windows = np.lib.stride_tricks.sliding_window_view(voxels.astype(int), (6, 7, 8))
    want = np.square(windows - windows[3, 4, 5]).sum((3, 4, 5))
    np.testing.assert_allclose(np.load("m.npy"), want, rtol=1e-6)


def test_refusals(voxels):
    np.save("flat.npy", voxels[0])
    pair = "--volume", "part.npy", "scan.npy"
    assert_refused(run("find", "--volume", "scan.npy", "part.tif"), "(20, 30, 27)", "(6, 7, 8)")
    assert_refused(run("map", "--volume", "scan.npy", "part.tif", "-o", "m.npy"), "swapped")
    assert_refused(run("find", "--volume", "part.npy", "flat.npy"), "flat.npy", "axes")
    assert_refused(run("find", *pair, "--angle", "0:9"), "--angle", "--volume")
    assert_refused(run("find", *pair, "-m", "ncc"), "zncc or ssd")
    assert_refused(run("find", *pair, "-m", "ssd"), "--threshold")
    assert_refused(run("map", *pair, "-o", "m.png"), ".npy")
    assert_refused(run("map", *pair, "-o", "scan.npy"), "scan.npy")
