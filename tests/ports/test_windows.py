"""What Windows does its own way: names, pipes and wildcards. PIXHOUND names the program."""

import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pixhound as ph

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="for Windows")

SAMPLES = Path(__file__).resolve().parents[2] / "samples"
NAME = "Größe снимок 画面 🔑"


@pytest.fixture(autouse=True)
def in_folder_of_samples(tmp_path, monkeypatch):
    folder = tmp_path / NAME
    folder.mkdir()
    shutil.copy(SAMPLES / "icon.png", folder)
    shutil.copy(SAMPLES / "screen.png", folder / f"{NAME}.png")
    monkeypatch.chdir(folder)


def run(*words, data=b""):
    return subprocess.run(
        [os.environ["PIXHOUND"], *words], input=data, capture_output=True, timeout=60
    )


def test_python_reads_any_script():
    assert len(ph.find(Path(f"{NAME}.png").resolve(), "icon.png")) == 5


@pytest.mark.parametrize("operand", [f"{NAME}.png", "Gr*.png"])
def test_the_program_reads_and_writes_any_script(operand):
    for _ in range(2):  # the second replaces the drawing
        done = run("find", "icon.png", operand, "--json", "--draw", "結果.png")
        hits = [json.loads(line) for line in done.stdout.splitlines()]
        assert [hit["image"] for hit in hits] == [f"{NAME}.png"] * 5, done.stderr
        assert ph.load("結果.png").shape[:2] == ph.load(f"{NAME}.png").shape[:2]
    assert len(os.listdir()) == 3


def test_an_input_is_kept_under_any_name():
    before = Path("icon.png").read_bytes()
    done = run("find", "icon.png", f"{NAME}.png", "--draw", f"..\\{NAME}\\ICON.PNG")
    assert b"is an input" in done.stderr and Path("icon.png").read_bytes() == before


def test_a_folder_is_named_as_one():
    assert b"is a folder" in run("map", "..", "icon.png", "-o", "map.npy").stderr


def test_pipes_carry_every_byte():
    pixels = np.resize(np.array([10, 13, 10, 26, *range(256)], np.uint8), (40, 50))
    for save in (np.save, lambda file, array: Image.fromarray(array).save(file, "png")):
        save(file := io.BytesIO(), pixels)
        done = run("flip", "-", "--axis", "0", "-o", "-", data=file.getvalue())
        assert done.returncode == 0, done.stderr
        assert np.array_equal(np.load(io.BytesIO(done.stdout)), pixels[::-1])
