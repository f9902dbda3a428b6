"""Help, the manual, and mistakes on the command line."""

import re

import pytest
from support import ROOT, assert_refused, run

COMMANDS = re.findall(r"^  (\w+)  +[A-Z]", run("help").stdout, re.MULTILINE)


def test_version_and_info():
    version = re.search(r'PXH_VERSION "(.*)"', (ROOT / "include/pixhound.h").read_text())[1]
    assert run("--version").stdout == f"pixhound {version}\n"
    assert {"find", "map", "info"} <= set(COMMANDS)
    assert "threads: 3\ngpu: " in run("info", "--threads", "3").stdout


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_and_the_man_page_has_its_options(command):
    text = run(command, "--help").stdout
    assert text == run("help", command).stdout
    assert f"\n  pixhound {command}" in text.split("Examples:")[1]
    manual = run("help", "--man").stdout.replace("\\-", "-")
    assert all(option in manual for option in re.findall(r"--\w+", text))


def test_the_reference_is_current():
    assert (ROOT / "docs/cli.md").read_text() == run("help", "--markdown").stdout, "make docs"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "Commands:"),
        ("search", "no command 'search'"),
        ("find part.png", "TEMPLATE IMAGE"),
        ("find scene.png part.png", "swapped"),
        ("find - -", "only once"),
        ("map part.png scene.png", "--output"),
        ("info extra", "'extra'"),
        ("info --device cuda:9999", "pixhound: "),
    ],
)
def test_wrong_operands(scene, line, cause):
    assert_refused(run(*line.split()), cause)


@pytest.mark.parametrize(
    "options",
    [
        "--colour",
        "-z",
        "--threshold",
        "--json=yes",
        "--threshold 0,9",
        "--threshold nan",
        "--threshold=",
        "--limit 0",
        "--limit 1.5",
        "--limit 99999999999999999999",
        "--overlap 2",
        "--tolerance -1",
        "--region 1,2,3",
        "--region 1,2,0,4",
        "--angle 10:",
        "--scale 1:inf",
        "--method best",
        "--method ssd",
        "--alpha maybe",
        "--device gpu0",
        "--json --csv",
        "--best --limit 2",
        "--draw -",
    ],
)
def test_a_wrong_option_is_named(scene, options):
    done = run("find", "part.png", "scene.png", *options.split())
    assert_refused(done, re.match(r"-+\w+", options)[0])
    assert done.stdout == ""


def test_explain_prints_the_stages_apart_from_the_hits():
    words = ("find", ROOT / "samples/icon.png", ROOT / "samples/screen.png", "--threshold", "0.9")

    def stages(*more):
        done = run(*words, "--explain", *more)
        assert done.stdout == run(*words).stdout != ""
        heading, *names = (line.split()[0] for line in done.stderr.splitlines())
        assert heading == "stage"
        return names

    usual = stages()
    needed = stages("--without", ",".join(usual))
    assert needed and set(usual) - set(needed)
    assert_refused(run(*words, "--without", "nothing"), 'no stage "nothing"')
