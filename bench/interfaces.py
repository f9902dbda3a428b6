"""The same jobs through C, Python and the command line, on a first call and a warm one."""

import functools
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2

import pixhound as ph

from .matching import usual_size
from .rows import Row, Setup, compare
from .scenes import Pixels

_HERE = Path(__file__).parent
_FOLDER_FILES = 12

_OPENCV_SCRIPT = """
import sys, cv2
template = cv2.imread(sys.argv[1], cv2.IMREAD_UNCHANGED)
for path in sys.argv[2:]:
    image = cv2.imread(path, cv2.IMREAD_UNCHANGED)
    print(cv2.minMaxLoc(cv2.matchTemplate(image, template, cv2.TM_CCOEFF_NORMED)))
"""

_FIRST_CALL_SCRIPT = """
import sys, time, cv2, pixhound as ph
image, template = (cv2.imread(path, cv2.IMREAD_UNCHANGED) for path in sys.argv[2:])
start = time.perf_counter()
eval(sys.argv[1])
print(time.perf_counter() - start)
"""


def _run(*command: object) -> str:
    return subprocess.run(
        list(map(str, command)), check=True, capture_output=True, text=True
    ).stdout


def _first_call(expression: str, *files: Path) -> float:
    return min(
        float(_run(sys.executable, "-c", _FIRST_CALL_SCRIPT, expression, *files)) for _ in "ab"
    )


def _compile_timer(build: Path, folder: Path) -> Path | None:
    if not (build / "libpixhound.a").exists():
        print(f"{build} has no libpixhound.a, so C is left out")
        return None
    _run(
        *(os.environ.get("CC", "cc"), "-O2", f"-I{_HERE.parent / 'include'}", _HERE / "timer.c"),
        *(build / "libpixhound.a", "-lm", "-lpthread", "-ldl", "-o", folder / "timer"),
    )
    return folder / "timer"


def _library_rows(
    setup: Setup, timer: Path | None, folder: Path, image: Pixels, template: Pixels
) -> Iterator[Row]:
    machine, files = setup.machine, (folder / "image.pgm", folder / "template.pgm")
    for path, pixels in zip(files, (image, template), strict=True):
        cv2.imwrite(str(path), pixels)
    opencv = functools.partial(cv2.matchTemplate, image, template, cv2.TM_CCOEFF_NORMED)
    warm_peer = machine.seconds(opencv)
    first_peer = _first_call("cv2.matchTemplate(image, template, cv2.TM_CCOEFF_NORMED)", *files)
    for job in ("score_map", "best"):
        call = functools.partial(getattr(ph, job), image, template, device=machine.device)
        first = _first_call(f"ph.{job}(image, template, device={machine.device!r})", *files)
        times = {"Python": [first, machine.seconds(call)]}
        if timer:
            times["C"] = list(map(float, _run(timer, job, machine.device, *files).split()))
        for interface, (first, warm) in times.items():
            name = f"{interface}, {job}, {image.shape[1]}x{image.shape[0]} host image"
            yield Row(f"{name}, first call", first, "OpenCV", first_peer, target=1)
            yield Row(f"{name}, warm", warm, "OpenCV", warm_peer)


def _command_rows(setup: Setup, folder: Path, image: Pixels, template: Pixels) -> Iterator[Row]:
    program = setup.build / "pixhound"
    if not program.exists():
        print(f"{program} is not there, so the command line is left out")
        return
    cv2.imwrite(str(pattern := folder / "template.png"), template)
    for suffix, count in setup.scenes.pick(("png", 1), ("jpg", 1), ("png", _FOLDER_FILES)):
        files = [folder / f"{index}.{suffix}" for index in range(count)]
        for path in files:
            cv2.imwrite(str(path), image)
        options = ("--device", setup.machine.device, "--best", "--threshold", "0")
        ours = functools.partial(_run, program, "find", *options, pattern, *files)
        theirs = functools.partial(_run, sys.executable, "-c", _OPENCV_SCRIPT, pattern, *files)
        name = f"command line, best, {count} {suffix}, start to exit"
        yield compare(setup.machine, name, ours, {"OpenCV script": theirs})


def interfaces(setup: Setup) -> Iterator[Row]:
    """C, Python and the command line; first calls and warm ones."""
    scenes = setup.scenes
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        timer = _compile_timer(setup.build, folder)
        for size, side in scenes.pick((usual_size(setup), 48), ((64, 64), 16)):
            image = scenes.image(size)
            yield from _library_rows(setup, timer, folder, image, scenes.template(image, side))
        image = scenes.image(usual_size(setup))
        yield from _command_rows(setup, folder, image, scenes.template(image, 48))
