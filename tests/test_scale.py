"""Ten times the usual. A leak must still be found, and memwhy must stay small."""

import pytest
from harness import INSTALLED, LEAK, MIB, PYTHON, leaks

CROWDS = {
    "100 workers": """
        import os
        gate, latch = os.pipe()
        for _ in range(100):
            os.fork() or os.close(latch) or os.read(gate, 1) or os._exit(0)
        def leak(once=leak): once(), once()  # So many processes are read less often.
        """,
    "1,000 threads": """
        import threading
        for _ in range(1000):
            threading.Thread(target=lambda: bytes(1 << 20) and time.sleep(600), daemon=True).start()
        """,
    "10,000 children": """
        import subprocess
        children = subprocess.Popen("seq 10000 | xargs -n 1 -P 2 true", shell=True)
        def leak(once=leak):
            while children.poll() is None:
                once()
        """,
    "100,000 stacks": """
        def left(path): return right(path) if path == 1 else (left, right)[path & 1](path >> 1)
        def right(path): return bytes(1 << 18) if path == 1 else (left, right)[path & 1](path >> 1)
        for path in range(1 << 17, (1 << 17) + 100_000):
            left(path)
        """,
    "5,000 frames": """
        import sys
        sys.setrecursionlimit(6000)
        def dive(depth, shallow_leak=leak): return dive(depth - 1) if depth else shallow_leak()
        def leak(): dive(5000)
        """,
}


@pytest.mark.parametrize("crowd", CROWDS)
@pytest.mark.slow
def test_a_leak_is_found_in_a_crowd(memwhy, crowd):
    job = memwhy.script(LEAK, CROWDS[crowd], "leak(); leak(); print(len(kept))")
    leaked = int(memwhy.run(PYTHON, job).stdout)
    (finding,) = leaks(memwhy.report())
    assert finding["holder"] == "kept"
    assert finding["bytes"] / MIB == pytest.approx(leaked, rel=0.25)
    assert max(memwhy.query("SELECT low_memwhy FROM accounts")) < 24 * MIB
    assert memwhy.recording.stat().st_size < 5 * MIB


def test_a_full_table_lowers_the_rate_and_not_the_size(memwhy):
    job = memwhy.script("""
        import ctypes, memwhy
        malloc = ctypes.CDLL(None).malloc
        for _ in range(90_000):
            malloc(1 << 18)
        memwhy.report()
        """)
    done = memwhy.run(PYTHON, job, env=INSTALLED)
    assert "sampling was lowered to once in 512 KiB" in done.stderr
    reserved = max(memwhy.query("SELECT reserved FROM usage"))
    assert reserved == pytest.approx(90_000 * ((1 << 18) + 4096), rel=0.03)
