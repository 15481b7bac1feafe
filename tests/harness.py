"""Runs the built memwhy as a user would."""

import json
import lzma
import os
import sqlite3
import subprocess
import sys
import textwrap
import time
from contextlib import closing
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("MEMWHY_BUILD", ROOT / "build"))
COMMAND = BUILD / "bin/memwhy"
LIBRARIES = BUILD / "lib/memwhy"
JOBS = ROOT / "tests/cases/patterns"
PYTHON = os.environ.get("MEMWHY_JOB_PYTHON", sys.executable)
MIB = 1 << 20
# The environment in which the package and the command seem to be installed.
INSTALLED = {
    "PYTHONPATH": str(ROOT / "python"),
    "PATH": f"{COMMAND.parent}:{Path(PYTHON).parent}:{os.environ['PATH']}",
}

# About 100 MiB in 3 s, with the standard library alone.
LEAK = """
import time
kept = []
def leak():
    for _ in range(100):
        kept.append(bytearray(b"x") * (1 << 20))
        time.sleep(0.03)
"""


class Memwhy:
    def __init__(self, folder):
        self.folder = folder
        self.recording = folder / "run.memwhy"

    def __call__(self, *arguments, env=None, under=(), **options):
        options = {"capture_output": True, "text": True, "timeout": 400, **options}
        environment = {**os.environ, **(env or {})}
        command = [*under, COMMAND, *arguments]
        return subprocess.run(command, cwd=self.folder, env=environment, **options)

    def script(self, *parts, name="job.py"):
        path = self.folder / name
        path.write_text("\n".join(textwrap.dedent(part) for part in parts))
        return path

    def run(self, *command, flags="", **options):
        flags = ["--force", "--output", self.recording, *flags.split()]
        return self("run", *flags, "--", *command, **options)

    def start(self, *command, flags="", **options):
        arguments = [COMMAND, "run", "--output", self.recording, *flags.split(), "--", *command]
        pipes = {name: subprocess.PIPE for name in ("stdin", "stdout", "stderr")}
        return subprocess.Popen(arguments, cwd=self.folder, text=True, **{**pipes, **options})

    def report(self):
        done = self("report", self.recording, "--json")
        assert done.returncode == 0, done.stderr
        report = json.loads(done.stdout)
        assert sum(report["ledger"]["parts"].values()) == report["ledger"]["total"]
        return report

    def query(self, sql):
        """The first column of each row."""
        with closing(sqlite3.connect(self.recording)) as database:
            return [value for value, *_ in database.execute(sql)]

    def diagnose(self, *command, **options):
        done = self.run(*command, **options)
        assert done.returncode == 0, done.stderr
        print(done.stderr[-3000:])
        return self.report()


def program(name):
    return BUILD / "programs" / name


def recorded(memwhy, case):
    """Unpacks a case's stored recording, and returns its path."""
    (packed,) = (ROOT / "tests/recordings").glob(f"{case}.*.memwhy.xz")
    memwhy.recording.write_bytes(lzma.decompress(packed.read_bytes()))
    return memwhy.recording


def package_folder(name):
    """Of a package of the jobs' Python, which is not imported."""
    code = f"import importlib.util as u; print(*u.find_spec('{name}').submodule_search_locations)"
    return Path(subprocess.check_output([PYTHON, "-c", code], text=True).strip())


def leaks(report):
    return [entry for entry in report["findings"] if entry["cause"] != "allocator-retention"]


def source_of(entry):
    return Path(entry["site"]["file"]).read_text().splitlines()[entry["site"]["line"] - 1]


def functions_of(entry):
    return [frame["function"] for frame in entry["stack"]]


def in_namespace(*flags, setup="true"):
    words = ["unshare", *flags, "sh", "-c", f'{setup} && exec "$@"', "sh"]
    if subprocess.run([*words, "true"], capture_output=True).returncode != 0:
        pytest.skip("no such namespace can be made here")
    return words


def in_own_dev_shm():
    """The machine's /dev/shm is seen by the jobs of all tests that run meanwhile."""
    return in_namespace("--mount", setup="mount -t tmpfs none /dev/shm")


def status_of(pid):
    return dict(
        line.split(":\t", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines()
    )


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return result


def find_pythons(name):
    """Every interpreter of this name in MEMWHY_TEST_PYTHONS, on PATH, or under pyenv."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    named = [Path(path) for path in os.environ.get("MEMWHY_TEST_PYTHONS", "").split()]
    on_path = [Path(folder, name) for folder in [*os.get_exec_path(), "/usr/bin"]]
    paths = [*named, *on_path, *sorted(pyenv.glob(f"versions/*/bin/{name}"))]
    real = [path for path in paths if path.name == name and "shims" not in path.parts]
    return sorted({path.resolve() for path in real if path.exists()})


def interpreters(minors, slow=()):
    """A test parameter for each Python of these versions, and a skip for a version with none.

    A second build of one version, such as Debian's static one beside pyenv's, is tested too.
    The versions in `slow` go to the slow set.
    """
    parameters = []
    for minor in minors:
        name = f"python3.{minor}"
        marks = [pytest.mark.slow] if minor in slow else []
        missing = pytest.mark.skip(reason=f"{name} is not installed")
        found = [pytest.param(path, id=name, marks=marks) for path in find_pythons(name)]
        parameters += found or [pytest.param(None, id=name, marks=missing)]
    return parameters
