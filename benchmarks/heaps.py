"""Compares memwhy's heap with other allocators.

python benchmarks/heaps.py build/bin/memwhy [-w WORKLOAD ...] [--plot docs/heaps.svg]
"""

import subprocess
import sys
from pathlib import Path

from compare import MEMORY_CELL, Results, Setups, argument_parser, compare_all, print_table

# The others allocate only small blocks, which the heap leaves to libc.
LARGE_BLOCKS = [
    "resnet_forward",
    "detector_shapes",
    "mask_validation",
    "many_threads",
    "data_loader",
    "transformer_lengths",
    "token_generation",
]
JEMALLOC_TUNING = "oversize_threshold:1,background_thread:true,metadata_thp:auto,thp:always"
WITHOUT_HUGE_PAGES = """
import ctypes, os, sys
PR_SET_THP_DISABLE = 41
ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0)
os.execvp(sys.argv[1], sys.argv[1:])
"""


def allocators(memwhy: Path) -> Setups:
    def python_with(*variables: str) -> list[str]:
        return ["env", *variables, sys.executable]

    heap = "LD_PRELOAD=" + subprocess.check_output([memwhy, "heap-path"], text=True).strip()
    jemalloc = "LD_PRELOAD=libjemalloc.so.2"
    return {
        "glibc": python_with(),
        "glibc, tuned": python_with("GLIBC_TUNABLES=glibc.malloc.hugetlb=1"),
        "jemalloc": python_with(jemalloc),
        "jemalloc, tuned": python_with(jemalloc, f"MALLOC_CONF={JEMALLOC_TUNING}"),
        "mimalloc": python_with("LD_PRELOAD=libmimalloc.so.2"),
        "tcmalloc": python_with("LD_PRELOAD=libtcmalloc_minimal.so.4"),
        "steady": python_with(heap),
        "lean": python_with(heap, "MEMWHY_HEAP=lean"),
        "steady, no huge pages": [sys.executable, "-c", WITHOUT_HUGE_PAGES, *python_with(heap)],
    }


def plot(setups: Setups, results: Results, path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    markers = dict(zip(setups, "osv^DP***", strict=True))
    figure = Figure(figsize=(2.4 * len(results), 3.6), layout="constrained")
    for place, (workload, rows) in enumerate(results.items(), 1):
        axes = figure.add_subplot(1, len(results), place, title=workload, xlabel="MiB at rest")
        for name, row in rows.items():
            marker = markers[name]
            size = 130 if marker == "*" else 35
            axes.scatter(row["at_rest_mib"], row["ratio"], size, marker=marker, label=name)
        axes.update_datalim([(0, 0)])
        axes.margins(0.08)
    figure.axes[0].set_ylabel("step time, relative to glibc")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def main() -> None:
    parser = argument_parser(__doc__, rounds=3)
    parser.add_argument("memwhy", type=Path)
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    setups = allocators(options.memwhy)
    results = compare_all(setups, options.workload or LARGE_BLOCKS, options.rounds)
    print("Step time relative to glibc / MiB at the peak / between steps / at rest\n")
    print_table(setups, results, "{ratio:.2f} / " + MEMORY_CELL)
    if options.plot:
        plot(setups, results, options.plot)


if __name__ == "__main__":
    main()
