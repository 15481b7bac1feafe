"""The job's streams, signals and status are what they would be without memwhy."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import COMMAND, LEAK, MIB, PYTHON, program, status_of, wait_until

ALLOCATORS = ["", "libjemalloc.so.2", "libtcmalloc_minimal.so.4"]
COUNT_SIGNALS = """
import signal, sys, time
got = []
signal.signal(int(sys.argv[1]), lambda *_: got.append(1))
print("ready", flush=True)
while not got:
    time.sleep(0.01)
time.sleep(0.5)
print(len(got))
"""


def child_of(supervisor, name):
    def find():
        children = Path(f"/proc/{supervisor}/task/{supervisor}/children").read_text().split()
        return [int(child) for child in children if status_of(child)["Name"] == name]

    return wait_until(find)[0]


def test_streams_and_status_are_the_jobs(memwhy):
    done = memwhy.run("sh", "-c", "cat; echo oops >&2; exit 42", input="hello")
    assert (done.returncode, done.stdout) == (42, "hello")
    assert done.stderr.startswith("oops\n")
    assert memwhy.report()["exit"] == {"code": 42, "signal": None, "out_of_memory": False}


def test_death_by_signal_is_passed_up(memwhy):
    assert memwhy.run("sh", "-c", "kill -TERM $$").returncode == -signal.SIGTERM
    assert memwhy.report()["exit"] == {"code": None, "signal": 15, "out_of_memory": False}


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
def test_a_signal_arrives_once(memwhy, send, number):
    job = memwhy.script(COUNT_SIGNALS)
    with memwhy.start(PYTHON, job, str(int(number)), start_new_session=True) as running:
        running.stdout.readline()
        send(running.pid, number)
        assert running.communicate(timeout=60)[0] == "1\n"
    assert running.returncode == 0


def test_a_signal_arrives_once_if_all_are_suspended_just_after_it(memwhy):
    def suspend(pid):
        os.kill(pid, signal.SIGSTOP)
        wait_until(lambda: status_of(pid)["State"].startswith("T"))

    job = memwhy.script("""
        import signal, time
        got = []
        signal.signal(signal.SIGUSR1, lambda *_: got.append(1))
        print(flush=True), input(), time.sleep(0.5), print(len(got))
        """)
    with memwhy.start(PYTHON, job, start_new_session=True) as running:
        running.stdout.readline()
        suspend(child_of(running.pid, "signal-witness"))  # So memwhy is caught asking it.
        os.killpg(running.pid, signal.SIGUSR1)
        wait_until(lambda: int(status_of(running.pid)["ShdPnd"], 16) == 0)
        suspend(running.pid)
        os.killpg(running.pid, signal.SIGCONT)
        assert running.communicate("\n", timeout=60)[0] == "1\n"


def test_the_job_inherits_no_descriptor_or_signal_state_of_ours(memwhy):
    for command in (["ls", "/proc/self/fd"], ["grep", "^Sig[BI]", "/proc/self/status"]):
        alone = subprocess.run(command, capture_output=True, text=True, check=True)
        assert memwhy.run(*command).stdout == alone.stdout


def test_closed_streams_stay_closed(memwhy):
    job = "test -e /proc/$$/fd/1 || test -e /proc/$$/fd/2 || exit 5"
    script = f'"$0" run --output "$1" sh -c \'{job}\' <&- >&- 2>&-'
    assert subprocess.run(["sh", "-c", script, COMMAND, memwhy.recording]).returncode == 5
    assert memwhy.report()["exit"]["code"] == 5


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_the_allocator_keeps_its_contract(memwhy, allocator):
    done = memwhy.run(program("contract"), env={"LD_PRELOAD": allocator})
    assert (done.returncode, done.stdout) == (0, "ok\n")


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_the_job_outlives_the_recorder(memwhy, blow):
    rest = "print(flush=True); input(); leak(); subprocess.run('true'); print('done'); exit(3)"
    with memwhy.start(PYTHON, memwhy.script(LEAK, "import subprocess", rest)) as running:
        running.stdout.readline()
        os.kill(child_of(running.pid, "memwhy-recorder"), blow)
        output, errors = running.communicate("\n", timeout=60)
    assert (running.returncode, output) == (3, "done\n")
    assert ("the recorder ended early" in errors) == (blow == signal.SIGKILL)


def test_a_limit_on_file_size_does_not_kill_the_job(memwhy):
    done = memwhy.run("sh", "-c", "ulimit -f 1; /bin/echo fine | cat")
    assert (done.returncode, done.stdout) == (0, "fine\n")


def test_memwhy_runs_inside_memwhy(memwhy):
    job = memwhy.script(LEAK, "leak()")
    done = memwhy.run(COMMAND, "run", "--output", "inner.memwhy", PYTHON, job)
    assert done.returncode == 0
    assert "held by       kept" in memwhy("report", "inner.memwhy").stdout


def test_tracemalloc_runs_alongside(memwhy):
    job = memwhy.script("""
        import time, tracemalloc
        rows = []
        for step in range(150):
            if step % 50 == 10:
                tracemalloc.start()
            if step % 50 == 20:
                assert tracemalloc.get_traced_memory()[0] > 1 << 20
                tracemalloc.stop()
            rows.extend((step, n / 7) for n in range(4000))
            time.sleep(0.02)
        """)
    assert memwhy.diagnose(PYTHON, job)["verdict"] == "growing"


@pytest.mark.slow
def test_small_objects_are_still_sampled_once_tracemalloc_has_stopped(memwhy):
    job = memwhy.script("""
        import time, tracemalloc
        def fill(rows, steps):
            for step in range(steps):
                rows.extend((step, n / 7) for n in range(4000))
                time.sleep(0.02)
        tracemalloc.start()
        fill(first := [], 100)
        tracemalloc.stop()
        fill(second := [], 250)
        """)
    sampled = memwhy.diagnose(PYTHON, job)["peak"]["lines"][0]["bytes"]
    assert sampled > 100 * MIB
