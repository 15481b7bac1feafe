"""MEMWHY_LOG tells what memwhy decided, and changes nothing for the job."""

import os
import re
import signal
import subprocess

import pytest
from harness import LEAK, PYTHON, wait_until

LOG = {"MEMWHY_LOG": "log"}


def messages(memwhy):
    """Each line's pid and text."""
    pattern = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z (\d+) ([ -~]+)")
    lines = (memwhy.folder / "log").read_text().splitlines()
    return [pattern.fullmatch(line).groups() for line in lines]


def assert_logged(memwhy, *patterns):
    text = "\n".join(message for _, message in messages(memwhy))
    for pattern in patterns:
        assert re.search(pattern, text), text


def test_a_leak_is_followed_from_start_to_end(memwhy):
    job = memwhy.script(LEAK, "import os; print(os.getpid()); leak(); leak()")
    done = memwhy.run(PYTHON, job, env=LOG)
    pid = int(done.stdout)
    assert_logged(
        memwhy,
        f"started the job as pid {pid}",
        f"probe of pid {pid} connected",
        rf"found process 0: pid {pid} \(python",
        "searching process 0",
        "search of process 0 is complete",
        "said: .*kept",
        rf"process 0 ended: pid {pid}",
        "the job exited with 0",
    )
    assert len({pid for pid, _ in messages(memwhy)}) == 2  # The supervisor and the recorder.
    assert "probe of pid" not in done.stderr
    assert (memwhy.folder / "log").stat().st_mode & 0o077 == 0


def test_limits_and_restarts(memwhy):
    job = memwhy.script("import time; kept = b'x' * (200 << 20); time.sleep(60)")
    memwhy.run(PYTHON, job, flags="-q --limit 100M --restart 1", env=LOG)
    assert_logged(memwhy, "said: the job uses", "said: restart 1 of 1", "ended by signal")


def test_a_lost_recorder(memwhy):
    log = memwhy.folder / "log"
    with memwhy.start("cat", env={**os.environ, **LOG}) as running:
        wait_until(lambda: log.exists() and "found process" in log.read_text())
        recorder = next(pid for pid, text in messages(memwhy) if "found process" in text)
        os.kill(int(recorder), signal.SIGKILL)
        assert running.communicate("alive")[0] == "alive"
    assert running.returncode == 0
    assert_logged(memwhy, f"the recorder, pid {recorder}, died or hung")


@pytest.mark.parametrize("verb", [["run", "-q"], ["exec"]])
def test_the_job_gets_no_descriptor_and_lines_are_appended(memwhy, verb):
    command = [*verb, "sh", "-c", "ls /proc/$$/fd", "a\nb\033[2J"]
    without = memwhy(*command)
    assert not (memwhy.folder / "log").exists()
    for _ in range(2):
        done = memwhy(*command, env=LOG)
        assert (done.stdout, done.stderr) == (without.stdout, "")
    assert sum(r"a\x0ab\x1b[2J" in text for _, text in messages(memwhy)) == 2


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("/dev/stdout", "standard streams"),
        ("/dev/stderr", "standard streams"),
        ("output", "standard streams"),
        ("fifo", "not a regular file"),
        ("no/such/log", "No such file"),
    ],
)
def test_the_job_runs_without_a_log_that_cannot_be_used(memwhy, path, reason):
    os.mkfifo(memwhy.folder / "fifo")
    with (memwhy.folder / "output").open("w") as output:
        streams = {"capture_output": False, "stdout": output, "stderr": subprocess.PIPE}
        done = memwhy.run("echo", "ran", flags="-q", env={"MEMWHY_LOG": path}, **streams)
    assert (done.returncode, (memwhy.folder / "output").read_text()) == (0, "ran\n")
    (message,) = done.stderr.splitlines()
    assert reason in message


def test_a_log_at_the_limit_of_file_size_is_left_alone(memwhy):
    (memwhy.folder / "log").write_text("x" * 4096)
    done = memwhy("exec", "echo", "ran", env=LOG, under=["prlimit", "--fsize=4096"])
    assert (done.returncode, done.stdout) == (0, "ran\n")
