"""A person at a real shell, on a real terminal."""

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
