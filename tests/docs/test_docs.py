"""Runs the sh, python and c blocks of the manual, and follows its links.

A page's blocks run in order, in a folder that holds samples/ and build/. Its Python blocks share
their names. The line `<!-- not run: why -->` just above a block leaves it out.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PIXHOUND", ROOT / "build/pixhound")).resolve().parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.md")])
BLOCK = re.compile(r"^(<!-- not run: .+ -->\n)?```(\w*)\n((?s:.*?))^```$", re.MULTILINE)


def run(command, folder, **options):
    paths = {"PATH": f"{BUILD}:{os.environ['PATH']}", "PYTHONPATH": str(BUILD / "python")}
    subprocess.run(command, cwd=folder, env=os.environ | paths, text=True, check=True, **options)


def run_shell(code, folder):
    run(["bash", "-e", "-o", "pipefail", "-c", code], folder, stdin=subprocess.DEVNULL)


def run_c(code, folder):
    flags = ["-Wall", "-Wextra", "-Werror", f"-I{ROOT / 'include'}", "-x", "c", "-", "-x", "none"]
    if not re.search(r"\bmain\(", code):
        run(["cc", "-fsyntax-only", "-include", "pixhound.h", *flags], folder, input=code)
        return
    libraries = [BUILD / "libpixhound.a", "-pthread", "-lm", "-ldl"]
    run(["cc", *flags, *libraries, "-o", "snippet"], folder, input=code)
    run(["./snippet"], folder)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_snippets_run(page, tmp_path):
    shutil.copytree(ROOT / "samples", tmp_path / "samples")
    (tmp_path / "build").symlink_to(BUILD)
    python = ""
    for excuse, language, code in BLOCK.findall(page.read_text()):
        if excuse:
            continue
        if language == "python":
            python += code
        elif language in ("sh", "c"):
            (run_shell if language == "sh" else run_c)(code, tmp_path)
    if python:
        (tmp_path / "snippets.py").write_text(python)
        run([sys.executable, "snippets.py"], tmp_path)


@pytest.mark.parametrize("command", ["find", "map", "track"])
def test_examples_in_the_help_run(command, tmp_path):
    shutil.copytree(ROOT / "samples", tmp_path, dirs_exist_ok=True)
    text = subprocess.check_output([BUILD / "pixhound", "help", command], text=True)
    run_shell(text.split("Examples:")[1], tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", BLOCK.sub("", page.read_text()))
    assert [target for target in targets if not (page.parent / target).exists()] == []
