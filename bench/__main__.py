"""Times pixhound beside its peers, then lists the cases with the worst ratios."""

import argparse
import dataclasses
import json
import shlex
import traceback
from pathlib import Path

from . import (
    cliffs,
    defaults,
    frames,
    interfaces,
    matching,
    motion,
    primitives,
    scale,
    tuning,
    volumes,
)
from .machines import Machine, keep_freed_memory
from .rows import HEADINGS, Row, Setup, line
from .scenes import Scenes

GROUPS = {
    "map": matching.maps,
    "search": matching.searches,
    "widgets": defaults.widgets,
    "patches": defaults.photographs,
    "pixels": matching.pixels,
    "masks": matching.masks,
    "sizes": matching.sizes,
    "cliffs": cliffs.cliffs,
    "batch": matching.batches,
    "frames": frames.frames,
    "poses": matching.poses,
    "motion": motion.motion,
    "volumes": volumes.volumes,
    "primitives": primitives.primitives,
    "planner": tuning.planner,
    "stages": tuning.stages,
    "avx2": tuning.avx2,
    "threads": tuning.threads,
    "scale": scale.scale,
    "interfaces": interfaces.interfaces,
}
# A quick run leaves these out unless they are named.
SLOW_GROUPS = ("stages", "avx2", "scale", "interfaces")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m bench",
        description=__doc__,
        epilog="groups:\n" + "\n".join(f"  {name:12}{run.__doc__}" for name, run in GROUPS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("groups", nargs="*", metavar="GROUP", help="by default, all of them")
    add("--device", choices=("cpu", "cuda"), default="cpu", help="cuda needs CuPy")
    add(
        "--images", nargs="+", type=Path, default=[], help="in place of scikit-image's and a screen"
    )
    add("--quick", action="store_true", help="a few cases of each group: about 30 seconds")
    add("--seed", type=int, default=0, help="draws other templates")
    add("--worst", type=int, default=15, metavar="N", help="how many to list at the end")
    add("--json", type=Path, metavar="FILE", help="save the results, for python -m bench.page")
    add("--build", type=Path, default=Path("build"), help="where the library and program are")
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(GROUPS):
        parser.error(f"no group is called {min(unknown)}; choose from {', '.join(GROUPS)}")
    return arguments


def choose_machine(device: str, seconds_a_call: float) -> Machine:
    if device == "cpu":
        return Machine(seconds_a_call)
    try:
        from .gpu import Gpu
    except ImportError as error:
        raise SystemExit(f"--device cuda needs CuPy: {error}") from None
    return Gpu(seconds_a_call)


def command_of(arguments: argparse.Namespace) -> str:
    """What repeats this run, without the options that only say where things are kept."""
    words = ["python", "-m", "bench", *arguments.groups]
    words += ["--device", "cuda"] * (arguments.device == "cuda") + ["--quick"] * arguments.quick
    words += ["--seed", str(arguments.seed)] * bool(arguments.seed)
    words += ["--images", *(path.name for path in arguments.images)] * bool(arguments.images)
    return shlex.join(words)


def main() -> None:
    arguments = parse_arguments()
    keep_freed_memory()
    machine = choose_machine(arguments.device, 0.02 if arguments.quick else 0.06)
    setup = Setup(
        machine, Scenes(arguments.images, arguments.seed, arguments.quick), arguments.build
    )
    usual = [name for name in GROUPS if not (arguments.quick and name in SLOW_GROUPS)]
    rows: list[Row] = []
    failed = []
    record = {"machine": machine.describe(), "device": machine.device}
    record["command"] = command_of(arguments)
    print(record["machine"], line("Group", HEADINGS), sep="\n")
    for group in arguments.groups or usual:
        setup.scenes.restart()
        try:
            for row in GROUPS[group](setup):
                row.group = row.group or group
                rows.append(row)
                print(line(row.group, row.cells()), flush=True)
        except Exception:  # the other groups are still worth their machine's time
            traceback.print_exc()
            failed.append(group)
        if arguments.json:  # after each group, so that a run cut short keeps what it has
            saved = {**record, "rows": [dataclasses.asdict(row) for row in rows]}
            arguments.json.write_text(json.dumps(saved, indent=1) + "\n")

    compared = sorted((row for row in rows if row.ratio), key=lambda row: row.headroom)
    missed = sum(row.headroom < 1 for row in compared)
    print(f"\n{missed} of {len(compared)} miss their target (*). The worst against their targets:")
    for row in compared[: arguments.worst]:
        print(line(row.group + "*" * (row.headroom < 1), row.cells()))
    if failed:
        raise SystemExit(f"these groups failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
