"""Compares step times closely on a noisy machine: the set-ups stay alive, and run in turns.

All take the same step together, each for 50 ms at a time, so the machine's drift
cancels in their ratio. The first set-up also runs a second time, as "control".

    python benchmarks/turns.py -w token_generation \\
        'tcmalloc=env LD_PRELOAD=libtcmalloc_minimal.so.4' 'steady=memwhy exec --'
"""

import math
import mmap
import os
import random
import select
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, median, stdev

from compare import (
    FOLDER,
    MEMORY_CELL,
    WORKLOADS,
    Figures,
    Setups,
    argument_parser,
    print_table,
    read_setups,
)
from scipy.stats import t as student

sys.path.append(str(FOLDER))
from meter import REST_SECONDS, in_children, mebibytes

TURN_SECONDS = 0.05
WARM_UP_STEPS = 2
LEAST_SECONDS = 5  # For the first set-up, so that short steps get more rounds.
MOST_MIB_IN_A_TURN = 600
RATIO_CELL = "{ratio:.2f} ({low:.2f}-{high:.2f})"


@dataclass
class Step:
    """What was measured in one step of one set-up."""

    seconds: float = 0
    peak_mib: float = 0
    after_mib: float = 0
    clearing_seconds: float = 0  # For as many pages as it gave back.


@dataclass
class Record:
    warm_up: list[Step] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    at_rest_mib: float = 0

    @property
    def seconds(self) -> list[float]:
        return [step.seconds for step in self.steps]

    def sizes(self) -> Figures:
        return {
            "peak_mib": max(step.peak_mib for step in self.warm_up + self.steps),
            "between_steps_mib": median(step.after_mib for step in self.steps),
            "at_rest_mib": self.at_rest_mib,
        }


def touch_new_pages(mib: float) -> None:
    huge_page = 2 << 20
    with mmap.mmap(-1, (round(mib / 2) + 1) * huge_page, mmap.MAP_PRIVATE) as pages:
        pages.madvise(mmap.MADV_HUGEPAGE)
        for offset in range(0, len(pages), huge_page):
            pages[offset] = 1


def seconds_to_clear(mib: float) -> float:
    """The least that it costs a thread to get so much memory from the kernel, and give it back."""
    seconds = []
    for _ in range(2):
        start = time.perf_counter()
        touch_new_pages(mib)
        seconds.append(time.perf_counter() - start)
    return min(seconds)


class Player:
    """A workload that is stopped between its turns, or its idle threads would spin in others'."""

    def __init__(self, words: list[str], workload: str) -> None:
        self.process = subprocess.Popen(
            [*words, str(FOLDER / f"{workload}.py"), "--turns"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
        self.pid = self.process.pid
        self.step = Step()
        self.peak_mib = 0.0

    def begin_step(self) -> None:
        assert self.process.stdin
        self.peak_mib = max(self.peak_mib, self.own_size("VmHWM"))
        Path(f"/proc/{self.pid}/clear_refs").write_text("5")  # It resets the peak.
        self.process.stdin.write(b"\n")
        self.step = Step()

    def take_turn(self) -> bool:
        """Whether it has finished the step."""
        assert self.process.stdout
        # A virtual machine may hand pages that stay free to its host, and they come back slowly.
        # A set-up that gives pages back must not pay for the time that it was stopped.
        touch_new_pages(min(MOST_MIB_IN_A_TURN, max(0, self.peak_mib - self.own_size("VmRSS"))))
        start = time.perf_counter()
        self.resume()
        has_finished = bool(select.select([self.process.stdout], [], [], TURN_SECONDS)[0])
        if has_finished and not self.process.stdout.read(1):
            sys.exit(f"{self.process.args!r} has ended")
        os.killpg(self.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        self.step.seconds += time.perf_counter() - start
        if has_finished:
            self.step.peak_mib, self.step.after_mib = self.size("VmHWM"), self.size("VmRSS")
        return has_finished

    def resume(self) -> None:
        os.killpg(self.pid, signal.SIGCONT)

    def own_size(self, name: str) -> float:
        return mebibytes(self.pid, "status", name)

    def size(self, name: str) -> float:
        return self.own_size(name) + in_children(self.pid)

    def close(self) -> None:
        os.killpg(self.pid, signal.SIGKILL)
        self.process.communicate()


def play_step(players: list[Player]) -> None:
    for player in players:
        player.begin_step()
    while players:
        random.shuffle(players)
        players = [player for player in players if not player.take_turn()]


def play(setups: Setups, workload: str, rounds: int, clears: str = "") -> dict[str, Record]:
    """After each step, it times the clearing of what the set-up named `clears` gave back."""
    records = {name: Record() for name in setups}
    with ExitStack() as stack:
        players = {}
        for name, words in setups.items():
            players[name] = Player(words, workload)
            stack.callback(players[name].close)
        first = next(iter(records.values()))
        while len(first.steps) < rounds or sum(first.seconds) < LEAST_SECONDS:
            play_step(list(players.values()))
            for name, record in records.items():
                step = players[name].step
                is_warm = len(record.warm_up) == WARM_UP_STEPS
                (record.steps if is_warm else record.warm_up).append(step)
                if name == clears:
                    step.clearing_seconds = seconds_to_clear(step.peak_mib - step.after_mib)
        for player in players.values():
            player.resume()
        time.sleep(REST_SECONDS)
        for name, player in players.items():
            records[name].at_rest_mib = player.size("VmRSS")
    return records


def paired_ratio(seconds: list[float], base: list[float]) -> Figures:
    """The geometric mean of the steps' ratios, with its 95% interval."""
    logs = [math.log(own / other) for own, other in zip(seconds, base, strict=True)]
    mean, count = fmean(logs), len(logs)
    error = student.ppf(0.975, count - 1) * stdev(logs) / math.sqrt(count)
    bounds = {"ratio": mean, "low": mean - error, "high": mean + error}
    return {name: math.exp(value) for name, value in bounds.items()}


def summarize(records: dict[str, Record]) -> dict[str, Figures]:
    base = next(iter(records.values())).seconds
    return {name: paired_ratio(own.seconds, base) | own.sizes() for name, own in records.items()}


def main() -> None:
    parser = argument_parser(__doc__, rounds=10)
    parser.add_argument("setups", nargs="+", metavar="NAME=PREFIX")
    options = parser.parse_args()
    setups = read_setups(options.setups, sys.executable)
    workloads = options.workload or WORKLOADS
    results = {name: summarize(play(setups, name, options.rounds)) for name in workloads}
    print("Step time relative to the first (95% interval) / MiB at the peak / between / at rest\n")
    print_table(setups, results, f"{RATIO_CELL} / {MEMORY_CELL}")


if __name__ == "__main__":
    main()
