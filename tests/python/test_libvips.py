"""Python's tests of files again, with each libvips that users have: the system's, the one in
pyvips's wheel, and none."""

import ctypes.util
import importlib.metadata
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
OF_PYTHON = ["tests/python/test_load.py"]
OF_BOTH = [f"tests/cli/test_{name}.py" for name in ("damage", "files", "meaning", "pages")]
OF_THE_PROGRAM_ALONE = "gigabyte or same_place or ffmpeg or answered or headers_never"


def run_tests(paths, *options, **environment):
    command = [sys.executable, "-m", "pytest", "-qx", "-p", "no:cacheprovider", *options, *paths]
    environment = os.environ | environment
    for name in ("PIXHOUND", "PYTHONPATH"):
        parts = environment.get(name, "").split(os.pathsep)
        environment[name] = os.pathsep.join(str(ROOT / part) for part in parts if part)
    environment = {name: value for name, value in environment.items() if value}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def library_of_the_wheel():
    try:
        files = importlib.metadata.files("pyvips-binary")
    except importlib.metadata.PackageNotFoundError:
        return None
    return next(str(file.locate()) for file in files if file.name.startswith("libvips"))


def test_the_libvips_that_pyvips_does_not_use():
    """The other tests have run with the one that it does."""
    import pyvips

    wheel = library_of_the_wheel()
    version = f"{pyvips.version(0)}.{pyvips.version(1)}."
    uses_wheel = wheel and importlib.metadata.version("pyvips-binary").startswith(version)
    other = ctypes.util.find_library("vips") if uses_wheel else wheel
    if not other:
        pytest.skip("there is only one")
    run_tests(OF_PYTHON, PIXHOUND_LIBVIPS=other)
    chosen = f"python or not ({OF_THE_PROGRAM_ALONE})"
    run_tests(OF_BOTH, "-k", chosen, PIXHOUND_LIBVIPS=other)


def test_pillow_stands_in_where_there_is_none(tmp_path):
    (tmp_path / "pyvips.py").write_text("raise ImportError")
    search_path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    run_tests(OF_PYTHON, PYTHONPATH=search_path, PIXHOUND_LIBVIPS="")
