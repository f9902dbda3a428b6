"""The ways in which arrays arrive."""

import ctypes

import numpy as np
import pytest
from reference import noise, places

import pixhound as ph


class OnlyDLPack:
    def __init__(self, array):
        self.array = array

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, **keywords):
        return self.array.__dlpack__(**keywords)


class OldDLPack(OnlyDLPack):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


class OnlyArray:
    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return self.array


class OnlyInterface:
    def __init__(self, array):
        self.array, self.__array_interface__ = array, array.__array_interface__


def unaligned(array):
    shifted = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    shifted[:] = array
    return shifted


def read_only(array):
    return np.broadcast_to(array, array.shape)


def planar(array):
    return np.ascontiguousarray(array.transpose(2, 0, 1)).transpose(1, 2, 0)


def reversed_twice(array):
    return array[::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1]


def big_endian(array):
    return array.astype(">u2")


def strided_dlpack(array):
    return OnlyDLPack(reversed_twice(array))


@pytest.mark.parametrize(
    "wrap",
    [
        *(np.asfortranarray, unaligned, read_only, planar, reversed_twice, big_endian, memoryview),
        *(np.ctypeslib.as_ctypes, OnlyDLPack, OldDLPack, strided_dlpack, OnlyArray, OnlyInterface),
    ],
    ids=lambda wrap: wrap.__name__,
)
def test_any_layout_or_protocol(wrap, rng):
    image = noise(rng, (30, 41, 3), "uint16")
    patch = image[7:17, 20:32].copy()
    np.testing.assert_array_equal(
        ph.score_map(wrap(image), wrap(patch)), ph.score_map(image, patch)
    )
    assert places(ph.find(wrap(image), ph.Template(wrap(patch)))) == [(20, 7)]


def test_out_through_dlpack(rng):
    image = noise(rng, (20, 20))
    out = np.zeros((16, 16), np.float32)
    ph.score_map(image, image[:5, :5], out=OnlyDLPack(out))
    assert out[0, 0] == 1
    with pytest.raises(TypeError, match="in place"):
        ph.score_map(image, image[:5, :5], out=OnlyArray(out))


def test_an_unknown_device_is_refused():
    class OnVulkan(OldDLPack):
        def __dlpack__(self, stream=None):
            capsule = super().__dlpack__()
            pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
            tensor = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
            ctypes.c_int32.from_address(tensor + 8).value = 7
            return capsule

    with pytest.raises(ValueError, match="neither the CPU nor a CUDA GPU"):
        ph.best(OnVulkan(np.ones((4, 4))), np.ones((2, 2)))


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        ("bool", 0, 2),
        ("int8", -128, 128),
        ("int32", 0, 256),
        ("int32", -900, 900),
        ("uint32", 0, 65536),
        ("int64", -(10**6), 10**6),
        ("uint64", 2**40, 2**40 + 99),
    ],
)
def test_other_integers_keep_their_values(dtype, low, high, rng):
    image = rng.integers(low, high, (25, 30)).astype(dtype)
    patch = image[5:14, 11:21]
    want = ph.score_map(image.astype(float), patch.astype(float), method="ssd")
    for template in (patch, ph.Template(patch, method="ssd")):
        np.testing.assert_allclose(ph.score_map(image, template, method="ssd"), want, rtol=2e-5)


def test_a_narrow_template_widens_to_meet_its_image(rng):
    image = rng.integers(0, 200, (25, 30))
    template = ph.Template(image[5:14, 11:21])
    for outlier in (0, 60000, -5):
        image[24, 0] = outlier
        assert [(h.x, h.y, h.difference) for h in ph.find(image, template)] == [(11, 5, 0)]
    assert places(ph.find(image.astype(np.uint8), template)) == [(11, 5)]


def test_what_cannot_be_converted_is_refused():
    with pytest.raises(ValueError, match="int64 values"):
        ph.best(np.full((9, 9), 2**60), np.ones((3, 3), int))
    with pytest.raises(ValueError, match="bool but the template is uint8"):
        ph.best(np.ones((9, 9), bool), np.ones((3, 3), np.uint8))
    with pytest.raises(ValueError, match="int64 but the template is float64"):
        ph.best(np.ones((9, 9), np.int64), np.ones((3, 3)))


def test_fourth_channel(rng):
    screen = noise(rng, (40, 50, 4))
    icon = screen[10:22, 30:42].copy()
    with pytest.raises(ValueError, match="set alpha to false"):
        ph.find(screen, icon)
    assert places(ph.find(screen, icon, alpha=False)) == [(30, 10)]
    icon[..., 3] = 255
    icon[:5, :5] = 0
    for image in (screen, screen[..., :3]):
        assert [(h.x, h.y, h.score) for h in ph.find(image, icon)] == [(30, 10, 1)]
