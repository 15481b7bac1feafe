"""Lines, explain, check, diff and the tutorial."""

import json
import re

import pytest
from harness import JOBS, LEAK, PYTHON, ROOT

RECORDING = ROOT / "tests/recordings/format-1.memwhy"


def test_lines_have_live_peak_and_growing_bytes(memwhy):
    once = "weights = b'w' * (40 << 20)\nscratch = b's' * (80 << 20)\ntime.sleep(0.5); del scratch"
    job = memwhy.script(LEAK, once, "leak()")
    memwhy.run(PYTHON, job)
    rows = memwhy("report", memwhy.recording, "--lines", "job.py").stdout.splitlines()

    def mebibytes(text):
        (row,) = [row for row in rows if text in row]
        return [float(row[at : at + 10].replace("MiB", "").strip() or 0) for at in (5, 15, 25)]

    assert mebibytes("weights =") == [40, 40, 0]
    assert mebibytes("scratch =") == [0, 80, 0]
    assert mebibytes("kept.append") == pytest.approx([100, 100, 100], rel=0.15)


@pytest.mark.parametrize(
    ("bounds", "status"),
    [
        ("", 1),
        ("--max-growth 10 MiB/min", 1),
        ("--max-growth 1G/s", 0),
        ("--max-growth 1G/s --max-peak 100M", 1),
        ("--max-peak=2G", 0),
    ],
)
def test_check_holds_a_leak_to_its_bounds(memwhy, bounds, status):
    assert memwhy("check", RECORDING, *bounds.split()).returncode == status


def test_explain_gives_the_tests_behind_the_verdict_and_each_finding(memwhy):
    done = memwhy("report", RECORDING, "--explain")
    assert done.returncode == 0
    assert "Verdict: growing" in done.stdout
    assert re.search(
        r"yes  what outlived the lifetimes seen there: \d+ MiB \(needs at least 2 MiB\)",
        done.stdout,
    )
    assert "Looked at and dismissed:" in done.stdout
    report = json.loads(memwhy("report", RECORDING, "--json").stdout)
    causes = [entry["cause"] for entry in report["findings"] + report["notes"]]
    assert re.findall(r"^  Cause: (.*)", done.stdout, re.M) == causes


@pytest.mark.parametrize("other", ["--json", "--lines job.py", "--html -"])
def test_explain_does_not_share_standard_output(memwhy, other):
    done = memwhy("report", RECORDING, "--explain", *other.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert "--explain" in done.stderr


def test_check_fails_climbing_retention(memwhy):
    memwhy.run(PYTHON, JOBS / "shrunk_buffers.py")
    done = memwhy("check", memwhy.recording)
    assert (done.returncode, "kept by malloc" in done.stdout) == (1, True)


def test_a_short_run_proves_nothing(memwhy):
    memwhy.run("sleep", "0.5")
    assert memwhy("check", memwhy.recording).returncode == 2
    assert memwhy("check", memwhy.recording, "--max-peak", "1K").returncode == 1
    assert memwhy("diff", RECORDING, memwhy.recording).stdout.startswith("memwhy: CANNOT TELL")
    assert memwhy("diff", memwhy.recording, RECORDING).stdout.startswith("memwhy: WORSE")
    assert memwhy("diff", RECORDING, RECORDING).stdout.startswith("memwhy: NOT FIXED")
