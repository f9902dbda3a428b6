import os

import numpy as np
import pytest
from PIL import Image
from reference import noise, places

import pixhound as ph

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")


@pytest.fixture
def tile(rng):
    return noise(rng, (17, 19)) // 2


@pytest.fixture
def mosaic(tile, rng):
    return np.tile(tile, (9, 10)) + rng.integers(0, 9, (153, 190), np.uint8)


@pytest.mark.parametrize("chunks", [(60, 50), (7, 1000), (-1, -1), ((3, 149, 1), 64)], ids=str)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"limit": 5},
        {"threshold": 0.1},
        {"method": "ssd", "limit": 7, "region": (70, 9, 60, 90)},
    ],
    ids=str,
)
def test_chunks_never_change_the_hits(mosaic, tile, chunks, options):
    want = ph.find(mosaic, tile, **options)
    assert want and ph.dask.find(da.from_array(mosaic, chunks), tile, **options) == want


def test_colour_split_over_chunks(mosaic):
    colour = np.dstack([mosaic, mosaic[::-1], ~mosaic])
    template = ph.Template(colour[50:70, 40:61])
    assert ph.dask.find(da.from_array(colour, (60, 50, 1)), template) == ph.find(colour, template)


def test_every_chunk_is_converted_alike(mosaic, tile):
    wide = mosaic.astype(np.int32)
    wide[0, 0], wide[-1, -1] = -4, 60000
    for image, template in ((wide, tile), (mosaic / 255, Image.fromarray(tile))):
        want = ph.find(image, template)
        assert want and ph.dask.find(da.from_array(image, 60), template) == want


def test_refusals(mosaic, tile):
    chunked = da.from_array(mosaic, 60)
    with pytest.raises(TypeError, match="Dask array"):
        ph.dask.find(mosaic, tile)
    with pytest.raises(TypeError, match="treshold"):
        ph.dask.find(chunked, tile, treshold=1)
    with pytest.raises(ValueError, match="holds none"):
        ph.dask.find(chunked, tile, region=(900, 900, 50, 50))
    with pytest.raises(ValueError, match="larger"):
        ph.dask.find(chunked[:10], tile)
    with pytest.raises(ValueError, match="overlap"):
        ph.dask.find_files(["a.png"], tile, overlap=7)
    with pytest.raises(ValueError, match="channel order"):
        ph.dask.find_files(["a.png"], np.dstack([tile] * 3))


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 60}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as connected,
    ):
        yield connected


def test_a_worker_lost_while_reading_a_mosaic(client, mosaic, tile, tmp_path):
    def read(block, block_id=None):
        if block_id == (1, 2) and not (tmp_path / "lost").exists():
            (tmp_path / "lost").touch()
            os._exit(1)
        return block

    chunked = da.from_array(mosaic, (60, 50)).map_blocks(read, meta=mosaic[:0, :0])
    hits = ph.dask.find(chunked, tile)
    assert (tmp_path / "lost").exists()
    assert len(hits) == 90 and hits == ph.find(mosaic, tile)


def test_files_with_a_lost_worker_and_unreadable_ones(client, tile, tmp_path):
    paths = [tmp_path / f"{index}.png" for index in range(12)]
    for index, path in enumerate(paths):
        Image.fromarray(np.pad(tile, ((3, 9), (index, 4)))).save(path)
    paths[4].write_bytes(paths[4].read_bytes()[:200])
    paths[9].unlink()

    def die_once_on_the_seventh_file():
        from pixhound import _files

        def decode(path, original=_files.decode):
            if path == str(paths[7]) and not (tmp_path / "lost").exists():
                (tmp_path / "lost").touch()
                os._exit(1)
            assert ph.info().threads == 1
            return original(path)

        _files.decode = decode

    client.register_worker_callbacks(die_once_on_the_seventh_file)
    results = ph.dask.find_files(paths, tile)
    assert (tmp_path / "lost").exists() and len(results) == 12
    assert isinstance(results[4], ValueError) and "4.png" in str(results[4])
    assert isinstance(results[9], FileNotFoundError)
    assert all(places(results[index]) == [(index, 3)] for index in {*range(12)} - {4, 9})
