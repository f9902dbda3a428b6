"""Truncated, damaged and absurd files, on the command line and in Python, which must agree."""

import resource
import struct
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
import tifffile
from formats import KINDS, by_pillow, by_tifffile, by_vips
from support import assert_refused, run

CAPS = {resource.RLIMIT_AS: 1 << 30, resource.RLIMIT_CPU: 5}


def assert_python_refuses(*names):
    ph = pytest.importorskip("pixhound")
    for name in names:
        with pytest.raises(ValueError, match=name):
            ph.load(name)


@pytest.mark.filterwarnings("ignore")
def test_truncated_files_are_named(scene):
    names = []
    for kind, (encode, _) in KINDS.items():
        whole = encode(scene)
        for percent in (0, 1, 50, 90):
            names.append(f"{kind}.{percent}")
            Path(names[-1]).write_bytes(whole[: len(whole) * percent // 100])
    done = run("find", "part.png", *names)
    assert_refused(done, *(f"pixhound: {name}: " for name in names))
    assert done.stdout == ""
    assert_python_refuses(*names)


# The kinds whose decoders can tell.
CHECKED = {kind: encode for kind, (encode, _) in KINDS.items() if kind.startswith(("png", "gif"))}
CHECKED |= {kind: KINDS[kind][0] for kind in ("jpeg", "jpeg-progressive", "tiff-lzw", "ppm-text")}
CHECKED |= {
    "tiff-packbits": by_pillow("TIFF", compression="packbits"),
    "tiff-packbits-tiled": by_vips(".tif[tile,compression=packbits]"),
    "tiff-packbits-turned": by_pillow("TIFF", compression="packbits", tiffinfo={274: 6}),
    "tiff-deflate-tiled": by_tifffile(compression="zlib", tile=(32, 32)),
    "tiff-jpeg": by_pillow("TIFF", compression="jpeg"),
    "tiff-fax-3": by_pillow("TIFF", "1", compression="group3"),
    "tiff-fax-4": by_pillow("TIFF", "1", compression="group4"),
}


def test_damaged_pixels_are_named_and_whole_files_beside_them_are_not(scene):
    Path("files").mkdir()
    for kind, encode in CHECKED.items():
        data = bytearray(encode(scene))
        Path(f"files/{kind}.whole").write_bytes(data)
        start, length = len(data) // 2, min(600, len(data) // 10)
        data[start : start + length] = (b"\xff\xd0\x07" * 200)[:length]
        Path(f"files/{kind}.damaged").write_bytes(data)
    damaged = [f"files/{kind}.damaged" for kind in CHECKED]
    done = run("find", "part.png", *sorted(Path("files").iterdir()), "--count")
    assert_refused(done, *(f"pixhound: {name}: " for name in damaged))
    assert done.stdout.count(".whole: ") == done.stdout.count("\n") == len(CHECKED)
    assert_python_refuses(*damaged)


@pytest.mark.parametrize("kind", ["jpeg", "jpeg-stray-bytes", "jpeg-odd-version", "jpeg-odd-scan"])
@pytest.mark.parametrize("lost", [300, 3000])
def test_an_untidy_header_hides_no_damage(scene, kind, lost):
    data = KINDS[kind][0](scene)
    Path("torn.jpg").write_bytes(data[: len(data) // 2] + data[len(data) // 2 + lost :])
    assert_refused(run("find", "part.png", "torn.jpg"), "torn.jpg", "damaged")
    assert_python_refuses("torn.jpg")


@pytest.mark.parametrize("kind", ["png-interlaced", "jpeg-progressive", "tiff-turned", "webp"])
def test_running_out_of_memory_within_a_gigabyte_is_not_damage(scene, kind):
    side = 16000 if kind == "webp" else 20000
    if kind == "tiff-turned":
        tiles = (np.zeros((4000, 4000), np.uint8) for _ in range(25))
        tags = {"tile": (4000, 4000), "compression": "zlib", "extratags": [(274, "H", 1, 6)]}
        tifffile.imwrite("large", tiles, shape=(side, side), dtype=np.uint8, **tags)
    else:  # whose decoders take their memory before they read a pixel
        headers = {
            "png-interlaced": png_claiming(side, interlaced=True),
            "jpeg-progressive": patched("jpeg-progressive", b"\xff\xc2", 5, b"\x4e\x20" * 2),
            "webp": patched("webp-lossy", b"\x9d\x01\x2a", 3, b"\x80\x3e" * 2),
        }
        Path("large").write_bytes(headers[kind])
    done = run(
        "find", "part.png", "large", "--threads", "2", limits={resource.RLIMIT_DATA: 1 << 28}
    )
    assert_refused(done, "large: ", "memory")
    assert "damaged" not in done.stderr


def test_damaged_headers_never_crash_or_go_unnamed(scene, rng):
    names = []
    for kind, (encode, _) in KINDS.items():
        for index in range(4):
            data = np.frombuffer(encode(scene[:40, :50].copy()), np.uint8).copy()
            data[rng.integers(0, 160, 3)] = rng.integers(0, 256, 3)
            names.append(f"{kind}.{index}")
            data.tofile(names[-1])
    done = run("find", "part.png", *names, "--count")
    assert done.returncode == 2
    for name in names:
        assert (f"{name}: " in done.stdout) != (f"pixhound: {name}: " in done.stderr), name


def npy_file(header, data=b""):
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode() + data


def npy_claiming(shape, descr="'|u1'"):
    return npy_file(f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}", bytes(64))


def png_claiming(side, interlaced=False):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, interlaced)
    rest = chunk(b"IDAT" + zlib.compress(bytes(999))) + chunk(b"IEND")
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + rest


def patched(kind, marker, offset, replacement):
    whole = bytearray(KINDS[kind][0](np.zeros((16, 16, 3), np.uint8)))
    start = whole.index(marker) + offset
    whole[start : start + len(replacement)] = replacement
    return whole


LONG_FIELD = struct.pack("<HQQ", 4, 1, 900_000)
ABSURD = {
    "png": png_claiming(100_000),
    "png-wide": png_claiming(1_000_000),
    "png-huge": png_claiming(2**31 - 1),
    "png-interlaced": png_claiming(100_000, interlaced=True),
    "jpeg": patched("jpeg", b"\xff\xc0", 5, b"\xff\x00" * 2),
    "jpeg-progressive": patched("jpeg-progressive", b"\xff\xc2", 5, b"\xff\x00" * 2),
    "bmp": patched("bmp", b"BM", 18, struct.pack("<ii", 90_000, 90_000)),
    "gif": patched("gif", b",\0\0\0\0", 5, b"\xff" * 4),
    "tiff": patched("tiff", b"\x00\x01\x04\x00\x01", 8, struct.pack("<I", 900_000)),
    "tiff-tiled": patched("tiff-tiled", b"\x00\x01\x03\x00\x01\x00", 2, LONG_FIELD),
    "webp": patched("webp", b"VP8L", 9, b"\xff\xff\xff\x0f"),
    "webp-lossy": patched("webp-lossy", b"\x9d\x01\x2a", 3, b"\xff\x3f" * 2),
    "jpeg-2000": patched("jpeg-2000", b"\xff\x4f\xff\x51", 8, struct.pack(">II", 900_000, 900_000)),
    "fits": patched("fits", b"NAXIS1", 24, b"900000"),
    "ico": patched("ico-bitmap", b"(\0\0\0", 4, struct.pack("<ii", 900_000, 900_000)),
    "pgm": b"P5 900000 900000 255\n" + bytes(99),
    "pgm-text": b"P2 900000 900000 255\n1 2 3",
    "npy": npy_claiming("(900000, 900000)"),
    "npy-overflow": npy_claiming(f"({2**62}, {2**62})"),
}


@pytest.mark.parametrize("kind", ABSURD)
def test_absurd_sizes_are_refused_within_a_gigabyte(scene, kind):
    Path("absurd").write_bytes(ABSURD[kind])
    for words in (["find"], ["map", "-o", "map.npy"]):
        for files in (["part.png", "absurd"], ["absurd", "scene.png"]):
            assert_refused(run(*words, *files, "--threads", "2", limits=CAPS), "absurd: ")


LOAD_EACH = """
import sys, pixhound
for name in sys.argv[1:]:
    try:
        pixhound.load(name)
    except (ValueError, MemoryError) as error:
        print(error)
"""


def test_python_refuses_absurd_sizes_within_a_gigabyte():
    pytest.importorskip("pixhound")
    for kind, contents in ABSURD.items():
        Path(kind).write_bytes(contents)
    done = run("-c", LOAD_EACH, *ABSURD, program=sys.executable, limits=CAPS)
    assert all(f"cannot read {kind}: " in done.stdout for kind in ABSURD), done


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("find huge.npy huge.npy", "limit"),
        ("find large.npy large.npy --angle 0:9", "limit"),
        ("find long.npy long.npy --angle -180:180 --scale 0.01:1000", "poses"),
        ("track large.npy large.npy --window 4097", "4096"),
        ("track large.npy large.npy --window 2000 --radius 1000", "limit"),
        ("integral huge.npy --moments -o out.npy", "memory"),
    ],
)
def test_limits_are_refused_within_a_gigabyte(scene, words, cause):
    shapes = {"huge": (8193, 8193), "large": (4200, 4200), "long": (50, 4000)}
    for name, shape in shapes.items():
        np.lib.format.open_memmap(f"{name}.npy", "w+", np.uint8, shape)[:40, :40] = scene[
            :40, :40, 0
        ]
    assert_refused(run(*words.split(), "--threads", "2", limits=CAPS), cause)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (npy_claiming("(2, 2, 2, 2, 2)"), "more than four axes"),
        (npy_claiming("(2, 2)", "'<U1'"), "'<U1'"),
        (npy_claiming("(2, 2)", "'|O'"), "'|O'"),
        (npy_claiming("(2, 2)", "[('a', '<i4')]"), "records"),
        (npy_claiming("(2, 2)", "'<c8'"), "complex64"),
        (npy_claiming("(0, 4)"), "empty"),
        (npy_claiming("(-2, 2)"), "damaged"),
        (npy_claiming("(2 2)"), "damaged"),
        (npy_claiming(f"({10**30},)"), "damaged"),
        (npy_file("{'descr': '|u1', 'shape': (1, 1)}", b"x"), "damaged"),
        (npy_file("{'descr"), "damaged"),
        (b"\x93NUMPY\x09\x00" + bytes(99), "version 9"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_arrays_that_cannot_be_searched(scene, contents, cause):
    Path("bad.npy").write_bytes(contents)
    assert_refused(run("find", "part.png", "bad.npy"), "bad.npy: ", cause)
