"""A person at a real shell, on a real terminal."""

import os
import select
import signal
from pathlib import Path

import pexpect
import pytest
from harness import COMMAND, PYTHON, status_of, wait_until

PROMPT = "ready> "


@pytest.fixture
def shell(memwhy):
    environment = {"PS1": PROMPT, "TERM": "dumb", "PATH": "/usr/bin:/bin"}
    options = {"env": environment, "cwd": memwhy.folder, "encoding": "utf-8", "timeout": 60}
    with pexpect.spawn("bash", ["--norc"], echo=False, **options) as bash:
        bash.expect(PROMPT)
        yield bash


@pytest.fixture(params=["alone", "watched"])
def python(request):
    """The words that start a job. It must behave the same with both."""
    return f"{COMMAND} run --quiet {PYTHON}" if request.param == "watched" else PYTHON


def wait_until_reading(pid):
    """Python leaves a handler waiting if its signal comes just before a read that blocks."""
    wait_until(lambda: status_of(pid)["State"].startswith("S"))


def test_ctrl_c_arrives_once_and_ctrl_z_suspends(memwhy, shell):
    job = memwhy.script("""
        import os, signal
        got = []
        signal.signal(signal.SIGINT, lambda *_: got.append(1) or os.write(1, b"interrupted"))
        print("listening as", os.getpid())
        print(input().upper(), len(got))
        exit(5)
        """)
    shell.sendline(f"{COMMAND} run {PYTHON} {job}")
    shell.expect(r"listening as (\d+)\s")
    pid = int(shell.match[1])
    wait_until_reading(pid)
    shell.sendintr()
    shell.expect("interrupted")
    shell.sendcontrol("z")
    shell.expect("Stopped")
    shell.expect(PROMPT)
    wait_until(lambda: status_of(pid)["State"].startswith("T"))  # The shell waits only for memwhy.
    shell.sendline("fg; echo status $?")
    shell.expect("job.py")
    shell.sendline("resumed")
    shell.expect("RESUMED 1")
    shell.expect("status 5")


def test_pdb_works(memwhy, shell):
    job = memwhy.script("answer = 6 * 7\nbreakpoint()\nprint('went on')")
    shell.sendline(f"{COMMAND} run {PYTHON} {job}")
    shell.expect("Pdb")
    shell.sendline("p answer + 100")
    shell.expect("142")
    shell.sendline("continue")
    shell.expect("went on")
    shell.expect("Recorded in")


ASKS = """
import os
print("asking as", os.getpid(), os.tcgetpgrp(0) == os.getpid(), flush=True)
print("got", input().upper())
"""


def asker(shell):
    shell.expect(r"asking as (\d+) \w+\s")
    return int(shell.match[1])


def answer(shell):
    shell.sendline("yes")
    shell.expect("got YES")


def await_stop(pid):
    wait_until(lambda: status_of(pid)["State"].startswith("T"))


def test_a_job_that_leads_its_own_group_has_the_terminal(memwhy, shell, python):
    job = memwhy.script("import os; os.setpgrp(); os.killpg(os.getpid(), 0)", ASKS, "input()")
    shell.sendline(f"{python} {job}")
    shell.expect(r"asking as (\d+) True")
    pid = int(shell.match[1])
    answer(shell)
    wait_until_reading(pid)
    shell.sendintr()
    shell.expect("KeyboardInterrupt")
    shell.expect(PROMPT)
    shell.sendline("echo status $?")
    shell.expect("status 130")


@pytest.mark.parametrize("number", [signal.SIGTSTP, signal.SIGSTOP])
def test_a_job_that_suspends_itself_gives_the_shell_back(memwhy, shell, python, number):
    job = memwhy.script(f"import os; os.kill(os.getpid(), {number})", ASKS)
    shell.sendline(f"{python} {job}; echo status $?")
    shell.expect(f"status {128 + number}")
    shell.sendline("fg")
    shell.expect(r"asking as \d+ True")
    answer(shell)


def test_a_job_that_ignores_ctrl_z_keeps_the_terminal(memwhy, shell, python):
    handle = "import os, signal; signal.signal(signal.SIGTSTP, lambda *_: os.write(1, b'not now'))"
    shell.sendline(f"{python} {memwhy.script(handle, ASKS)}; echo status $?")
    wait_until_reading(asker(shell))
    shell.sendcontrol("z")
    shell.expect("not now")
    answer(shell)
    shell.expect("status 0")


def test_a_background_job_stops_when_it_reads(memwhy, shell, python):
    job = memwhy.script("import os; os.setpgrp()", ASKS)
    shell.sendline(f"{python} {job} & wait $!; echo status $?")
    shell.expect(r"asking as \d+ False")
    shell.expect(f"status {128 + signal.SIGTTIN}")
    shell.sendline("fg")
    answer(shell)


def test_a_running_job_is_brought_to_the_foreground(memwhy, shell, python):
    job = memwhy.script(
        "import os, time; os.setpgrp(); shell = os.getsid(0); print('started', flush=True)",
        "while os.tcgetpgrp(0) == shell: time.sleep(0.01)",
        ASKS,
    )
    shell.sendline(f"{python} {job} &")
    shell.expect("started")
    shell.sendline("fg")
    asker(shell)
    answer(shell)


def test_ctrl_c_and_ctrl_z_reach_the_whole_pipeline(memwhy, shell, python):
    job = memwhy.script("import os; os.setpgrp()", ASKS, "input()")
    reader = "sh -c 'echo reading as $$; cat; exec sleep 600'"
    shell.sendline(f"{python} -u {job} | {reader}")
    shell.expect(r"reading as (\d+)\s")
    other = int(shell.match[1])
    pid = asker(shell)
    answer(shell)
    shell.sendcontrol("z")
    shell.expect("Stopped")
    await_stop(pid), await_stop(other)
    shell.sendline("fg")
    wait_until(lambda: os.tcgetpgrp(shell.child_fd) == pid and status_of(pid)["State"][0] == "S")
    shell.sendintr()
    wait_until(lambda: not Path(f"/proc/{other}").exists())


def test_the_job_and_a_pager_take_turns_at_the_terminal(memwhy, shell, python):
    job = memwhy.script("""
        import os, sys
        os.setpgrp()
        for _ in range(2):
            print("job asks", file=sys.stderr)
            print(input(), flush=True)
            open("turn").read()
        """)
    pager = memwhy.script(
        """
        import sys, termios
        terminal = open("/dev/tty")
        for line in sys.stdin:
            termios.tcsetattr(terminal, termios.TCSANOW, termios.tcgetattr(terminal))
            print("pager asks", flush=True)
            print("got", line.strip(), terminal.readline().strip(), flush=True)
            open("turn", "w").close()
        print("pager asks", flush=True)
        print("got", terminal.readline().upper())
        """,
        name="pager.py",
    )
    os.mkfifo(memwhy.folder / "turn")
    shell.sendline(f"{python} {job} | {PYTHON} {pager}; echo status ${{PIPESTATUS[*]}}")
    for _ in range(2):
        shell.expect("job asks")
        shell.sendline("one")
        shell.expect("pager asks")
        shell.sendline("two")
        shell.expect("got one two")
    shell.expect("pager asks")
    answer(shell)
    shell.expect("status 0 0")


def test_a_shell_can_be_the_job(shell):
    shell.sendline(f"PS1='inner> ' {COMMAND} run bash --norc")
    shell.expect("inner> ")
    shell.sendline("sh -c 'kill -TSTP $$; echo went on'; fg")
    shell.expect(r"\nwent on")
    shell.sendline("suspend")
    shell.expect(PROMPT)
    shell.sendline("fg; echo status $?")
    shell.expect("inner> ")
    shell.sendline("exit 7")
    shell.expect("status 7")


def test_a_script_that_starts_the_job_is_interrupted_with_it(memwhy, shell, python):
    shell.sendline(f"bash -c '{python} {memwhy.script(ASKS)}; echo went on'")
    wait_until_reading(asker(shell))
    shell.sendintr()
    assert shell.expect([PROMPT, "went on"]) == 0


def test_closing_the_terminal_ends_the_job_and_its_workers(memwhy, shell, python):
    job = memwhy.script("""
        import os, time
        os.setpgrp()
        if os.fork() == 0:
            print("asking as", os.getpid(), "worker", flush=True)
        time.sleep(600)
        """)
    shell.sendline(f"{python} {job}")
    worker = os.pidfd_open(asker(shell))
    shell.close()
    assert select.select([worker], [], [], 60)[0]
    os.close(worker)


def test_a_job_whose_shell_has_left_cannot_read(memwhy, shell, python):
    job = memwhy.script("""
        import os
        open("go").read()
        try:
            os.read(os.open("/dev/tty", os.O_RDONLY), 1)
        except OSError as error:
            print(error.strerror)
        """)
    os.mkfifo(memwhy.folder / "go")
    shell.sendline(f"bash --norc -ic '{python} {job} &'; : > go")
    shell.expect("Input/output error")


def test_a_restarted_job_has_the_terminal_again(memwhy, shell):
    first = """
        import os, time
        os.setpgrp()
        if not os.path.exists("tried"):
            open("tried", "w").close()
            data = b"x" * (300 << 20)
            time.sleep(600)
        """
    job = memwhy.script(first, ASKS)
    shell.sendline(f"{COMMAND} run --limit 200M --restart 1 {PYTHON} {job}")
    shell.expect(r"asking as \d+ True")
    answer(shell)
