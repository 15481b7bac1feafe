"""Compares memwhy's heap with other allocators.

python benchmarks/heaps.py build/bin/memwhy [-w WORKLOAD ...] [--plot docs/heaps.svg]
"""

import json
import math
import subprocess
import sys
from pathlib import Path

from tables import MEMORY_CELL, RATIO_CELL, Figures, Results, print_table
from turns import Setups, argument_parser, paired_ratio, play, summarize

# The others allocate only small blocks, which the heap leaves to libc.
WORKLOADS = [
    "resnet_forward",
    "detector_shapes",
    "mask_validation",
    "many_threads",
    "data_loader",
    "transformer_lengths",
    "token_generation",
    "small_arrays",
]
# Those of one heat run together, so their peaks must fit in memory together.
HEATS = [
    ["tcmalloc", "control", "steady", "lean", "glibc"],
    ["tcmalloc", "glibc, tuned", "jemalloc", "jemalloc, tuned", "mimalloc"],
]
LIMIT = "lean, over its limit"
JEMALLOC_TUNING = "oversize_threshold:1,background_thread:true,metadata_thp:auto,thp:always"


def allocators(memwhy: Path) -> Setups:
    def python_with(*variables: str) -> list[str]:
        return ["env", *variables, sys.executable]

    heap = "LD_PRELOAD=" + subprocess.check_output([memwhy, "heap-path"], text=True).strip()
    jemalloc = "LD_PRELOAD=libjemalloc.so.2"
    tcmalloc = python_with("LD_PRELOAD=libtcmalloc_minimal.so.4")
    return {
        "tcmalloc": tcmalloc,
        "control": tcmalloc,
        "glibc": python_with(),
        "glibc, tuned": python_with("GLIBC_TUNABLES=glibc.malloc.hugetlb=1"),
        "jemalloc": python_with(jemalloc),
        "jemalloc, tuned": python_with(jemalloc, f"MALLOC_CONF={JEMALLOC_TUNING}"),
        "mimalloc": python_with("LD_PRELOAD=libmimalloc.so.2"),
        "steady": python_with(heap),
        "lean": python_with(heap, "MEMWHY_HEAP=lean"),
    }


def compare(setups: Setups, workload: str, rounds: int) -> dict[str, Figures]:
    """The limit of `lean` is the time of `steady` plus that of clearing what `lean` gave back."""
    summary: dict[str, Figures] = {}
    for heat in HEATS:
        records = play({name: setups[name] for name in heat}, workload, rounds, clears="lean")
        summary = summarize(records) | summary
        if "lean" in heat:
            pairs = zip(records["steady"].steps, records["lean"].steps, strict=True)
            limits = [steady.seconds + lean.clearing_seconds for steady, lean in pairs]
            summary[LIMIT] = paired_ratio(records["lean"].seconds, limits)
    print(workload, json.dumps(summary), file=sys.stderr, flush=True)
    return summary


def plot(setups: Setups, results: Results, path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    markers = dict(zip((name for name in setups if name != "control"), "Posv^D**", strict=True))
    columns = min(4, len(results))
    lines = math.ceil(len(results) / columns)
    figure = Figure(figsize=(2.6 * columns, 2.6 * lines + 0.6), layout="constrained")
    for place, (workload, rows) in enumerate(results.items(), 1):
        axes = figure.add_subplot(lines, columns, place, title=workload, xlabel="MiB at rest")
        for name, marker in markers.items():
            size = 130 if marker == "*" else 35
            point = rows[name]["at_rest_mib"], rows[name]["ratio"]
            axes.scatter(*point, size, marker=marker, label=name)
        axes.update_datalim([(0, 0)])
        axes.margins(0.08)
    figure.supylabel("step time, relative to tcmalloc")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def main() -> None:
    parser = argument_parser(__doc__, rounds=5)
    parser.add_argument("memwhy", type=Path)
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    setups = allocators(options.memwhy)
    workloads = options.workload or WORKLOADS
    results = {workload: compare(setups, workload, options.rounds) for workload in workloads}
    print("Step time relative to tcmalloc, and its 95% interval\n")
    print_table([*setups, LIMIT], results, RATIO_CELL)
    print("\nMiB at the peak / between steps / at rest\n")
    print_table(setups, results, MEMORY_CELL)
    if options.plot:
        plot(setups, results, options.plot)


if __name__ == "__main__":
    main()
