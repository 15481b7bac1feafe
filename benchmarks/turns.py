"""Compares step times closely on a noisy machine: the set-ups stay alive, and run in turns.

All take the same step together, each for 50 ms at a time, so the machine's drift
cancels in their ratio. The first set-up also runs a second time, as "control".

    python benchmarks/turns.py -w token_generation \\
        'tcmalloc=env LD_PRELOAD=libtcmalloc_minimal.so.4' 'steady=memwhy exec --'
"""

import argparse
import math
import mmap
import os
import random
import select
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, median, stdev

from scipy.stats import t as student
from tables import MEMORY_CELL, RATIO_CELL, Figures, print_table

sys.path.append(str(Path(__file__).resolve().parent / "workloads"))
from meter import REST_SECONDS, in_children, mebibytes

FOLDER = Path(__file__).resolve().parent / "workloads"
TURN_SECONDS = 0.05
WARM_UP_STEPS = 2
LEAST_SECONDS = 5  # For the first set-up, so that short steps get more rounds.
MOST_MIB_IN_A_TURN = 600
WORKLOADS = sorted(path.stem for path in FOLDER.glob("*.py") if path.stem != "meter")

Setups = dict[str, list[str]]  # By name, the words that go before a workload's path.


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


def groups_under(pid: int) -> set[int]:
    """The process groups of a process and its descendants, such as a profiler's helpers."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return {os.getpgid(pid)}.union(*(groups_under(int(child)) for child in children))


def is_running(pid: int) -> bool:
    try:
        stats = [stat.read_text() for stat in Path(f"/proc/{pid}/task").glob("*/stat")]
    except (FileNotFoundError, ProcessLookupError):
        return True  # One of its threads has just ended.
    return any(stat.rpartition(") ")[2][0] in "RD" for stat in stats)


class Player:
    """A workload that is stopped between its turns, or its idle threads would spin in others'."""

    def __init__(self, words: list[str], workload: str, folder: str) -> None:
        # Profilers write to standard output, so the workload answers through a pipe of its own.
        self.answers, its_end = os.pipe()
        # Under a shell, `memwhy run` leaves the job in this group and takes no part in its stops.
        shell = ["bash", "-c", '"$@"; exit', "-"]
        self.process = subprocess.Popen(
            [*shell, *words, str(FOLDER / f"{workload}.py"), "--turns", str(its_end)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[its_end],
            cwd=folder,
            bufsize=0,
            start_new_session=True,
        )
        os.close(its_end)
        self.pid = int(self.read_answer())
        self.groups = groups_under(self.process.pid)
        self.send(signal.SIGSTOP)
        self.step = Step()
        self.peak_mib = 0.0

    def read_answer(self) -> bytes:
        return os.read(self.answers, 100) or sys.exit(f"{self.process.args!r} has ended")

    def begin_step(self) -> None:
        assert self.process.stdin
        self.peak_mib = max(self.peak_mib, self.own_size("VmHWM"))
        Path(f"/proc/{self.pid}/clear_refs").write_text("5")  # It resets the peak.
        self.process.stdin.write(b"\n")
        self.step = Step()

    def take_turn(self, seconds: float) -> bool:
        """Whether it has finished the step."""
        # A virtual machine may hand pages that stay free to its host, and they come back slowly.
        # A set-up that gives pages back must not pay for the time that it was stopped.
        touch_new_pages(min(MOST_MIB_IN_A_TURN, max(0, self.peak_mib - self.own_size("VmRSS"))))
        start = time.perf_counter()
        self.send(signal.SIGCONT)
        has_finished = bool(select.select([self.answers], [], [], seconds)[0])
        self.send(signal.SIGSTOP)
        # A system call that is under way runs to its end first.
        while is_running(self.pid):
            time.sleep(0.0001)
        self.step.seconds += time.perf_counter() - start
        if has_finished:
            self.read_answer()
            self.step.peak_mib, self.step.after_mib = self.size("VmHWM"), self.size("VmRSS")
        return has_finished

    def send(self, number: signal.Signals) -> None:
        for group in self.groups:
            os.killpg(group, number)

    def own_size(self, name: str) -> float:
        return mebibytes(self.pid, "status", name)

    def size(self, name: str) -> float:
        return self.own_size(name) + in_children(self.pid)

    def close(self) -> None:
        self.send(signal.SIGKILL)
        self.process.communicate()
        os.close(self.answers)


def play_step(players: list[Player], turn_seconds: float) -> None:
    for player in players:
        player.begin_step()
    while players:
        random.shuffle(players)
        players = [player for player in players if not player.take_turn(turn_seconds)]


def play(
    setups: Setups, workload: str, rounds: int, clears: str = "", turn_seconds: float = TURN_SECONDS
) -> dict[str, Record]:
    """After each step, it times the clearing of what the set-up named `clears` gave back."""
    records = {name: Record() for name in setups}
    with ExitStack() as stack:
        players = {}
        for name, words in setups.items():
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            players[name] = Player(words, workload, folder)
            stack.callback(players[name].close)
        first = next(iter(records.values()))
        while len(first.steps) < rounds or sum(first.seconds) < LEAST_SECONDS:
            play_step(list(players.values()), turn_seconds)
            for name, record in records.items():
                step = players[name].step
                is_warm = len(record.warm_up) == WARM_UP_STEPS
                (record.steps if is_warm else record.warm_up).append(step)
                if name == clears:
                    step.clearing_seconds = seconds_to_clear(step.peak_mib - step.after_mib)
        for player in players.values():
            player.send(signal.SIGCONT)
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


def argument_parser(description: str, rounds: int) -> argparse.ArgumentParser:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=description, formatter_class=formatter)
    parser.add_argument("-w", "--workload", action="append", choices=WORKLOADS)
    parser.add_argument("--rounds", type=int, default=rounds)
    return parser


def main() -> None:
    parser = argument_parser(__doc__, rounds=10)
    parser.add_argument("setups", nargs="+", metavar="NAME=PREFIX")
    options = parser.parse_args()
    prefixes = (setup.partition("=") for setup in options.setups)
    setups = {name: [*shlex.split(prefix), sys.executable] for name, _, prefix in prefixes}
    setups["control"] = next(iter(setups.values()))
    workloads = options.workload or WORKLOADS
    results = {name: summarize(play(setups, name, options.rounds)) for name in workloads}
    print("Step time relative to the first (95% interval) / MiB at the peak / between / at rest\n")
    print_table(setups, results, f"{RATIO_CELL} / {MEMORY_CELL}")


if __name__ == "__main__":
    main()
