"""Compares memwhy's heap with other allocators, in shuffled rounds.

    python benchmarks/heaps.py build/bin/memwhy [WORKLOAD.py ...] [--plot docs/heaps.svg]

A workload prints one line of JSON, as those in benchmarks/workloads do. The default is those, and
any in ../shared/workloads.
"""

import argparse
import ctypes
import json
import os
import random
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

HERE = Path(__file__).resolve().parent
JEMALLOC_TUNING = "oversize_threshold:1,background_thread:true,metadata_thp:auto,thp:always"
PR_SET_THP_DISABLE = 41

Figures = dict[str, float]
Results = dict[str, dict[str, Figures]]  # By workload, then allocator.


@dataclass
class Allocator:
    variables: dict[str, str] = field(default_factory=dict)
    huge_pages: bool = True

    def run(self, workload: Path) -> Figures:
        prctl = ctypes.CDLL(None).prctl
        done = subprocess.run(
            [sys.executable, "-B", workload],
            env=os.environ | self.variables,
            preexec_fn=None if self.huge_pages else lambda: prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0),
            capture_output=True,
            text=True,
        )
        if done.returncode != 0 or "cannot be preloaded" in done.stderr:
            sys.exit(f"{workload} failed with {self.variables}:\n{done.stderr[-500:]}")
        figures: Figures = json.loads(done.stdout.splitlines()[-1])
        return figures


def allocators(memwhy: Path) -> dict[str, Allocator]:
    heap = {"LD_PRELOAD": subprocess.check_output([memwhy, "heap-path"], text=True).strip()}
    jemalloc = {"LD_PRELOAD": "libjemalloc.so.2"}
    return {
        "glibc": Allocator(),
        "glibc, tuned": Allocator({"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}),
        "jemalloc": Allocator(jemalloc),
        "jemalloc, tuned": Allocator(jemalloc | {"MALLOC_CONF": JEMALLOC_TUNING}),
        "mimalloc": Allocator({"LD_PRELOAD": "libmimalloc.so.2"}),
        "tcmalloc": Allocator({"LD_PRELOAD": "libtcmalloc_minimal.so.4"}),
        "steady": Allocator(heap),
        "lean": Allocator(heap | {"MEMWHY_HEAP": "lean"}),
        "steady, no huge pages": Allocator(heap, huge_pages=False),
    }


def compare(rivals: dict[str, Allocator], workload: Path, rounds: int) -> dict[str, Figures]:
    runs: dict[str, list[Figures]] = {name: [] for name in rivals}
    for _ in range(rounds):
        for name in random.sample(sorted(rivals), len(rivals)):
            runs[name].append(rivals[name].run(workload))
        for figures in runs.values():
            figures[-1]["ratio"] = figures[-1]["step_seconds"] / runs["glibc"][-1]["step_seconds"]
    return {
        name: {key: median(run[key] for run in figures) for key in figures[0]}
        for name, figures in runs.items()
    }


def print_table(results: Results) -> None:
    print("Step time relative to glibc / MiB at the peak / between steps / at rest\n")
    print("| |", " | ".join(results), "|")
    print("|---" * (len(results) + 1) + "|")
    cell = "{ratio:.2f} / {peak_mib:.0f} / {between_steps_mib:.0f} / {at_rest_mib:.0f}"
    for name in next(iter(results.values())):
        print("|", name, "|", " | ".join(cell.format(**row[name]) for row in results.values()), "|")


def plot(results: Results, path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(2.4 * len(results), 3.6), layout="constrained")
    for place, (workload, rows) in enumerate(results.items(), 1):
        axes = figure.add_subplot(1, len(results), place, title=workload, xlabel="MiB at rest")
        for (name, row), marker in zip(rows.items(), "osv^DP***", strict=True):
            size = 130 if marker == "*" else 35
            axes.scatter(row["at_rest_mib"], row["ratio"], size, marker=marker, label=name)
        axes.update_datalim([(0, 0)])
        axes.margins(0.08)
    figure.axes[0].set_ylabel("step time, relative to glibc")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("memwhy", type=Path)
    parser.add_argument("workloads", type=Path, nargs="*")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    folders = (HERE.parent.parent / "shared/workloads", HERE / "workloads")
    found = [path for folder in folders for path in sorted(folder.glob("*.py"))]
    rivals = allocators(options.memwhy)
    results = {}
    for workload in options.workloads or found:
        if workload.stem not in ("meter", "steps"):
            results[workload.stem] = compare(rivals, workload, options.rounds)
            print(workload.stem, json.dumps(results[workload.stem]), file=sys.stderr, flush=True)
    print_table(results)
    if options.plot:
        plot(results, options.plot)


if __name__ == "__main__":
    main()
