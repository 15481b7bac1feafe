"""When the probe cannot go on, it switches itself off, the job runs, and the report says why."""

import os
import signal
from pathlib import Path

from harness import PYTHON, program, wait_until

# It prints how many samples each batch of large blocks caused.
COUNTS_SAMPLES = """
import ctypes, sys
line = next(line for line in open("/proc/self/maps") if "memfd:memwhy" in line)
samples_taken = ctypes.c_uint64.from_address(int(line.split("-")[0], 16) + 32)
for _ in sys.stdin:
    before = samples_taken.value
    for _ in range(100):
        bytearray(1 << 20)
    print(samples_taken.value - before, flush=True)
"""


def test_a_lock_that_is_never_released_is_given_up(memwhy):
    done = memwhy.run(program("stuck_in_probe"), timeout=60)
    assert (done.returncode, done.stdout) == (0, "finished\n")
    report = memwhy.report()
    (unseen,) = report["processes"]["not_fully_seen"]
    assert "switched itself off" in unseen["reason"]
    assert not report["findings"]


def test_sampling_ends_with_the_recorder(memwhy):
    running = memwhy.start(PYTHON, memwhy.script(COUNTS_SAMPLES))

    def samples():
        print(file=running.stdin, flush=True)
        return int(running.stdout.readline())

    assert samples() >= 100
    wait_until(lambda: memwhy.query("SELECT pid FROM processes"))
    children = Path(f"/proc/{running.pid}/task/{running.pid}/children").read_text().split()
    (recorder,) = (pid for pid in children if "recorder" in Path(f"/proc/{pid}/comm").read_text())
    os.kill(int(recorder), signal.SIGKILL)
    wait_until(lambda: not Path(f"/proc/{recorder}").exists())
    assert samples() < 100
    assert samples() == 0
    running.communicate()
    assert running.returncode == 0
    (unseen,) = memwhy.report()["processes"]["not_fully_seen"]
    assert "recorder died" in unseen["reason"]
