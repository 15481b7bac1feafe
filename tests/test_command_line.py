"""Commands, options, and what bad input gets."""

import os
import pty
import sqlite3
import subprocess
from pathlib import Path

import pytest
from harness import COMMAND, INSTALLED, LEAK, PYTHON, ROOT, in_namespace, wait_until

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
        (["train.py", "--help"], "did you mean memwhy run train.py?", 2),
        (["--verison"], "memwhy has no option --verison; did you mean --version?", 2),
        (["run", "--limt=8G", "--", "true"], "no option --limt; did you mean --limit?", 2),
        (["report", "--jsno"], "did you mean --json?", 2),
        (["run", "--force", "--output=", "true", "true"], "--output= has no value", 2),
        (["run", "--limit", "1G", "--limit", "2G", "true"], "--limit: At Most 1", 2),
        (["run", "--", "--version"], "--version: command not found", 127),
        (["check", "x", "--max-growth", "10M"], "is not a rate", 2),
        (["check", "missing.memwhy"], "cannot read missing.memwhy", 2),
        (["diff", str(RECORDING), "missing.memwhy"], "cannot read missing.memwhy", 2),
        (["report", str(RECORDING), "--lines", "/etc/passwd"], "no memory from /etc/passwd", 2),
        (["report", str(RECORDING), "--html", "no/page.html"], "cannot write no/page.html", 2),
        (["run", "--profile-lines", "true"], "needs a Python script", 2),
        (["run", "--output", "no/such/folder.memwhy", "true"], "cannot write no/such/folder", 2),
        (["run", "--output", ".", "--force", "true"], "not a regular file", 2),
        (["run", "--output", "-", "true"], "cannot go to standard output", 2),
        (["report", str(RECORDING), "--html", "-", "--json"], "cannot both go to standard", 2),
        (["report", str(RECORDING), "--html", "-", "--lines", "x"], "cannot both go to", 2),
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


JOB_WORDS = ["--limit", "8", "GiB", "--", "-q", "--help", "", "[a,b]", "++", "report", "--x=", "--"]


@pytest.mark.parametrize("ours", ["run -q", "run -q --", "exec", "exec --heap lean --"])
@pytest.mark.parametrize("job", [[PYTHON, "job.py"], ["-m", "job"]])
def test_the_jobs_words_reach_it_untouched(memwhy, ours, job):
    memwhy.script("import sys; print(sys.argv[1:])")
    done = memwhy(*ours.split(), *job, *JOB_WORDS, env=INSTALLED)
    assert done.stdout == f"{JOB_WORDS}\n"


def test_a_job_may_have_the_name_of_one_of_our_commands(memwhy):
    assert memwhy("run", "-q", "diff", "--version").stdout.startswith("diff")


@pytest.mark.parametrize("words", ["8 MiB true", "8 m -q true", "8 MiB -- true", "8M true"])
def test_a_limit_may_be_two_words(memwhy, words):
    assert memwhy("run", "-o", memwhy.recording, "--limit", *words.split()).returncode == 0
    assert memwhy.query("SELECT enforced_limit FROM attempts") == [8 << 20]


def test_the_bounds_of_a_check_may_be_two_words(memwhy):
    bounds = ["--max-peak", "1", "TiB", RECORDING, "--max-growth", "1"]
    assert memwhy("check", *bounds, "TiB/s").returncode == 0
    assert memwhy("check", *bounds, "KiB/h").returncode == 1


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


@pytest.mark.parametrize(
    ("output", "command"),
    [
        ("job.py", ["./job.py"]),
        ("job.py", ["-m", "job"]),
        ("data.csv", ["job.py", "./data.csv"]),
        ("data.csv", ["job.py", "--data=data.csv"]),
        ("log", ["job.py"]),
    ],
)
def test_a_recording_never_replaces_a_file_of_the_commands(memwhy, output, command):
    files = [memwhy.script("'precious'", name=name) for name in ("job.py", "data.csv", "log")]
    with files[2].open("a") as log:
        streams = {"capture_output": False, "stdout": log, "stderr": subprocess.PIPE}
        done = memwhy("run", "--force", "--output", output, *command, **streams)
    assert done.returncode == 2
    assert f"{output} is a file that the command uses" in done.stderr
    assert [file.read_text() for file in files] == ["'precious'"] * 3


READ_ONLY = "mount -t tmpfs -o ro none here && cd here"


@pytest.mark.parametrize(
    "setup",
    [
        READ_ONLY,
        "cd here && rmdir ../here",
        "mount -t tmpfs -o size=4k none here && cd here && head -c 4096 /dev/zero > filler",
    ],
    ids=["read-only", "deleted", "full"],
)
def test_the_default_recording_moves_to_a_folder_that_can_be_written(memwhy, setup):
    (memwhy.folder / "here").mkdir()
    under = in_namespace("--mount", setup=f"cd {memwhy.folder} && {setup}")
    (memwhy.folder / "here").mkdir(exist_ok=True)
    temporary = {"TMPDIR": str(memwhy.folder)}
    done = memwhy("run", "--quiet", "sh", "-c", "exit 4", under=under, env=temporary)
    (memwhy.recording,) = memwhy.folder.glob("sh-*.memwhy")
    assert done.returncode == memwhy.report()["exit"]["code"] == 4
    assert f"; recording in {memwhy.recording}\n" in done.stderr


def test_a_read_only_folder(memwhy):
    (memwhy.folder / "here").mkdir()
    setup = f"cd {memwhy.folder} && {READ_ONLY}"
    under = in_namespace("--mount", setup=setup)
    assert_refused(memwhy("run", "-o", "mine", "true", under=under), "cannot write mine: Read-only")

    done = memwhy("run", "true", under=under, env={"TMPDIR": "/no/such/folder"})
    recording = Path(done.stderr.split("Recorded in ")[1].strip())
    recording.unlink()
    assert recording.parent == Path("/tmp")

    under = in_namespace("--mount", setup=f"{setup} && mount --rbind -o ro /tmp /tmp")
    done = memwhy("run", "-q", "echo", "ran", under=under, env={"TMPDIR": "."})
    assert (done.returncode, done.stdout) == (0, "ran\n")
    assert "no temporary folder can be written; the job runs unrecorded" in done.stderr


def test_the_job_runs_in_a_sandbox_that_forbids_listening(memwhy):
    sandbox = memwhy.script("""
        import ctypes, errno, os, struct, sys
        LOAD, EQUALS, RETURN, LISTEN, FAIL, ALLOW = 0x20, 0x15, 0x06, 50, 0x50000, 0x7FFF0000
        rules = [(LOAD, 0, 0, 0), (EQUALS, 0, 1, LISTEN),
                 (RETURN, 0, 0, FAIL | errno.EPERM), (RETURN, 0, 0, ALLOW)]
        code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
        NO_NEW_PRIVS, SECCOMP, FILTER = 38, 22, 2
        prctl = ctypes.CDLL(None).prctl
        assert prctl(NO_NEW_PRIVS, 1, 0, 0, 0) == 0
        assert prctl(SECCOMP, FILTER, struct.pack("HP", len(rules), ctypes.addressof(code))) == 0
        os.execv(sys.argv[1], sys.argv[1:])
        """)
    done = memwhy.run("sh", "-c", "exit 4", under=[PYTHON, sandbox])
    assert done.returncode == 4
    assert "Operation not permitted; the job runs unrecorded" in done.stderr
    assert not memwhy.recording.exists()


@pytest.mark.parametrize("verb", ["run", "exec"])
def test_a_script_that_can_run_by_its_first_line_does(memwhy, verb):
    script = memwhy.script(f"#!/usr/bin/env -S {PYTHON} -O", "print(__debug__)")
    assert memwhy(verb, "./job.py").stdout == "True\n"
    script.chmod(0o755)
    assert memwhy(verb, "./job.py").stdout == "False\n"
    assert memwhy(verb, "job.py").stdout == "True\n"
    memwhy.script("print(__debug__)")
    assert memwhy(verb, "./job.py").stdout == "True\n"


@pytest.mark.parametrize("line", [f"#! {PYTHON}  -O ", f"#!/usr/bin/env -S A=1 {PYTHON} -B -O"])
def test_profiling_lines_honours_the_first_line(memwhy, line):
    code = "import sys\n@profile\ndef main():\n    print(__debug__, sys.argv)\nmain()"
    memwhy.script(line, code).chmod(0o755)
    done = memwhy.run("./job.py", "-x", flags="--profile-lines")
    assert "False ['./job.py', '-x']" in done.stdout
    assert "Line #" in done.stdout
    memwhy.script("#!/bin/sh", code)
    assert_refused(memwhy.run("./job.py", flags="--profile-lines"), "names no Python")


@pytest.mark.parametrize("text", ["import torch\n", "<!doctype html>\n<title>memwhy</title>\n"])
def test_a_page_replaces_no_other_file(memwhy, text):
    file = memwhy.script(text)
    assert_refused(memwhy("report", RECORDING, "--html", file), "is not a memwhy page")
    assert file.read_text() == text


# How the pages of version 0.1.0 begin.
RELEASED_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'">
<title>memwhy</title>
"""


def test_a_page_goes_to_standard_output_or_replaces_a_page(memwhy):
    page = memwhy("report", RECORDING, "--html", "-").stdout
    assert page.endswith("</html>\n")
    assert not list(memwhy.folder.iterdir())
    assert memwhy("report", RECORDING, "--html", "/dev/stdout").stdout == page
    for before in ("", RELEASED_PAGE, page + "stale"):
        file = memwhy.folder / "page.html"
        file.write_text(before)
        assert memwhy("report", RECORDING, "--html", file).returncode == 0
        assert file.read_text() == page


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
