"""PyTorch, CuPy and JAX, on the CPU and on a GPU. Whatever is not installed is skipped."""

import importlib.util
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from reference import noise, places

import pixhound as ph

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def require(name, device):
    if not importlib.util.find_spec(name) or (device == "cuda" and not ph.info().gpu):
        pytest.skip(f"needs {name} on {device}")
    return importlib.import_module(name)


def to_numpy(array):
    if hasattr(array, "cpu"):
        return array.cpu().numpy()
    return array.get() if hasattr(array, "get") else np.asarray(array)


@pytest.fixture(params=["torch cpu", "jax cpu", "torch cuda", "cupy cuda", "jax cuda"])
def send(request):
    """Copies a NumPy array to a library and device."""
    name, device = request.param.split()
    library = require(name, device)
    if name == "jax":
        return lambda array: library.device_put(array, library.devices(device)[0])
    if name == "torch":
        return lambda array: library.tensor(array.copy(), device=device)
    return library.array


@pytest.fixture
def image(rng):
    return noise(rng, (150, 203, 3))


@pytest.fixture
def patch(image):
    return image[40:64, 100:131].copy()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_maps_come_back_in_the_callers_library(send, image, patch, dtype):
    sent = send(image)
    first, second = (ph.score_map(sent, t, dtype=dtype) for t in (send(patch), image[:24, :31]))
    assert type(first) is type(sent) and first.device == sent.device
    assert to_numpy(first).dtype == dtype
    np.testing.assert_allclose(to_numpy(first), ph.score_map(image, patch), atol=2e-6)
    assert to_numpy(second)[0, 0] == 1


def test_hits_are_the_same_bits(send, image, patch):
    mask = np.tri(24, 31, dtype=bool)
    want = ph.find(image, patch, mask=mask, threshold=0.08)
    template = pickle.loads(pickle.dumps(ph.Template(send(patch), mask=send(mask))))
    assert len(want) > 1 and ph.find(send(image), template, threshold=0.08) == want
    assert ph.best(image, send(patch), mask=send(mask)) == want[0]


def test_views(send, image):
    view = send(image)[3:, 1::2, 1]
    assert places(ph.find(view, view[20:36, 30:50])) == [(30, 20)]


@pytest.mark.parametrize("dtype", ["bool", "int32", "int16", "float32"])
def test_types(send, image, dtype):
    sent = send((image // 128).astype(dtype))
    assert places(ph.find(sent, sent[20:36, 30:50])) == [(30, 20)]
    assert type(ph.score_map(sent, sent[20:36, 30:50])) is type(sent)


def test_a_field_comes_back_in_the_callers_library(send, image):
    before, after = image[..., 0].copy(), np.roll(image[..., 0], 2, 1)
    field, want = ph.track(send(before), send(after)), ph.track(before, after)
    assert all(type(array) is type(send(before)) for array in vars(field).values())
    for name, values in field.columns().items():
        np.testing.assert_allclose(values, want.columns()[name], atol=1e-4)
    points = send(np.array([[60, 70]], np.float32))
    assert to_numpy(ph.track(send(before), send(after), points=points).x).tolist() == [60]


def test_out(send, image, patch):
    out = send(np.zeros((127, 173), np.float32))
    if "jax" in type(out).__module__:
        with pytest.raises(ValueError, match="read-only"):
            ph.score_map(send(image), patch, out=out)
    else:
        assert ph.score_map(send(image), patch, out=out) is out
        assert to_numpy(out)[40, 100] == 1


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_torch_gradients_and_deferred_signs(device, rng):
    torch = require("torch", device)
    image = torch.tensor(noise(rng, (30, 40), "float32"), device=device, requires_grad=True)
    negated = torch.complex(image, image).conj().imag
    assert negated.is_neg()
    assert ph.best(image, image[5:15, 8:20], device=image.device).score == 1
    assert ph.best(negated, -image[5:15, 8:20]).score == 1
    with pytest.raises(TypeError, match="bfloat16"):
        ph.best(image.bfloat16(), image)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_autograd_learns_of_writes(device):
    torch = require("torch", device)
    weights = torch.ones(2, 3, device=device, requires_grad=True)
    for write in (ph.flip, lambda a: ph.add(*[torch.ones_like(a)] * 2, out=a)):
        values = torch.arange(6.0, device=device).reshape(2, 3)
        loss = (weights * values).sum()
        write(values)
        with pytest.raises(RuntimeError, match="inplace"):
            loss.backward()
        with pytest.raises(ValueError, match="gradient"):
            write(weights)
        with torch.no_grad():
            write(weights)
        with torch.inference_mode():
            write(torch.ones(2, 3, device=device))


def test_cupy_negative_strides(rng):
    cupy = require("cupy", "cuda")
    image = noise(rng, (60, 70), "uint16")
    assert places(ph.find(cupy.array(image)[::-1, ::-1], image[::-1, ::-1][5:25, 9:30])) == [(9, 5)]


def test_a_gpu_array_is_never_searched_on_the_cpu(image, patch):
    torch = require("torch", "cuda")
    with pytest.raises(ValueError, match="on cuda:0 but the call runs on the CPU"):
        ph.best(torch.tensor(image).cuda(), patch, device="cpu")
    assert type(ph.score_map(image, patch, device="cuda")) is np.ndarray


def test_torch_streams_with_input_still_being_produced(image, patch):
    torch = require("torch", "cuda")
    source, template = torch.tensor(image).cuda(), ph.Template(patch)
    torch.cuda.synchronize()

    def search(shift):
        with torch.cuda.stream(torch.cuda.Stream()):
            frame = torch.zeros_like(source)
            torch.cuda._sleep(20_000_000)
            frame.copy_(source.roll(shift, 1))
            peak = ph.score_map(frame, template)[40].argmax()
            return ph.best(frame, template).x, int(peak)

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(search, range(8))) == [(100 + i, 100 + i) for i in range(8)]


def test_cupy_stream_with_a_torch_output(image, patch):
    cupy, torch = require("cupy", "cuda"), require("torch", "cuda")
    source, template = cupy.array(image), ph.Template(patch)
    out = torch.zeros(127, 173, device="cuda")
    torch.cuda.synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        frame = cupy.zeros_like(source)
        with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
            torch.cuda._sleep(20_000_000)
        frame[:] = source
        ph.score_map(frame, template, out=out)
    assert out[40, 100] == 1


@pytest.mark.parametrize("dtype", ["uint8", "float16"])
def test_stacks_and_watchers_take_the_callers_arrays(send, image, patch, dtype):
    frames = np.stack([np.roll(image, 50 * step, 0) for step in range(4)]).astype(dtype)
    sent, part = send(frames), patch.astype(dtype)
    found = ph.find_each(sent, part)
    assert found == ph.find_each(frames, part) and list(map(len, found)) == [1, 1, 0, 1]
    watcher = ph.Watcher([part])
    assert [watcher.update(frame)[0] for frame in sent] == found
