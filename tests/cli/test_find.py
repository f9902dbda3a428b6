"""The options of find, and what it prints."""

import csv
import io
import os
import resource
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import SAMPLES, assert_refused, find, load, places, run, save, texture


@pytest.fixture
def copies(scene, rng):
    """copies.png: an exact copy, a noisy one and a dimmed one."""
    part = scene[40:72, 70:110]
    scene[5:37, 5:45] = (part + rng.normal(0, 12, part.shape)).clip(0, 255)
    scene[80:112, 10:50] = part // 2
    return save("copies.png", scene)


def test_fields_of_a_hit(scene):
    assert find("part.png", "scene.png") == [
        {
            "image": "scene.png",
            "template": "part.png",
            "x": 70,
            "y": 40,
            "width": 40,
            "height": 32,
            "score": 1,
            "difference": 0,
            "center": [89.5, 55.5],
            "angle": 0,
            "scale": 1,
            "corners": [[69.5, 39.5], [109.5, 39.5], [109.5, 71.5], [69.5, 71.5]],
            "mismatch": 0,
            "mirrored": False,
            "stretch": 1,
            "page": 1,
        }
    ]


def test_text_names_files_only_if_there_are_several(scene):
    line = "x=70 y=40 width=40 height=32 score=1.0000 difference=0 center=89.50,55.50\n"
    assert run("find", "part.png", "scene.png").stdout == line
    assert run("find", "part.png", "scene.png", "scene.png").stdout == 2 * f"scene.png: {line}"


def test_csv_has_the_numbers_of_json(copies):
    rows = list(csv.DictReader(io.StringIO(run("find", "part.png", copies, "--csv").stdout)))
    assert len(rows) == 3
    for row, hit in zip(rows, find("part.png", copies), strict=True):
        assert float(row["score"]) == hit["score"]
        assert [float(row["center_x"]), float(row["center_y"])] == hit["center"]
        assert [float(row["corner3_x"]), float(row["corner3_y"])] == hit["corners"][3]


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ("", [(70, 40), (10, 80), (5, 5)]),
        ("--exhaustive --threads 1 --device cpu", [(70, 40), (10, 80), (5, 5)]),
        ("--threshold 0.999", [(70, 40), (10, 80)]),
        ("--limit 1", [(70, 40)]),
        ("--best", [(70, 40)]),
        ("--tolerance 20", [(70, 40), (5, 5)]),
        ("--region 0,60,100,500", [(10, 80)]),
        ("--method ssd --limit 2", [(70, 40), (5, 5)]),
        ("--method ssd --best", [(70, 40)]),
    ],
)
def test_options_choose_the_hits(copies, options, wanted):
    assert places(find("part.png", copies, *options.split())) == wanted


def test_overlap(scene):
    loose = ["part.png", "scene.png", "--threshold", "0"]
    assert len(find(*loose, "--overlap", "0")) < len(find(*loose, "--overlap", "1"))


def test_count_and_quiet(copies):
    assert run("find", "part.png", copies, "--count").stdout == "3\n"
    for region, status in (("0,0,999,999", 0), ("0,0,60,45", 1)):
        done = run("find", "part.png", copies, "-q", "-t", "0.999", "--region", region)
        assert (done.returncode, done.stdout, done.stderr) == (status, "", "")


def test_a_miss_reports_the_best_place(copies):
    corner = ["part.png", copies, "--region", "0,0,60,45"]
    (best,) = find(*corner, "--best", "--threshold", "0.999", status=1)
    done = run("find", *corner, "--threshold", "0.999")
    assert (done.returncode, done.stdout) == (1, "")
    assert f"(5, 5), but its score is {best['score']:.6g} and the threshold is 0.999" in done.stderr
    assert "the tolerance is 2" in run("find", *corner, "--tolerance", "2").stderr


def test_alpha_and_mask_hide_pixels(scene):
    part = scene[40:72, 70:110].copy()
    shape = np.zeros((32, 40), np.uint8)
    shape[:, :20] = 255
    part[shape == 0] = 0
    save("half.png", part)
    save("clear.png", np.dstack([part, shape]))
    save("mask.png", np.dstack([shape * 0, shape * 0, shape // 255]))
    np.save("mask.npy", np.where(shape, 1, -0.0))
    for words in (
        ["clear.png"],
        *(["half.png", "--mask", f"mask.{end}"] for end in ("png", "npy")),
    ):
        assert [(hit["x"], hit["score"]) for hit in find(*words, "scene.png")] == [(70, 1)]
    assert find("clear.png", "scene.png", "--alpha=False", status=1) == []


def test_a_fourth_band_of_data_must_be_declared(rng):
    bands = rng.integers(20, 230, (50, 60, 4), np.uint8)
    np.save("bands.npy", bands)
    np.save("part.npy", bands[5:25, 7:27])
    assert_refused(run("find", "part.npy", "bands.npy"), "part.npy", "set alpha to false")
    assert places(find("part.npy", "bands.npy", "--alpha=False")) == [(7, 5)]


def test_each_template_finds_what_it_would_alone(scene):
    save("grey.png", scene[10:30, 20:50, 1])
    np.save("deep.npy", scene[70:100, 5:25] * np.uint16(257))
    save("other.png", scene[90:, 130:])
    names = ["part.png", "grey.png", "deep.npy", "other.png"]
    alone = [hit for name in names for hit in find(name, "scene.png", "--best", "-t", "0")]
    more = [word for name in names[1:] for word in ("--template", name)]
    assert find(names[0], "scene.png", *more, "--best", "-t", "0") == alone


def test_more_files_than_descriptors(scene):
    words = ["part.png", *["-e", "part.png"] * 99]
    few = {resource.RLIMIT_NOFILE: 80}
    assert len(find(*words, "scene.png", limits=few)) == 100
    assert len(find("part.png", *["scene.png"] * 100, limits=few)) == 100


def test_folders_are_searched_in_order(scene, rng):
    Path("shots/deeper").mkdir(parents=True)
    names = [f"shots/{n:02}.png" for n in range(40)] + ["shots/deeper/x.PNG", "shots/no-extension"]
    for name in [*names, "shots/.hidden.png"]:
        shutil.copy("scene.png", name)
    save(names[0], np.vstack([scene, texture(rng, 3000, 160)]))  # the slowest to decode
    Path("shots/notes.txt").write_text("not a picture")
    Path("shots/loop").symlink_to(".")
    assert [hit["image"] for hit in find("part.png", "shots", "--threads", "4")] == names


def test_a_folder_without_images_is_an_error(scene):
    Path("empty").mkdir()
    assert_refused(run("find", "part.png", "empty"), "empty", "no images")


def test_bad_files_are_named_and_the_rest_searched(scene):
    Path("cut.png").write_bytes(Path("scene.png").read_bytes()[:9000])
    Path("text.png").write_text("hello")
    save("tiny.png", scene[:9, :9])
    names = ["cut.png", "text.png", "scene.png", "tiny.png", "missing.png"]
    done = run("find", "part.png", *names, "--threads", "4")
    assert done.returncode == 2
    assert done.stdout.startswith("scene.png: x=70")
    causes = ["truncated", "not an image", "swapped", "No such file"]
    lines = done.stderr.splitlines()
    for line, name, cause in zip(lines, names[:2] + names[3:], causes, strict=True):
        assert line.startswith(f"pixhound: {name}: ") and cause in line


@pytest.mark.parametrize("name", ["scene.png", "scene.bmp", "scene.tif", "scene.npy"])
def test_standard_input(scene, name):
    np.save(name, scene) if name.endswith("npy") else save(name, scene)
    hits = find("part.png", "-", input=Path(name).read_bytes(), encoding=None)
    assert [(hit["image"], hit["x"]) for hit in hits] == [("-", 70)]


def test_template_from_a_pipe(scene):
    piped = {"input": Path("part.png").read_bytes(), "encoding": None}
    assert places(find("/dev/stdin", "scene.png", **piped)) == [(70, 40)]


@pytest.mark.parametrize(
    ("name", "in_json", "in_csv"),
    [
        (b'gr\xc3\xb6\xc3\x9fe, "1".png', 'größe, "1".png', 'größe, "1".png'),
        (b"shot.png[1]", "shot.png[1]", "shot.png[1]"),
        (b"caf\xe9.png", "caf\\xe9.png", "caf\\xe9.png"),
        (b"two\nlines.png", "two\nlines.png", "two\nlines.png"),
        (b"=1+1.png", "=1+1.png", "./=1+1.png"),
        (b"-%s <b>&.png", "-%s <b>&.png", "./-%s <b>&.png"),
    ],
)
def test_any_file_name(scene, name, in_json, in_csv):
    save(open(name, "wb"), scene, format="BMP")  # noqa: SIM115
    assert find("--", "part.png", name)[0]["image"] == in_json
    table = run("find", "--csv", "--", "part.png", name).stdout
    assert [row["image"] for row in csv.DictReader(io.StringIO(table))] == [in_csv]
    done = run("find", "-e", name, "--draw", b"x" + name + b".png", "--", "part.png", name)
    assert (done.returncode, done.stdout.count("\n")) == (0, 2)
    assert os.path.exists(b"x" + name + b".png")


def test_an_infinite_score_is_null_in_json(scene):
    save("black.png", scene * 0)
    assert find("part.png", "black.png", "-m", "ssd_normed", "--best")[0]["score"] is None


def test_draw_marks_the_hit_and_nothing_else(scene):
    find("part.png", "scene.png", "--draw", "hits.png")
    changed = (load("hits.png") != scene).any(axis=2)
    assert changed[71, 70:110].all() and changed[40:72, 70].all() and changed[30, 72:100].all()
    changed[20:76, 65:135] = False
    assert not changed.any()


def test_draw_shows_deep_pixels(scene):
    save("dim.png", scene[..., 0] * np.uint16(4) + 100)
    find("part.png", "dim.png", "--best", "-t", "0", "--draw", "hits.png")
    assert np.abs(load("hits.png")[80:, :, 1].astype(int) - scene[80:, :, 0]).max() <= 1


def test_drawings_of_several_images_go_to_a_folder(scene):
    images = ["scene.png", save("scene.bmp", scene)]
    assert_refused(run("find", "part.png", *images, "--draw", "hits.png"), "folder")
    find("part.png", *images, "--draw", "hits")
    assert sorted(os.listdir("hits")) == ["scene-2.png", "scene.png"]


def test_the_sample_icons():
    hits = find(SAMPLES / "icon.png", SAMPLES / "screen.png")
    assert places(hits) == [(356, 64), (638, 64), (262, 156), (544, 156), (356, 248)]
