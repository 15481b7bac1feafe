"""Commands, options, and what bad input gets."""

import os
import pty
import sqlite3
import subprocess

import pytest
from harness import COMMAND, LEAK, PYTHON, ROOT, wait_until

RECORDING = ROOT / "tests/recordings/format-1.memwhy"


def assert_refused(done, text, status=2):
    assert done.returncode == status
    assert done.stdout == ""
    assert len(done.stderr.splitlines()) == 1
    assert text in done.stderr


@pytest.mark.parametrize(
    ("arguments", "text", "status"),
    [
        (["run"], "no command was given", 2),
        (["run", "--", "no-such-program"], "no-such-program: command not found", 127),
        (["run", "missing.py"], "missing.py: no such file", 127),
        (["run", "/etc/passwd"], "not an executable file", 126),
        (["run", "--outptu", "x", "true"], "no option --outptu; did you mean --output?", 2),
        (["report", "x", "--jsno"], "did you mean --json?", 2),
        (["reprot", "x"], "did you mean report?", 2),
        (["train.py"], "did you mean memwhy run train.py?", 2),
        (["check", "x", "--max-growth", "10M"], "is not a rate", 2),
        (["check", "missing.memwhy"], "cannot read missing.memwhy", 2),
        (["diff", str(RECORDING), "missing.memwhy"], "cannot read missing.memwhy", 2),
        (["report", str(RECORDING), "--lines", "/etc/passwd"], "no memory from /etc/passwd", 2),
        (["report", str(RECORDING), "--html", "no/page.html"], "cannot write no/page.html", 2),
        (["run", "--profile-lines", "true"], "needs a Python script", 2),
        (["run", "--output", "no/such/folder.memwhy", "true"], "cannot write no/such/folder", 2),
        (["run", "--output", ".", "--force", "true"], "not a regular file", 2),
        (["run", "--limit", "8", "true"], "has no unit", 2),
        (["run", "--limit", "1,5G", "true"], "is not a size", 2),
        (["run", "--limit", "0", "true"], "is under 1 MiB", 2),
        (["run", "--restart", "-1", "true"], "--restart", 2),
        (["run", "--stop-signal", "TREM", "true"], "is not a signal", 2),
        (["run", "--grace", "soon", "true"], "is not a time", 2),
        (["exec"], "no command was given", 2),
        (["exec", "--heap", "system", "true"], "system not in {steady,lean}", 2),
        (["exec", "no-such-program"], "no-such-program: command not found", 127),
        (["report", "missing.memwhy"], "cannot read missing.memwhy", 2),
        (["report", "."], "not a regular file", 2),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(memwhy, arguments, text, status):
    assert_refused(memwhy(*arguments), text, status)
    assert not list(memwhy.folder.iterdir())


def test_every_command_has_an_example(memwhy):
    listing = memwhy("--help").stdout.split("Subcommands:")[1].split("\n\n")[0]
    commands = [line.split()[0] for line in listing.strip("\n").splitlines()]
    assert "check" in commands
    for command in commands:
        assert f"memwhy {command}" in memwhy(command, "--help").stdout.split("Example")[1]


def test_a_script_whose_interpreter_is_missing(memwhy):
    script = memwhy.script("#!/no/such/shell\n", name="job")
    script.chmod(0o755)
    assert_refused(memwhy.run(script), "its interpreter is missing", 126)
    assert not memwhy.recording.exists()


def test_a_recording_is_replaced_only_with_force(memwhy):
    memwhy.recording.write_text("precious")
    assert_refused(memwhy("run", "--output", memwhy.recording, "touch", "ran"), "--force")
    assert memwhy.recording.read_text() == "precious"
    assert not (memwhy.folder / "ran").exists()
    assert memwhy.diagnose("true")["verdict"] == "too-short"
    assert memwhy.recording.stat().st_mode & 0o077 == 0


def change(path, sql):
    path.write_bytes(RECORDING.read_bytes())
    database = sqlite3.connect(path)
    database.executescript(sql)
    database.close()


@pytest.mark.parametrize(
    ("spoil", "text"),
    [
        (lambda path: path.write_bytes(b""), "is empty"),
        (lambda path: path.write_text("epoch,loss\n" * 100), "is not a memwhy recording"),
        (lambda path: change(path, "PRAGMA application_id = 7"), "is not a memwhy recording"),
        (lambda path: path.write_bytes(RECORDING.read_bytes()[:9000]), "truncated or damaged"),
        (lambda path: path.write_bytes(RECORDING.read_bytes()[:-1]), "truncated or damaged"),
        (lambda path: change(path, "UPDATE stacks SET caller = id"), "truncated or damaged"),
        (lambda path: change(path, "DROP TABLE usage"), "truncated or damaged"),
        (lambda path: change(path, "PRAGMA user_version = 99"), "from a newer memwhy"),
    ],
)
def test_a_bad_recording_gets_one_message(memwhy, spoil, text):
    spoil(memwhy.recording)
    assert_refused(memwhy("report", memwhy.recording), text)


def test_a_format_1_recording_opens_whole(memwhy):
    memwhy.recording.write_bytes(RECORDING.read_bytes())
    report = memwhy.report()
    assert report["exit"] == {"code": 0, "signal": None, "out_of_memory": False}
    assert report["verdict"] == "growing"
    finding = report["findings"][0]
    assert (finding["cause"], finding["holder"]) == ("view-pins-base", "evaluator.embeddings")
    assert finding["site"]["file"].endswith("validate.py")


def test_scripts_and_modules_use_the_active_python_and_keep_their_options(memwhy):
    memwhy.script("import sys; print(sys.prefix, sys.argv[1:])")
    venv = memwhy.folder / "venv"
    subprocess.run([PYTHON, "-m", "venv", "--without-pip", venv], check=True)
    for command in (["job.py"], ["-m", "job"]):
        done = memwhy("run", *command, "--force", "--help", env={"VIRTUAL_ENV": str(venv)})
        assert done.stdout == f"{venv} ['--force', '--help']\n"
    assert len(list(memwhy.folder.glob("job-*.memwhy"))) == 2


def test_a_running_job_and_a_killed_one_can_be_reported(memwhy):
    job = memwhy.script(LEAK, "leak()\nprint(flush=True)\nwhile True: leak()")
    with memwhy.start(PYTHON, job, start_new_session=True) as running:
        try:
            running.stdout.readline()
            wait_until(lambda: any(entry["holder"] for entry in memwhy.report()["findings"]))
        finally:
            os.killpg(running.pid, 9)
        running.communicate()
    report = memwhy.report()
    assert report["exit"] is None
    assert report["findings"][0]["holder"] == "kept"


def on_terminal(memwhy, **variables):
    memwhy.recording.write_bytes(RECORDING.read_bytes())
    ours, theirs = pty.openpty()
    environment = {"TERM": "xterm", **variables}
    subprocess.run(
        [COMMAND, "report", memwhy.recording], stdout=theirs, env=environment, check=True
    )
    text = os.read(ours, 1 << 16).decode()
    os.close(ours)
    os.close(theirs)
    return text


def test_the_report_is_one_screen_and_coloured_only_on_a_terminal(memwhy):
    assert "\033[" in on_terminal(memwhy)
    assert "\033[" not in on_terminal(memwhy, NO_COLOR="1")
    piped = memwhy("report", memwhy.recording).stdout
    assert piped.startswith("memwhy: memory is GROWING")
    assert "\033[" not in piped
    assert len(piped.splitlines()) <= 24


def test_names_from_the_job_stay_text(memwhy):
    job = memwhy.script(LEAK, "leak()", name="é\033[2J\udcff';--.py")
    done = memwhy.run(PYTHON, job)
    assert "é?[2J?';--.py" in done.stderr
    assert "\033" not in done.stderr
    assert memwhy.report()["findings"][0]["site"]["file"].endswith("é\033[2J\ufffd';--.py")
