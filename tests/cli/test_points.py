"""Files of points, as programs and spreadsheets write them."""

import csv
from pathlib import Path

import numpy as np
import pytest
from support import assert_refused, run


def tracked_points(text=None):
    if text is not None:
        Path("points.csv").write_text(text)
    done = run("track", "scene.png", "scene.png", "--points", "points.csv", "--csv")
    assert done.returncode == 0, done.stderr
    return [(float(row["x"]), float(row["y"])) for row in csv.DictReader(done.stdout.splitlines())]


@pytest.mark.parametrize(
    "text",
    [
        "# y,x\n50,80\n70,60.5\n",
        "#y x\n50,80\n70,60.5\n",
        "# made today\n# id, y (px), x (px)\n# by hand\n1 50 80\n2 70 60.5\n",
        "# the columns are y, x\n50,80\n70,60.5\n",
        "# y runs down and x across\n80,50\n60.5,70\n",
        "sep=;\nMarkers of plate A\n\nx;y\n80;50\n60,5;70\n",
        "row,col\n50,80\n70,60.5\n",
        "index,axis-0,axis-1\n0,50,80\n1,70,60.5\n",
        "X [px],Y [px]\n80,50\n60.5,70\n",
        "80;50\n60,5;70\n",
        "x\ty\n80,0\t50,0\n60,500\t70\n",
        'x,y\n80,50\n"60,5",70\n',
        "x,y,width,height\n70,40,21,21\n51,65,20,11\n",
    ],
)
def test_columns_and_decimal_marks(scene, text):
    assert tracked_points(text) == [(80, 50), (60.5, 70)]


def test_a_header_that_numpy_writes(scene):
    np.savetxt("points.csv", [(60, 130)], delimiter=",", header="y,x")
    assert tracked_points() == [(130, 60)]


def test_hits_that_pandas_writes_are_tracked_at_their_centres(scene):
    ph, pandas = pytest.importorskip("pixhound"), pytest.importorskip("pandas")
    hits = ph.find("scene.png", "part.png")
    pandas.DataFrame(hits).to_csv("points.csv")
    assert tracked_points() == [hits[0].center] == [(89.5, 55.5)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("80\t50\n1,234\t70\n", "line 2 has '1,234'"),
        ("80,5;50\n1.234;70\n", "line 2 has '1.234'"),
        ("v,u\n50,80\n", "line 1 is no header"),
        ("#DIV/0!,50\n60,70\n", "line 1 has '#DIV/0!'"),
    ],
)
def test_ambiguous_numbers_are_refused(scene, text, cause):
    Path("points.csv").write_text(text)
    assert_refused(run("track", "scene.png", "scene.png", "--points", "points.csv"), cause)
