"""That the benchmarks still run. Their times are not judged."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import pixhound as ph

ROOT = Path(__file__).parents[2]


def run(*words):
    path = os.pathsep.join([str(Path(ph.__file__).parents[1]), str(ROOT)])
    command = [sys.executable, "-m", *map(str, words)]
    subprocess.run(command, check=True, env={**os.environ, "PYTHONPATH": path}, timeout=300)


def test_results_become_a_page(tmp_path):
    pytest.importorskip("matplotlib")
    results, page = tmp_path / "results.json", tmp_path / "benchmarks.md"
    run("bench", "map", "--quick", "--json", results, "--images", ROOT / "samples/screen.png")
    rows = json.loads(results.read_text())["rows"]
    assert len(rows) == 5 and all(row["peer"] == "OpenCV" and not row["note"] for row in rows)

    page.write_text((ROOT / "docs/benchmarks.md").read_text())
    run("bench.page", results, "--page", page)
    text = page.read_text()
    assert "`python -m bench map --quick --images screen.png`" in text and "## Method" in text
    cases = page.with_suffix(".csv").read_text(encoding="utf-8")
    assert all(row["name"] in cases for row in rows) and page.with_suffix(".png").exists()
