"""Compares what memwhy and other memory profilers add to a workload's step time.

    python benchmarks/profilers.py build/bin/memwhy [-w WORKLOAD ...]

It needs memray and scalene in this Python, and heaptrack. scalene may not finish where torch is
installed, so run workloads that need none without it.
"""

import sys
from pathlib import Path

from compare import argument_parser, compare_all, print_table

DEFAULT_WORKLOADS = ["small_ops", "python_objects", "mask_validation"]
TIME_LIMIT = ["timeout", "--signal=KILL", "75s"]


def main() -> None:
    parser = argument_parser(__doc__, rounds=3)
    parser.add_argument("memwhy", type=Path)
    options = parser.parse_args()
    python = sys.executable
    profilers = {
        "alone": [python],
        "control": [python],
        "memwhy": [str(options.memwhy.resolve()), "run", python],
        "memray": [python, "-m", "memray", "run", "--native", "--aggregate"],
        "scalene": [python, "-m", "scalene", "run"],
        "heaptrack": ["heaptrack", python],
    }
    setups = {name: TIME_LIMIT + words for name, words in profilers.items()}
    results = compare_all(setups, options.workload or DEFAULT_WORKLOADS, options.rounds)
    print_table(setups, results, "{ratio:.2f}")


if __name__ == "__main__":
    main()
