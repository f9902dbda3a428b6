"""GPU arrays from stand-in libraries, made on the bare CUDA driver.

They need a GPU or the emulator (LD_LIBRARY_PATH=build/emulator), but no array library.
"""

import ctypes as c
import sys
import types

import numpy as np
import pytest
from reference import noise, places

import pixhound as ph

pytestmark = pytest.mark.skipif(not ph.info().gpu, reason="needs a GPU or the emulator")

PER_THREAD_STREAM, LEGACY_STREAM = 2, 1
make_capsule = c.PYFUNCTYPE(c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)(
    ("PyCapsule_New", c.pythonapi)
)


def driver(name, *arguments):
    assert getattr(c.CDLL("libcuda.so.1"), name)(*arguments) == 0


class Tensor(c.Structure):
    _fields_ = (
        ("version", c.c_uint32 * 2),
        ("manager", c.c_void_p),
        ("deleter", c.CFUNCTYPE(None, c.c_void_p)),
        ("flags", c.c_uint64),
        ("data", c.c_void_p),
        ("device", c.c_int32 * 2),
        ("ndim", c.c_int32),
        ("dtype", c.c_uint8 * 4),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.c_void_p),
        ("byte_offset", c.c_uint64),
    )


class DeviceArray:
    """Of a library that offers DLPack and the array API, and says nothing of its streams."""

    device = "gpu"

    def __init__(self, values):
        context, self.pointer = c.c_void_p(), c.c_void_p()
        self.shape, self.dtype, self.streams, self.loans = values.shape, values.dtype, [], 0
        values = np.ascontiguousarray(values)
        driver("cuInit", 0)
        driver("cuDevicePrimaryCtxRetain", c.byref(context), 0)
        driver("cuCtxPushCurrent_v2", context)
        driver("cuMemAlloc_v2", c.byref(self.pointer), c.c_size_t(values.nbytes))
        self.copy("cuMemcpyHtoDAsync_v2", self.pointer, values.ctypes, values.nbytes)
        self.tensor = Tensor(version=(1, 0), data=self.pointer, device=(2, 0), ndim=values.ndim)
        code = "iuf..cb".index(values.dtype.kind)
        self.tensor.dtype = (code, 8 * values.itemsize, 1, 0)
        self.tensor.shape = (c.c_int64 * values.ndim)(*values.shape)

    @staticmethod
    def copy(name, to, source, size):
        driver(name, to, source, c.c_size_t(size), None)
        driver("cuStreamSynchronize", None)

    def get(self):
        values = np.empty(self.shape, self.dtype)
        self.copy("cuMemcpyDtoHAsync_v2", values.ctypes, self.pointer, values.nbytes)
        return values

    def __dlpack_device__(self):
        return tuple(self.tensor.device)

    def __dlpack__(self, stream, max_version):
        self.streams.append(stream)
        return make_capsule(c.addressof(self.tensor), b"dltensor_versioned", None)

    def __array_namespace__(self):
        def empty(shape, dtype, device):
            return type(self)(np.zeros(shape, dtype))

        return types.SimpleNamespace(empty=empty, **np.sctypeDict)


@c.CFUNCTYPE(c.c_int, c.py_object, c.POINTER(c.c_void_p))
def lend(array, tensor):
    array.loans += 1
    array.tensor.deleter = Tensor._fields_[2][1](lambda _: setattr(array, "loans", array.loans - 1))
    tensor[0] = c.addressof(array.tensor)
    return 0


@c.CFUNCTYPE(c.c_int, c.c_int32, c.c_int32, c.POINTER(c.c_void_p))
def current_stream(device_type, device, stream):
    stream[0] = PER_THREAD_STREAM
    return 0


class ExchangedArray(DeviceArray):
    """With DLPack's table of C functions, as PyTorch has."""

    functions = (c.cast(lend, c.c_void_p), None, None, c.cast(current_stream, c.c_void_p))
    table = (c.c_void_p * 7)(1, None, None, *functions)
    name = b"dlpack_exchange_api"  # the capsule borrows it
    __dlpack_c_exchange_api__ = make_capsule(table, name, None)


@pytest.fixture
def image(rng):
    return noise(rng, (40, 56))


@pytest.mark.parametrize("kind", [DeviceArray, ExchangedArray])
@pytest.mark.parametrize("dtype", ["uint8", "int32"])
def test_searched_where_it_is(kind, dtype, image):
    image, mask = image.astype(dtype), np.tri(12, 16, dtype=bool)
    patch, sent = image[9:21, 30:46], kind(image)
    want = ph.find(image, patch, mask=mask, threshold=0.2)
    assert ph.find(sent, kind(patch), mask=kind(mask), threshold=0.2) == want
    scores = ph.score_map(sent, ph.Template(kind(patch)))
    assert type(scores) is kind and sent.loans == scores.loans == 0
    np.testing.assert_allclose(scores.get(), ph.score_map(image, patch), atol=2e-6)


def test_the_first_array_chooses_the_stream(image):
    plain, exchanged = DeviceArray(image), ExchangedArray(image)
    out = DeviceArray(np.zeros((29, 41), np.float32))
    for sent in (plain, exchanged):
        ph.score_map(sent, ph.Template(image[9:21, 30:46]), dtype="float32", out=out)
    assert out.streams == [LEGACY_STREAM, PER_THREAD_STREAM] and out.get()[9, 30] == 1
    assert set(plain.streams) == {LEGACY_STREAM} and exchanged.streams == []


def test_cupy_is_asked_for_its_current_stream(image, monkeypatch):
    stream = types.SimpleNamespace(ptr=PER_THREAD_STREAM)
    cuda = types.SimpleNamespace(get_current_stream=lambda device: stream)
    monkeypatch.setitem(sys.modules, "cupy", types.SimpleNamespace(cuda=cuda))
    sent = type("ndarray", (DeviceArray,), {"__module__": "cupy"})(image)
    assert places(ph.find(sent, image[9:21, 30:46])) == [(30, 9)]
    assert set(sent.streams) == {PER_THREAD_STREAM}


def test_a_torch_device_with_no_number_is_the_current_card(image, monkeypatch):
    cuda = types.SimpleNamespace(is_initialized=lambda: True, current_device=lambda: 17)
    monkeypatch.setitem(sys.modules, "torch", types.SimpleNamespace(cuda=cuda))
    device = type("device", (), {"__module__": "torch", "__str__": lambda _: "cuda"})()
    with pytest.raises(RuntimeError, match="no GPU 17"):
        ph.best(image, image[:9, :9], device=device)
    assert ph.best(DeviceArray(image), image[:9, :9], device=device).score == 1


def test_a_field_is_put_on_the_device(image):
    options = {"window": 16, "radius": 4}
    field = ph.track(ExchangedArray(image), ExchangedArray(np.roll(image, 2, 1)), **options)
    assert field.valid.get().tolist() == [[True] * 3] * 2
    np.testing.assert_allclose(field.dx.get(), 2, atol=0.02)


def test_devices_must_agree(image):
    for device, where in (("cpu", "the CPU"), ("cuda:1", "cuda:1")):
        with pytest.raises(ValueError, match=f"on cuda:0 but the call runs on {where}"):
            ph.best(DeviceArray(image), image[:9, :9], device=device)
    assert type(ph.score_map(image, image[:9, :9], device="cuda")) is np.ndarray
