"""Runs workloads under several set-ups, in shuffled rounds, and compares each with the first.

The first set-up also runs a second time, as "control": its ratio shows the machine's noise.

A set-up is NAME=PREFIX, where PREFIX is put before the interpreter:

    python benchmarks/compare.py -w mask_validation glibc= 'steady=memwhy exec --' \\
        'jemalloc=env LD_PRELOAD=libjemalloc.so.2'
"""

import argparse
import json
import os
import random
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from statistics import median

FOLDER = Path(__file__).resolve().parent / "workloads"
WORKLOADS = sorted(path.stem for path in FOLDER.glob("*.py") if path.stem != "meter")
MEMORY_CELL = "{peak_mib:.0f} / {between_steps_mib:.0f} / {at_rest_mib:.0f}"

Figures = dict[str, float]
Setups = dict[str, list[str]]  # By name, the words that go before a workload's path.
Results = dict[str, dict[str, Figures]]  # By workload, then set-up.


def run_once(words: list[str], workload: str) -> Figures | None:
    """What the workload's meter printed, or None if the run failed."""
    command = [*words, str(FOLDER / f"{workload}.py")]
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(command, capture_output=True, text=True, cwd=folder, env=environment)
    lines = [line for line in done.stdout.splitlines() if "step_seconds" in line]
    if done.returncode != 0 or not lines or "cannot be preloaded" in done.stderr:
        print(f"{shlex.join(command)} failed: {done.stderr[-500:]}", file=sys.stderr)
        return None
    figures: Figures = json.loads(lines[0])
    return figures


def compare(setups: Setups, workload: str, rounds: int) -> dict[str, Figures]:
    """Each set-up's medians, with its step time as a ratio to the first's in the same round.

    A set-up that fails is not run again, and is left out of the result.
    """
    first = next(iter(setups))
    runs: dict[str, list[Figures]] = {name: [] for name in setups}
    for _ in range(rounds):
        for name in random.sample(list(runs), len(runs)):
            if figures := run_once(setups[name], workload):
                runs[name].append(figures)
            elif name == first:
                sys.exit(f"{workload} does not run under {first}, so nothing can be compared")
            else:
                del runs[name]
    summary = {}
    for name, each in runs.items():
        pairs = zip(each, runs[first], strict=True)
        ratios = [run["step_seconds"] / base["step_seconds"] for run, base in pairs]
        summary[name] = {key: median(run[key] for run in each) for key in each[0]}
        summary[name] |= {"ratio": median(ratios), "low": min(ratios), "high": max(ratios)}
    return summary


def print_table(setups: Iterable[str], results: Results, cell: str) -> None:
    """In Markdown, with a row for each set-up. `cell` is a format for its figures."""
    print("| |", " | ".join(results), "|")
    print("|---" * (len(results) + 1) + "|")
    for name in setups:
        cells = (
            cell.format(**summary[name]) if name in summary else "did not finish"
            for summary in results.values()
        )
        print("|", name, "|", " | ".join(cells), "|")


def argument_parser(description: str, rounds: int) -> argparse.ArgumentParser:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=description, formatter_class=formatter)
    parser.add_argument("-w", "--workload", action="append", choices=WORKLOADS)
    parser.add_argument("--rounds", type=int, default=rounds)
    return parser


def read_setups(arguments: list[str], python: str) -> Setups:
    """The first is also the control."""
    setups = {}
    for name, _, prefix in (setup.partition("=") for setup in arguments):
        setups[name] = [*shlex.split(prefix), python]
    return setups | {"control": next(iter(setups.values()))}


def compare_all(setups: Setups, workloads: list[str], rounds: int) -> Results:
    """Shows each workload's figures as they come, since the whole can take an hour."""
    results = {}
    for workload in workloads:
        results[workload] = compare(setups, workload, rounds)
        print(workload, json.dumps(results[workload]), file=sys.stderr, flush=True)
    return results


def main() -> int:
    parser = argument_parser(__doc__, rounds=5)
    parser.add_argument("setups", nargs="+", metavar="NAME=PREFIX")
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    options = parser.parse_args()

    setups = read_setups(options.setups, options.python)
    results = compare_all(setups, options.workload or WORKLOADS, options.rounds)
    print("Step time, its ratio to the first (range) / MiB at the peak / between steps / at rest\n")
    speed = "{step_seconds:.3f} s, {ratio:.2f} ({low:.2f}-{high:.2f})"
    print_table(setups, results, f"{speed} / {MEMORY_CELL}")
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))
    return 0 if all(len(summary) == len(setups) for summary in results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
