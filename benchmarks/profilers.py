"""Compares what memwhy and other memory profilers add to a workload's step time.

    python benchmarks/profilers.py build/bin/memwhy [-w WORKLOAD ...]

It needs memray in this Python, and heaptrack.
"""

import sys
from pathlib import Path

from tables import RATIO_CELL, print_table
from turns import argument_parser, play, summarize

WORKLOADS = ["small_ops", "python_objects", "mask_validation", "token_generation"]
# Each turn is a whole step. A profiler's timers all fall due while it is stopped, so short turns
# would charge it for more than it does in a real run.
TURN_SECONDS = 600


def main() -> None:
    parser = argument_parser(__doc__, rounds=15)
    parser.add_argument("memwhy", type=Path)
    options = parser.parse_args()
    python = sys.executable
    setups = {
        "alone": [python],
        "control": [python],
        "memwhy": [str(options.memwhy.resolve()), "run", python],
        "memray": [python, "-m", "memray", "run", "--native", "--aggregate", "-o", "memray.bin"],
        "heaptrack": ["heaptrack", python],
    }
    workloads = options.workload or WORKLOADS
    results = {
        name: summarize(play(setups, name, options.rounds, turn_seconds=TURN_SECONDS))
        for name in workloads
    }
    print("Step time relative to the job alone, and its 95% interval\n")
    print_table(list(setups)[1:], results, RATIO_CELL)


if __name__ == "__main__":
    main()
