"""Writes docs/benchmarks.md, .png and .csv from the files that `--json` saved."""

import argparse
import csv
import json
import statistics
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from .rows import HEADINGS, Row, show_ratio, show_time

START, END = "<!-- Made by `python -m bench.page`. -->", "<!-- End of what bench.page made. -->"
# Their ratios are not to a peer doing the same job.
NOT_CHARTED = ("frames", "planner", "poses", "stages", "threads")
WEAKEST = 5


class Run(NamedTuple):
    machine: str
    commands: list[str]
    rows: list[Row]

    def ratios(self) -> dict[str, list[float]]:
        by_group: dict[str, list[float]] = {}
        for row in self.rows:
            if row.ratio:
                by_group.setdefault(row.group, []).append(row.ratio)
        return by_group

    @property
    def title(self) -> str:
        return self.machine.partition(";")[0]


def read_runs(paths: Iterable[Path]) -> list[Run]:
    """Files from the same machine make one run."""
    runs: dict[str, Run] = {}
    for path in paths:
        saved = json.loads(path.read_text())
        run = runs.setdefault(saved["machine"], Run(saved["machine"], [], []))
        run.commands.append(saved["command"])
        run.rows.extend(Row(**row) for row in saved["rows"])
    return list(runs.values())


def draw_chart(runs: list[Run], path: Path) -> None:
    panels = [
        (run.title, groups)
        for run in runs
        if (groups := {name: r for name, r in run.ratios().items() if name not in NOT_CHARTED})
    ]
    heights = [len(groups) + 2 for _, groups in panels]
    figure = Figure((8, 0.5 + 0.3 * sum(heights)), layout="constrained")
    column = figure.subplots(len(panels), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for axes, (title, groups) in zip(column, panels, strict=True):
        for index, ratios in enumerate(groups.values()):
            mean = statistics.geometric_mean(ratios)
            axes.plot(ratios, [index] * len(ratios), "o", color="#2a78c2", alpha=0.3, mew=0)
            axes.plot(mean, index, "|", color="black", markersize=14, mew=2)
        axes.axvline(1, color="#c0392b", linewidth=1)
        axes.set(xscale="log", ylim=(len(groups) - 0.5, -0.5))
        axes.set_yticks(range(len(groups)), list(groups))
        axes.set_title(title, loc="left", fontsize=10)
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}x"))
        axes.grid(axis="x", color="#e0e0e0")
        axes.spines[["top", "right"]].set_visible(False)
    column[-1].set_xlabel("Speed over the fastest peer: a dot for each case, a bar for their mean")
    figure.savefig(path, dpi=110)


def table(headings: list[str], rows: list[list[str]]) -> str:
    """In Markdown, without the columns that are empty."""
    used = [index for index in range(len(headings)) if any(row[index] for row in rows)]
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(
        "| " + " | ".join(line[index].replace("|", "\\|") for index in used) + " |"
        for line in lines
    )


def describe(run: Run) -> list[str]:
    summary = []
    for group, ratios in run.ratios().items():
        times = [row.ours for row in run.rows if row.group == group and row.ratio]
        spread = (show_ratio(f(ratios)) for f in (statistics.geometric_mean, min, max))
        summary.append(
            [group, str(len(ratios)), show_time(statistics.geometric_mean(times)), *spread]
        )
    parts = [
        f"## {run.title}",
        f"{run.machine.partition('; ')[2]}. From {' and '.join(f'`{c}`' for c in run.commands)}.",
        table(["Group", "Cases", "Mean time", "Mean ratio", "Worst", "Best"], summary),
    ]
    weakest = sorted((row for row in run.rows if row.ratio), key=lambda row: row.headroom)
    cells = [[row.group, *row.cells()] for row in weakest[:WEAKEST]]
    return [*parts, "The weakest cases, against their targets:", table(["Group", *HEADINGS], cells)]


def write_cases(runs: list[Run], path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["Machine", "Group", *HEADINGS])
        writer.writerows([run.title, row.group, *row.cells()] for run in runs for row in run.rows)


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.page", description=__doc__)
    parser.add_argument("results", nargs="+", type=Path)
    parser.add_argument("--page", type=Path, default=Path("docs/benchmarks.md"))
    arguments = parser.parse_args()
    before, start, rest = arguments.page.read_text().partition(START)
    _, end, after = rest.partition(END)
    if not end:
        parser.error(f"{arguments.page} lacks the lines {START} and {END}")
    runs, chart = read_runs(arguments.results), arguments.page.with_suffix(".png")
    draw_chart(runs, chart)
    parts = [f"![pixhound's speed over the fastest peer, by group of cases]({chart.name})"]
    write_cases(runs, cases := arguments.page.with_suffix(".csv"))
    parts += [f"[{cases.name}]({cases.name}) has every case."]
    parts += [part for run in runs for part in describe(run)]
    arguments.page.write_text("\n\n".join([before + start, *parts, end + after]))


if __name__ == "__main__":
    main()
