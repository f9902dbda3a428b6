"""Watchers and stacks from Python. tests/c/test_frames.c tries every option of the search."""

import concurrent.futures

import numpy as np
import pytest
import tifffile
from PIL import Image

import pixhound as ph


@pytest.fixture
def scene(rng):
    return rng.integers(0, 256, (150, 200, 3), np.uint8)


def saved(path, pixels):
    Image.fromarray(pixels).save(path)
    return path


def test_watcher_gives_lists_that_the_caller_may_change(scene):
    watcher = ph.Watcher([scene[10:30, 20:50].copy(), scene[:20, :20][::-1].copy()])
    for _ in range(3):
        here, absent = watcher.update(scene)
        assert [(hit.x, hit.y) for hit in here] == [(20, 10)] and absent == []
        absent.append(here.pop())


@pytest.mark.parametrize("options", [{}, {"compete": True}, {"compete": True, "threshold": 0.6}])
def test_watcher_takes_files_that_need_different_forms(scene, options, tmp_path):
    part = scene[10:30, 20:50].copy()
    grey = ph.load(Image.fromarray(part), order="grey")
    templates = {
        "grey": saved(tmp_path / "grey.png", grey),
        "colour": saved(tmp_path / "colour.png", part),
        "deep": saved(tmp_path / "deep.png", grey[::-1] * np.uint16(257)),
    }
    watcher, counts = ph.Watcher(templates, **options), set()
    for step in range(5):
        frame = Image.fromarray(scene).convert("L" if step == 3 else "RGB")
        found = watcher.update(frame)
        assert found == ph.find_many(frame, templates, **options)
        counts.add(sum(map(len, found.values())))
        scene[100:120, 35 * step : 35 * step + 30] = part[::-1] if step % 2 else part
    assert len(counts) == 5


def test_watcher_follows_any_layout(scene):
    part = scene[10:30, 20:50].copy()
    watcher = ph.Watcher([part])
    padded = np.dstack([scene, scene[..., 0]])
    planes = scene.transpose(2, 0, 1).copy().transpose(1, 2, 0)
    for frame in (scene, padded, padded[..., :3], planes, scene[::-1].copy()[::-1]):
        for x in (0, 170):
            frame[130:, x : x + 30, :3] = part
            frame[-1, -1, 2] = 255 - frame[-1, -1, 2]
            assert watcher.update(frame) == ph.find_many(frame, [part])
            frame[130:, x : x + 30] = 0
            assert watcher.update(frame) == ph.find_many(frame, [part])


def test_watcher_is_shared_by_threads(scene):
    part = scene[10:30, 20:50].copy()
    watcher = ph.Watcher([part])
    frames = [np.roll(scene, shift, 1) for shift in range(12)]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert [found[0][0].x for found in pool.map(watcher.update, frames)] == [*range(20, 32)]


def test_watcher_names_bad_input_and_carries_on(scene):
    part = scene[10:30, 20:50].copy()
    with pytest.raises(TypeError, match="a list or a dict"):
        ph.Watcher(part)
    with pytest.raises(ValueError, match="overlap"):
        ph.Watcher([part], overlap=2)
    assert ph.Watcher({}).update(scene) == {}
    watcher = ph.Watcher({"part": part})
    found = watcher.update(scene)
    for frame, words in (
        (scene[:9], "larger"),
        (scene / 2, "float64"),
        (scene[0, 0], "shape"),
    ):
        with pytest.raises(ValueError, match=words):
            watcher.update(frame)
        assert watcher.update(scene) == found


@pytest.fixture
def stack(rng):
    frames = rng.integers(0, 256, (5, 40, 50, 3), np.uint8)
    frames[3, 28:, :14] = frames[1, 5:17, 9:23]
    return frames, frames[1, 5:17, 9:23].copy()


def places(found):
    return [[(hit.x, hit.y) for hit in hits] for hits in found]


PLACES = [[], [(9, 5)], [], [(0, 28)], []]


@pytest.mark.parametrize("dtype", ["uint8", "float16", "int32", ">u2"])
def test_each_takes_stacks_of_any_type_and_layout(stack, dtype):
    frames, part = (array.astype(dtype) for array in stack)
    planes = frames.transpose(0, 3, 1, 2).copy().transpose(0, 2, 3, 1)
    assert places(ph.find_each(planes, part)) == PLACES
    assert places(ph.find_each(frames[::-1, ..., 0], part[..., 0])) == PLACES[::-1]
    assert ph.find_each(frames[:0], part) == []


def test_each_takes_a_buffer_that_is_reused(stack):
    frames, part = stack

    def camera():
        buffer = np.empty_like(frames[0])
        for frame in frames:
            buffer[...] = frame
            yield buffer
        yield np.tile(frames[1], (30, 20, 1))
        yield frames[1, 1:]

    found = ph.find_each(camera(), part, limit=1)
    assert places(found) == [*PLACES, [(9, 5)], [(9, 4)]]


@pytest.mark.parametrize("order", ["rgb", "bgr", "grey"])
def test_each_takes_a_colour_file(stack, order, tmp_path):
    frames, part = stack
    film, file = tmp_path / "film.tif", saved(tmp_path / "part.png", part)
    tifffile.imwrite(film, frames, photometric="rgb")
    assert places(ph.find_each(film, file)) == PLACES
    for template in (file, ph.load(file, order=order)):
        assert places(ph.find_each(ph.frames(film, order=order), template)) == PLACES


def test_each_names_bad_input(stack, tmp_path):
    frames, part = stack
    with pytest.raises(ValueError, match=r"\(N, H, W\)"):
        ph.find_each(frames[0, ..., 0], part)
    with pytest.raises(TypeError, match="iterable"):
        ph.find_each(3, part)
    with pytest.raises(ValueError, match="channel order"):
        ph.find_each(frames, saved(tmp_path / "part.png", part))
