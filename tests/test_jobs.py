"""Live jobs that need more than a case's truth can say: a second run, or a neighbour."""

import shlex
import subprocess

import pytest
from grader import CASES
from harness import COMMAND, PYTHON, in_own_dev_shm, leaks, source_of
from record import grade_recording, run_case


def without_files(report):
    """PyTorch's pages depend on the page cache, and on whether a reading falls into its exit."""
    return report["ledger"]["total"] - report["ledger"]["parts"]["files"]


def test_retention_names_the_line_that_pins_it_and_a_command_that_cures_it(memwhy):
    case = CASES["causes/pinned_heap"]
    run_case(case, memwhy)
    assert not grade_recording(case, memwhy)
    report = memwhy.report()
    (finding,) = report["findings"]
    assert ".copy()" in source_of(finding)
    command = shlex.split(finding["advice"].split("`")[1])
    assert command == ["memwhy", "exec", "--", PYTHON, str(memwhy.folder / "job.py")]
    cured = memwhy.diagnose(COMMAND, *command[1:])
    assert cured["verdict"] == "steady"
    assert without_files(cured) < without_files(report) - finding["bytes"] / 2


def test_retention_under_tcmalloc_gets_its_own_setting(memwhy):
    job = memwhy.script(
        "import time; data = b'x' * (200 << 20); time.sleep(1); del data; time.sleep(4)"
    )
    preload = {"LD_PRELOAD": "libtcmalloc_minimal.so.4"}
    (finding,) = memwhy.diagnose(PYTHON, job, env=preload)["findings"]
    assert "TCMALLOC_AGGRESSIVE_DECOMMIT=true" in finding["advice"]
    cure = {**preload, "TCMALLOC_AGGRESSIVE_DECOMMIT": "true"}
    assert memwhy.diagnose(PYTHON, job, env=cure)["verdict"] == "steady"


WRITER = """
import pathlib, sys, time
for step in range(130):
    pathlib.Path(sys.argv[1], f"batch-{step}").write_bytes(bytes(1 << 18))
    time.sleep(0.03)
"""


def test_files_written_to_dev_shm_are_a_finding(memwhy):
    (finding,) = leaks(memwhy.diagnose(PYTHON, "-c", WRITER, "/dev/shm", under=in_own_dev_shm()))
    assert finding["cause"] == "shared-memory"
    assert "another of yours could" in finding["evidence"]


def test_a_job_that_writes_to_disk_is_not_blamed_for_anothers_files(memwhy):
    if subprocess.check_output(["stat", "-fc%T", memwhy.folder]) == b"tmpfs\n":
        pytest.skip("the tests' folder is not on a disk")
    job = memwhy.script(WRITER)
    beside = [*in_own_dev_shm(), "sh", "-c", f'"{PYTHON}" "{job}" /dev/shm & "$@"; wait', "sh"]
    assert memwhy.diagnose(PYTHON, job, ".", under=beside)["verdict"] == "steady"
