"""A launcher cannot tell memwhy from its job. Each test runs the job alone too, to show that."""

import contextlib
import fcntl
import os
import select
import signal
import subprocess
from pathlib import Path

import pytest
from harness import COMMAND, LEAK, PYTHON, status_of, wait_until

# The job and a worker each print what they get. The last signal makes them end, and it is taken
# after all that were sent before it. Real-time signals queue, so a second copy cannot hide.
COUNTED, LAST = signal.SIGRTMIN, signal.SIGRTMIN + 1
FAMILY = """
import os, signal
awaited = [signal.SIGRTMIN, signal.SIGRTMIN + 1]
signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
worker = os.fork()
if worker:
    print(os.getpid(), worker, flush=True)
while signal.sigwait(awaited) == awaited[0]:
    os.write(1, b"job\\n" if worker else b"worker\\n")
if worker:
    os.wait()
"""


def state_of(pid):
    try:
        return status_of(pid)["State"][0].replace("Z", "X")
    except (FileNotFoundError, ProcessLookupError):
        return "X"


def await_state(state, *pids):
    wait_until(lambda: all(state_of(pid) in state for pid in pids))


def children_of(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def read_within_a_minute(stream):
    assert select.select([stream], [], [], 60)[0], "nothing came, not even the end of the file"
    return os.read(stream.fileno(), 100)


@pytest.fixture(params=["alone", "watched"])
def wrapper(request, memwhy):
    return [COMMAND, "run", "-o", memwhy.recording] if request.param == "watched" else []


@pytest.fixture
def launch(memwhy, wrapper):
    """Starts a job that first prints its pids, as the leader of a process group by default."""
    with contextlib.ExitStack() as cleanup:

        def kill(handle):
            with contextlib.suppress(ProcessLookupError):
                signal.pidfd_send_signal(handle, signal.SIGKILL)
            os.close(handle)

        def start(*code, **options):
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
            command = [*wrapper, PYTHON, memwhy.script(*code)]
            running = subprocess.Popen(command, **{"process_group": 0, **pipes, **options})
            cleanup.enter_context(running)
            cleanup.callback(running.kill)
            pids = [int(word) for word in running.stdout.readline().split()]
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    cleanup.callback(kill, os.pidfd_open(pid))
            return running, *pids

        yield start


def rest_of(running):
    os.killpg(running.pid, LAST)
    return sorted(running.communicate(timeout=60)[0].decode().split())


@pytest.mark.parametrize("group", [0, None], ids=["leader", "member"])
def test_sigkill_ends_the_job_and_spares_its_children(launch, group):
    running, job, worker = launch(FAMILY, process_group=group)
    running.kill()
    await_state("X", job)
    os.kill(worker, COUNTED)
    assert running.stdout.readline() == b"worker\n"


def test_sigkill_ends_a_job_that_changed_its_user(launch):
    if os.getuid() != 0:
        pytest.skip("only root can change its user")
    running, job = launch("import os; os.setuid(65534); print(os.getpid(), flush=True); input()")
    running.kill()
    await_state("X", job)


def test_sigkill_leaves_a_recording_and_none_of_our_processes(memwhy):
    job = memwhy.script(LEAK, "leak(); print(flush=True); input()")
    with memwhy.start(PYTHON, job, start_new_session=True) as running:
        running.stdout.readline()
        children = children_of(running.pid)
        running.kill()
        await_state("X", *children)
    report = memwhy.report()
    assert report["exit"] is None
    assert report["ledger"]["total"] > 50 << 20


def test_sigkill_to_the_group_ends_the_workers(launch):
    running, job, worker = launch(FAMILY)
    assert os.getpgid(worker) == job
    os.killpg(running.pid, signal.SIGKILL)
    await_state("X", job, worker)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("first", [signal.SIGTERM, signal.SIGKILL])
def test_the_group_can_be_cleaned_up_after_the_job_has_ended(launch, first, number):
    running, job, worker = launch(FAMILY)
    assert os.getpgid(worker) == job
    children = children_of(running.pid)
    running.send_signal(first)
    assert running.wait(60) == -first
    os.killpg(running.pid, number)
    await_state("X", worker, *children)


@pytest.mark.parametrize(
    ("send", "expected"),
    [
        (lambda started, _: os.kill(started, COUNTED), ["job"]),
        (lambda started, _: os.killpg(started, COUNTED), ["job", "worker"]),
        (lambda _, job: os.killpg(job, COUNTED), ["job", "worker"]),
    ],
    ids=["process", "group", "jobs-group"],
)
def test_each_signal_arrives_once(launch, send, expected):
    running, job, _ = launch(FAMILY)
    assert os.getpgid(job) == job
    for _ in range(3):
        send(running.pid, job)
    assert rest_of(running) == sorted(expected * 3)


def test_a_signal_to_every_process_arrives_once(launch):
    running, job, worker = launch(FAMILY)
    everyone = {running.pid, job, worker, *children_of(running.pid)}
    os.kill(running.pid, signal.SIGSTOP)  # So it does not matter how long the sweep takes.
    await_state("T", running.pid, job)
    for pid in everyone:
        os.kill(pid, COUNTED)
    os.kill(running.pid, signal.SIGCONT)
    assert rest_of(running) == ["job", "worker"]


def test_a_queued_signal_keeps_its_value(launch):
    running, _ = launch("""
        import os, signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        print(os.getpid(), flush=True)
        print(signal.sigwaitinfo([signal.SIGUSR1]).si_status)  # It lies where the value does.
        """)
    queue = f"import ctypes; ctypes.CDLL(None).sigqueue({running.pid}, {signal.SIGUSR1}, 42)"
    subprocess.run([PYTHON, "-c", queue], check=True)
    assert running.communicate(timeout=60)[0] == b"42\n"


def test_a_signal_to_the_jobs_parent_reaches_the_launcher(wrapper):
    job = "kill -USR1 $PPID; read line"
    launcher = f"""if True:
        import signal, subprocess, sys, time
        told = []
        signal.signal(signal.SIGUSR1, lambda *_: told.append(1))
        job = subprocess.Popen([*sys.argv[1:], "sh", "-c", {job!r}], stdin=subprocess.PIPE)
        while not told and job.poll() is None:
            time.sleep(0.01)
        job.communicate(b"\\n")
        print(told, job.returncode)
        """
    assert subprocess.check_output([PYTHON, "-c", launcher, *wrapper], timeout=60) == b"[1] 0\n"


@pytest.mark.parametrize("number", [signal.SIGSTOP, signal.SIGTSTP])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_stopping_and_continuing_from_outside(launch, send, number):
    running, job, worker = launch(FAMILY)
    assert os.getpgid(job) == job
    for _ in range(2):
        send(running.pid, number)
        await_state("T", running.pid, job, *([worker] if send is os.killpg else []))
        assert os.WSTOPSIG(os.waitpid(running.pid, os.WUNTRACED)[1]) == number
        assert (state_of(worker) == "T") == (send is os.killpg)
        send(running.pid, signal.SIGCONT)
        await_state("RS", running.pid, job, worker)
    assert (rest_of(running), running.returncode) == ([], 0)


def test_a_stop_just_after_a_continue_wins(launch):
    """As when `bg` wakes a pager. The stop erases those copies of SIGCONT that are still unread."""
    running, job, worker = launch(FAMILY)
    assert os.getpgid(job) == job
    for gap in range(20):
        os.killpg(running.pid, signal.SIGCONT)
        for _ in range(gap % 4):
            os.sched_yield()
        os.killpg(running.pid, signal.SIGTTOU)
        await_state("T", running.pid, job, worker)
    os.killpg(running.pid, signal.SIGCONT)
    assert (rest_of(running), running.returncode) == ([], 0)


def test_a_scheduler_can_suspend_and_resume_every_process(launch):
    running, job, worker = launch(FAMILY)
    everyone = list(dict.fromkeys([job, worker, *children_of(running.pid), running.pid]))
    os.kill(running.pid, signal.SIGSTOP)
    await_state("T", running.pid, job)
    for number in (signal.SIGSTOP, signal.SIGCONT):
        for pid in everyone:
            os.kill(pid, number)
    assert (rest_of(running), running.returncode) == ([], 0)


@pytest.mark.parametrize("group", [0, None], ids=["leader", "member"])
@pytest.mark.parametrize(("number", "status"), [(signal.SIGCONT, 0), (signal.SIGKILL, -9)])
def test_a_job_that_is_stopped_and_woken_by_its_own_pid(launch, number, status, group):
    running, job = launch("import os; print(os.getpid(), flush=True); input()", process_group=group)
    os.kill(job, signal.SIGSTOP)
    await_state("T", running.pid)
    os.kill(job, number)
    running.communicate(b"\n", timeout=60)
    assert running.returncode == status


def test_a_job_that_no_shell_could_continue_does_not_stop(launch):
    code = "import os, signal; print(flush=True); os.killpg(os.getpid(), signal.SIGTSTP); print(1)"
    (running,) = launch(code, process_group=None, start_new_session=True)
    assert running.communicate(timeout=60)[0] == b"1\n"


@pytest.mark.parametrize("group", [0, None], ids=["leader", "member"])
def test_what_the_job_closes_is_closed(launch, memwhy, group):
    reader, writer = os.pipe()
    lock = memwhy.script("", name="lock")
    with lock.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        closed = [0, 1, writer, held.fileno()]
        running, _ = launch(
            "import os, signal; print(os.getpid(), flush=True)",
            f"list(map(os.close, {closed})); signal.pause()",
            pass_fds=closed[2:],
            process_group=group,
        )
    os.close(writer)
    with os.fdopen(reader, "rb") as extra:
        assert read_within_a_minute(running.stdout) == read_within_a_minute(extra) == b""
    writable = select.poll()
    writable.register(running.stdin, 0)
    assert writable.poll(60_000) == [(running.stdin.fileno(), select.POLLERR)]
    wait_until(lambda: subprocess.run(["flock", "-n", lock, "true"]).returncode == 0)
    assert running.poll() is None


def test_a_record_lock_from_before_the_exec_is_kept(memwhy, wrapper):
    launcher = """if True:
        import fcntl, os, sys
        lock = os.open("lock", os.O_RDWR | os.O_CREAT)
        os.set_inheritable(lock, True)
        fcntl.lockf(lock, fcntl.LOCK_EX)
        os.execvp(sys.argv[1], sys.argv[1:])
        """
    command = [PYTHON, "-c", launcher, *wrapper, "sh", "-c", "exec >&-; read line"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=memwhy.folder, **pipes) as running:
        assert read_within_a_minute(running.stdout) == b""
        await_state("S", running.pid)
        with (memwhy.folder / "lock").open("w") as lock, pytest.raises(BlockingIOError):
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
