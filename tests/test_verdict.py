"""What is said of growth that may yet stop, while the job runs and afterwards."""

import pytest
from harness import LEAK, MIB, PYTHON, interpreters, leaks

BOUNDED = """
import collections, functools, queue, time
window, waiting = collections.deque(maxlen=400), queue.Queue(maxsize=300)
@functools.lru_cache(maxsize=200)
def load(number):
    return b"x" * (1 << 20)
for number in range(100):
    window.append(b"x" * (1 << 20))
    waiting.put(b"x" * (1 << 20))
    load(number)
    time.sleep(0.05)
"""


@pytest.mark.parametrize("python", interpreters(range(10, 16), slow=range(11, 15)))
def test_a_container_with_a_bound_is_a_note_with_its_final_size(memwhy, python):
    report = memwhy.diagnose(python, memwhy.script(BOUNDED))
    assert (report["verdict"], report["warnings"]) == ("steady", [])
    said = sorted(note["evidence"] for note in report["notes"] if note["cause"] == "bounded")
    assert [text.split()[4] for text in said] == ["200", "300", "400"]
    sizes = [int(text.split()[-2]) for text in said]
    assert sizes == pytest.approx([200, 300, 400], rel=0.25)


def test_a_bound_that_does_not_fit_is_a_finding(memwhy):
    job = memwhy.script(LEAK, "import collections; kept = collections.deque(maxlen=10**7); leak()")
    (finding,) = leaks(memwhy.diagnose(PYTHON, job))
    assert "10,000,000 items" in finding["evidence"]
    assert "does not fit" in finding["evidence"]


def test_the_report_says_what_came_of_each_warning(memwhy):
    job = memwhy.script("""
        import sqlite3, sys, time
        def warnings():
            return sqlite3.connect(sys.argv[1]).execute("SELECT * FROM warnings").fetchall()
        kept, epoch = [], []
        while len(warnings()) < 2:
            kept.append(b"x" * (1 << 19))
            epoch.append(b"x" * (1 << 19))
            time.sleep(0.03)
        epoch.clear()
        for _ in range(len(kept)):
            kept.append(b"x" * (1 << 19))
            time.sleep(0.03)
        """)
    done = memwhy.run(PYTHON, job, memwhy.recording)
    report = memwhy.report()
    assert {one["holder"]: one["holds"] for one in report["warnings"]} == {
        "kept": True,
        "epoch": False,
    }
    printed = " ".join(done.stderr.split())
    assert printed.count("no longer holds") == 1
    assert "freed" in printed.split("no longer holds")[1]
    (finding,) = leaks(report)
    assert "before its first eviction cannot yet be told from a leak" in finding["evidence"]


@pytest.mark.parametrize(("ending", "counts_down"), [("pass", False), ("exit(3)", True)])
def test_only_a_job_that_was_cut_short_gets_a_countdown(memwhy, ending, counts_down):
    done = memwhy.run(PYTHON, memwhy.script(LEAK, "leak()", ending))
    assert ("is reached in about" in " ".join(done.stderr.split())) == counts_down
    assert memwhy.report()["seconds_to_limit"] > 0


def test_what_was_just_freed_is_not_booked_to_a_new_library(memwhy):
    job = memwhy.script("""
        import ctypes, time
        ctypes.CDLL(None).mallopt(-1, 1 << 30)  # M_TRIM_THRESHOLD
        for name in "_bz2 _lzma _sqlite3 _ssl _decimal pyexpat unicodedata".split():
            blocks = [b"x" * 100_000 for _ in range(3000)]
            time.sleep(0.3)
            __import__(name)
            del blocks
            time.sleep(0.3)
        """)
    memwhy.diagnose(PYTHON, job)
    assert max(memwhy.query("SELECT retained FROM accounts")) > 200 * MIB
    assert max(memwhy.query("SELECT other_mappings FROM accounts")) < 30 * MIB


@pytest.mark.slow
def test_a_holder_is_named_though_the_job_ends_before_a_whole_search_could(memwhy):
    job = memwhy.script(
        LEAK,
        """
        import os, random, sys
        rows = [[number] for number in range(4_000_000)]
        random.shuffle(rows)
        sys.rows, rows = rows, None
        time.sleep(3)
        leak()
        os._exit(0)
        """,
    )
    assert "kept" in [finding["holder"] for finding in leaks(memwhy.diagnose(PYTHON, job))]


def test_a_slow_forward_pass_with_no_optimizer_gets_no_warning(memwhy):
    job = memwhy.script("""
        import os, time, torch
        class Deep(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.layer = torch.nn.Conv2d(16, 16, 3, padding=1)
            def forward(self, x):
                return self.run_layers(x)
            def run_layers(self, x):
                for _ in range(70):
                    x = self.layer(x).sin()
                    time.sleep(0.1)
                os._exit(0)
        Deep()(torch.rand(4, 16, 128, 128))
        """)
    report = memwhy.diagnose(PYTHON, job)
    assert (leaks(report), report["warnings"]) == ([], [])
    (note,) = [note for note in report["notes"] if note["cause"] == "undecided"]
    assert (note["holder"], "forward pass" in note["evidence"]) == ("run_layers(): x", True)
