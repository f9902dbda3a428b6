"""One measurement, and how measurements are shown."""

import dataclasses
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .machines import Call, Machine
from .scenes import Scenes


class Setup(NamedTuple):
    machine: Machine
    scenes: Scenes
    build: Path  # holds the command line program and the static library


@dataclasses.dataclass
class Row:
    name: str
    ours: float  # seconds, as are `theirs` and `floor`
    peer: str = ""  # the fastest one
    theirs: float | None = None
    floor: float | None = None
    target: float = 2  # the least ratio that we accept
    note: str = ""
    group: str = ""

    @property
    def ratio(self) -> float | None:
        return None if self.theirs is None else self.theirs / self.ours

    @property
    def headroom(self) -> float:
        """Below 1 if the target is missed."""
        return np.inf if self.ratio is None else self.ratio / self.target

    def cells(self) -> list[str]:
        ratio = show_ratio(self.ratio)
        times = [show_time(seconds) for seconds in (self.ours, self.theirs, self.floor)]
        return [self.name, times[0], self.peer, times[1], ratio, times[2], self.note]


HEADINGS = ["Case", "pixhound", "Fastest peer", "Its time", "Ratio", "Floor", "Note"]


def show_ratio(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.{2 if ratio < 10 else 0}f}"


def show_time(seconds: float | None) -> str:
    if seconds is None:
        return ""
    unit, size = ("µs", 1e-6) if seconds < 1e-3 else ("ms", 1e-3) if seconds < 1 else ("s", 1)
    return f"{float(f'{seconds / size:.3g}'):g} {unit}"


def line(group: str, cells: list[str]) -> str:
    return "{:13}{:52}{:>9}  {:13}{:>9}{:>7}{:>9}  {}".format(group, *cells).rstrip()


def _disagree(ours: Any, theirs: Any) -> bool:
    """Peers are wrong on flat windows, so only a difference nearly everywhere counts."""
    if getattr(ours, "ndim", 0) != 2 or getattr(theirs, "shape", None) != ours.shape:
        return False
    step = 1 + min(ours.shape) // 32
    a, b = (np.array(array[::step, ::step].tolist()) for array in (ours, theirs))
    return not (np.abs(a - b) <= 1e-3 * np.abs(a).max()).any()


def compare(machine: Machine, name: str, ours: Call, peers: dict[str, Call], **details: Any) -> Row:
    """Times our call and each peer's, after a look that they do the same job."""
    row, result = Row(name, machine.seconds(ours), **details), ours()
    for peer, call in peers.items():
        try:
            if _disagree(result, call()):
                row.note += f"{peer} gives other values. "
            seconds = machine.seconds(call)
        except RuntimeError as error:
            row.note += f"{peer} failed: {error}. "
            continue
        if row.theirs is None or seconds < row.theirs:
            row.peer, row.theirs = peer, seconds
    return row
