"""What one walk of a running job costs the reader and the job.

benchmarks/walks.py [SHAPE:MILLIONS ...]
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MEMWHY = Path(os.environ.get("MEMWHY_BUILD", ROOT / "build")) / "bin/memwhy"
HEAPS = ["rows:1", "rows:10", "rows:50", "linked:10"]


def measure(shape: str, millions: str) -> str:
    command = [sys.executable, str(ROOT / "benchmarks/jobs/many_objects.py"), shape, millions]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as job:

        def longest_gap_ms() -> float:
            assert job.stdin and job.stdout
            print(file=job.stdin, flush=True)
            return 1000 * float(job.stdout.readline())

        longest_gap_ms()
        start = time.monotonic()
        reader = subprocess.Popen(
            [MEMWHY, "holders", str(job.pid), "--json"], stdout=subprocess.PIPE
        )
        assert reader.stdout
        report = json.load(reader.stdout)
        _, _, usage = os.wait4(reader.pid, 0)
        walked = longest_gap_ms()
        time.sleep(time.monotonic() - start)
        alone = longest_gap_ms()
    assert report["left_out"] is None, report["left_out"]
    return (
        f"| {shape} | {report['objects'] / 1e6:.1f} M | {usage.ru_utime + usage.ru_stime:.1f} s "
        f"| {usage.ru_maxrss / 1024:.0f} MiB | {walked:.1f} ms | {alone:.1f} ms |"
    )


if __name__ == "__main__":
    print(
        "| heap | objects | processor time | reader's peak | job's longest gap | the same, alone |"
    )
    print("|---|---|---|---|---|---|")
    for heap in sys.argv[1:] or HEAPS:
        print(measure(*heap.split(":")), flush=True)
