"""In gVisor's sandbox, and in a container that is killed as a whole."""

import json
import os
import shlex
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from harness import COMMAND, INSTALLED, LEAK, MIB, PYTHON, wait_until

SANDBOX = ["runsc", "--network=none", "--ignore-cgroups", "do"]


def in_gvisor(memwhy, job, flags=""):
    """Returns the job's output and the report. The sandbox's files end with it."""
    if not shutil.which("runsc") or subprocess.run([*SANDBOX, "true"]).returncode != 0:
        pytest.skip("gVisor cannot run here")
    run = shlex.join(map(str, [COMMAND, "run", "-qo", "/tmp/job", *flags.split(), PYTHON, job]))
    script = f"export PYTHONPATH={INSTALLED['PYTHONPATH']}; {run} >&2; {COMMAND} report /tmp/job"
    done = subprocess.run(
        [*SANDBOX, "sh", "-c", f"{script} --json"], capture_output=True, text=True
    )
    return done.stderr, json.loads(done.stdout)


def test_under_gvisor_a_leak_is_named_and_a_reserve_is_not(memwhy):
    job = """
        import memwhy, mmap
        reserve = mmap.mmap(-1, 2 << 30, mmap.MAP_PRIVATE)
        leak()
        print("asked:", memwhy.report().verdict)
        """
    output, report = in_gvisor(memwhy, memwhy.script(LEAK, job))
    (finding,) = report["findings"]
    assert (finding["holder"], finding["site"]["function"]) == ("kept", "leak")
    assert report["ledger"]["parts"]["live"] / MIB == pytest.approx(100, rel=0.15)
    assert report["ledger"]["total"] < 220 * MIB
    assert "gVisor" in report["processes"]["not_fully_seen"][0]["reason"]
    assert "asked: growing" in output


def test_under_gvisor_the_limit_ends_a_job(memwhy):
    job = memwhy.script(LEAK, "while True: leak()")
    _, report = in_gvisor(memwhy, job, "--limit 150M --heap steady")
    assert report["attempts"][0]["stopped_by"] == "limit"


def test_under_gvisor_what_workers_inherit_counts_once(memwhy):
    job = """
        import os, time
        data = b"x" * (200 << 20)
        for _ in range(3):
            if os.fork() == 0:
                sum(data[::4096]), time.sleep(3.5), os._exit(0)
        for _ in range(3):
            os.wait()
        """
    _, report = in_gvisor(memwhy, memwhy.script(job), "--limit 500M")
    assert (report["exit"]["code"], report["verdict"]) == (0, "steady")
    assert report["ledger"]["total"] < 450 * MIB


@pytest.fixture
def message(memwhy):
    path = memwhy.folder / "termination-log"
    path.touch()
    return path


def test_the_diagnosis_comes_before_all_of_the_container_is_killed(memwhy, cgroup, message):
    job = "import signal\nleak(), leak(), kept.append(b'x' * (70 << 20)), signal.pause()"
    command = [COMMAND, "run", "--termination-message", message, PYTHON, memwhy.script(LEAK, job)]
    log = memwhy.folder / "log"
    limited = cgroup(310 * MIB)
    with (
        log.open("w") as stream,
        subprocess.Popen([*limited, *command], cwd=memwhy.folder, stderr=stream),
    ):
        try:
            wait_until(lambda: "diagnosis so far" in log.read_text())
        finally:
            members = [int(pid) for pid in Path(limited[-1]).read_text().split()]
            for number in (signal.SIGSTOP, signal.SIGKILL):
                for pid in members:
                    with suppress(ProcessLookupError):
                        os.kill(pid, number)
    for text in (log.read_text(), message.read_text()):
        assert "of its 310 MiB limit" in text
        assert "held by       kept" in text
    assert message.stat().st_size <= 4096


def test_the_termination_message_is_the_report_only_if_memory_ran_out(memwhy, message):
    flags = f"--quiet --termination-message {message}"
    memwhy.run(PYTHON, memwhy.script(LEAK, "leak(), time.sleep(2)"), flags=flags)
    assert message.read_text() == ""
    job = memwhy.script(LEAK, "leak()", name="\x1b[2J.py")
    memwhy.run(PYTHON, job, flags=f"{flags} --limit 80M")
    assert message.read_text().startswith("memwhy: OUT OF MEMORY")
    assert "?[2J.py" in message.read_text()


def test_the_jobs_own_termination_message_stays(memwhy, message):
    job = memwhy.script(LEAK, f"open({str(message)!r}, 'w').write('bad batch'); leak()")
    memwhy.run(PYTHON, job, flags=f"--termination-message {message} --limit 80M")
    assert message.read_text() == "bad batch"


def test_rays_threshold_is_the_limit_where_a_raylet_runs(memwhy):
    memwhy.run("true")
    whole = memwhy.report()["limit"]
    raylet = shutil.copy(shutil.which("sleep"), memwhy.folder / "raylet")
    memwhy.run(raylet, "1.5", env={"RAY_memory_usage_threshold": "0.8"})
    assert memwhy.report()["limit"] == pytest.approx(0.8 * whole)
    memwhy.run("true", flags="--limit 50%")
    assert memwhy.report()["limit"] == pytest.approx(0.5 * whole)
