"""Time sqlcat beside other tools. Exits with 1 if a tool fails or the outputs differ."""

import argparse
import os
import platform
import time
from importlib import import_module
from pathlib import Path

from benchmarks import workload
from benchmarks.peers import MODULES
from benchmarks.report import chart, print_row

# What `--targets` runs: the goals that docs/performance.md lists, in a few minutes.
TARGETS = {
    **dict.fromkeys(["files", "frames", "past", "one_row"], "in_process"),
    **dict.fromkeys(["listed", "models", "postgres", "spark"], "warehouses"),
    "macros": "under_dbt",
    "released": "released",
}
PARTS = {
    **TARGETS,
    "peers": "jobs",
    **dict.fromkeys(["small", "long", "wide", "analysis"], "shapes"),
    "variety": "variety",
    "dbt": "under_dbt",
    "predictions": "predictions",
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=list(PARTS), default=list(PARTS))
    add(
        "--targets",
        dest="parts",
        action="store_const",
        const=list(TARGETS),
        help=f"the first {len(TARGETS)} parts",
    )
    add("--rows", type=int, default=5_000_000, help="default: 5000000")
    add("--jobs", nargs="+", choices=workload.JOBS, default=workload.JOBS)
    add("--peers", nargs="+", choices=list(MODULES), default=list(MODULES))
    add("--repeats", type=int, default=3, help="runs to take the median of (default: 3)")
    add("--time-limit", type=float, default=60, help="seconds for a tool's run (default: 60)")
    add("--chart", type=Path, metavar="FILE", help="draw the peers' times")
    options = parser.parse_args()
    if min(options.rows, options.repeats, options.time_limit) <= 0:
        parser.error("--rows, --repeats and --time-limit must be positive")
    return options


def main() -> None:
    options = parse_options()
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores")
    for part in options.parts:
        print(f"\n## {part}\n")
        started = time.perf_counter()
        comparisons = list(getattr(import_module(f"benchmarks.{PARTS[part]}"), part)(options))
        print(f"\nThis part took {time.perf_counter() - started:.0f} s.\n")
        print_row(["Case", "Against", "sqlcat", "The other", "Other / sqlcat", "Goal"])
        print_row(["---"] * 6)
        for comparison in comparisons:
            print_row(comparison.cells())
        if part == "peers" and options.chart:
            chart(comparisons, options.chart)


if __name__ == "__main__":
    main()
