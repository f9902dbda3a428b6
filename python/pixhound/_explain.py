"""Seeing what a search did."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from . import _core


class Stage(NamedTuple):
    """The totals of one stage of a search, over all of its `runs`.

    `predicted_seconds` is what the planner expected of one core or one card, and is NaN if the
    stage makes no prediction. A stage that `is_optional` can be turned off with `using`.
    """

    name: str
    positions_in: int
    positions_out: int
    seconds: float
    predicted_seconds: float
    runs: int
    is_optional: bool


class Report:
    """What `explain` records. It prints as a table."""

    def __init__(self) -> None:
        self._recorded = _core.create_report()

    @property
    def stages(self) -> list[Stage]:
        """The stages that ran, in the order of their first runs."""
        return [Stage(*row) for row in _core.report_stages(self._recorded)]

    def __repr__(self) -> str:
        return _core.format_report(self._recorded).rstrip("\n")


@contextlib.contextmanager
def explain() -> Iterator[Report]:
    """Records the stages of this thread's searches inside a `with` block.

    The hits stay the same. Counting takes some time, and a GPU waits after every stage.
    """
    report = Report()
    outer = _core.swap_report(report._recorded)
    try:
        yield report
    finally:
        _core.swap_report(outer)
        if outer is not None:
            _core.add_report(outer, report._recorded)
