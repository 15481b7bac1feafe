"""Compares step times closely on a noisy machine: the set-ups stay alive, and take steps in turn.

The same step runs under each, in a shuffled order, so drift cancels in their ratio. The first
set-up also runs a second time, as "control", whose interval should hold 1.

    python benchmarks/turns.py -w token_generation \\
        'tcmalloc=env LD_PRELOAD=libtcmalloc_minimal.so.4' 'steady=memwhy exec --'
"""

import os
import random
import signal
import subprocess
import sys
from contextlib import ExitStack
from statistics import median

from compare import FOLDER, WORKLOADS, Figures, Setups, argument_parser, print_table, read_setups

WARM_UP_STEPS = 3
RESAMPLES = 2000


class Player:
    """A workload that is stopped between its turns, or its idle threads would spin in others'."""

    def __init__(self, words: list[str], workload: str) -> None:
        command = [*words, str(FOLDER / f"{workload}.py"), "--turns"]
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def step(self) -> float:
        assert self.process.stdin
        assert self.process.stdout
        os.killpg(self.process.pid, signal.SIGCONT)
        print(file=self.process.stdin, flush=True)
        if not (seconds := self.process.stdout.readline()):
            sys.exit(f"{self.process.args!r} has ended")
        os.killpg(self.process.pid, signal.SIGSTOP)
        return float(seconds)

    def close(self) -> None:
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()


def summarize(seconds: list[float], base: list[float]) -> Figures:
    """The median of the paired ratios, with its 95% interval by the bootstrap."""
    ratios = [own / other for own, other in zip(seconds, base, strict=True)]
    medians = sorted(median(random.choices(ratios, k=len(ratios))) for _ in range(RESAMPLES))
    tail = RESAMPLES // 40
    return {"ratio": median(ratios), "low": medians[tail], "high": medians[-1 - tail]}


def compare(setups: Setups, workload: str, rounds: int) -> dict[str, Figures]:
    seconds: dict[str, list[float]] = {name: [] for name in setups}
    with ExitStack() as stack:
        players = {}
        for name, words in setups.items():
            players[name] = Player(words, workload)
            stack.callback(players[name].close)
        for _ in range(WARM_UP_STEPS + rounds):
            for name in random.sample(list(setups), len(setups)):
                seconds[name].append(players[name].step())
    base = next(iter(seconds.values()))[WARM_UP_STEPS:]
    return {name: summarize(own[WARM_UP_STEPS:], base) for name, own in seconds.items()}


def main() -> None:
    parser = argument_parser(__doc__, rounds=60)
    parser.add_argument("setups", nargs="+", metavar="NAME=PREFIX")
    options = parser.parse_args()
    setups = read_setups(options.setups, sys.executable)
    workloads = options.workload or WORKLOADS
    results = {workload: compare(setups, workload, options.rounds) for workload in workloads}
    print("Step time relative to the first, and its 95% interval\n")
    print_table(setups, results, "{ratio:.3f} ({low:.3f}-{high:.3f})")


if __name__ == "__main__":
    main()
