"""Runs cases under memwhy, and stores their recordings with nothing of this machine in them."""

import argparse
import fcntl
import hashlib
import lzma
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from fnmatch import fnmatch
from pathlib import Path

import pytest
from grader import CASES, Case, grade
from harness import BUILD, PYTHON, ROOT, Memwhy, find_pythons, in_own_dev_shm
from simulated_gpu import HAS_GPU, simulated_gpu
from torchsharp import build_program

RECORDINGS = ROOT / "tests/recordings"
ENVIRONMENTS = Path(tempfile.gettempdir()) / "memwhy-cases"


def python_for(case: Case) -> str:
    """A case with pinned packages gets an environment of its own, which is kept for later runs."""
    if "requires" not in case.truth:
        return PYTHON
    version, packages = case.truth["python"], case.truth["requires"]
    folder = ENVIRONMENTS / hashlib.sha256(repr((version, packages)).encode()).hexdigest()[:12]
    python = str(folder / "bin/python")
    ENVIRONMENTS.mkdir(exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "ready").exists():
            bases = find_pythons(f"python{version}")
            if not bases:
                pytest.skip(f"no Python {version} was found")
            uv = [sys.executable, "-m", "uv", "--quiet"]
            subprocess.run([*uv, "venv", "--clear", "--python", bases[0], folder], check=True)
            if packages:
                subprocess.run([*uv, "pip", "install", "--python", python, *packages], check=True)
            (folder / "ready").touch()
    return python


def stage(case: Case, folder: Path) -> list[str | Path]:
    """Copies a job to a name that tells nothing about it, and returns the command that runs it."""
    if (common := case.job.with_name("common.py")).exists():
        shutil.copy(common, folder)
    if case.job.suffix == ".cs":
        source = shutil.copyfile(case.job, folder / "job.cs")
        mode = case.name.partition("/")[2].removesuffix("-fixed")
        return [*build_program(source, folder / "built"), mode]
    if not case.job.is_dir():
        return [python_for(case), shutil.copyfile(case.job, folder / "job.py")]
    if not shutil.which("dotnet"):
        pytest.skip("no .NET SDK is on PATH")
    source = shutil.copytree(case.job, folder / "source")
    options = ["-c", "Release", "-o", str(folder / "built"), "--disable-build-servers"]
    subprocess.run(["dotnet", "build", "--verbosity", "quiet", source, *options], check=True)
    return ["dotnet", folder / "built/job.dll"]


def run_case(case: Case, memwhy: Memwhy) -> None:
    command = stage(case, memwhy.folder) + case.truth.get("arguments", [])
    under = in_own_dev_shm() if case.truth.get("own_dev_shm") else ()
    environment = case.truth.get("environment", {})
    if case.truth.get("gpu") == "simulated" or ("gpu" in case.truth and not HAS_GPU):
        environment = environment | simulated_gpu(memwhy.folder)
    flags = f"--limit {case.truth['limit']}" if "limit" in case.truth else ""
    done = memwhy.run(*command, flags=flags, env=environment, under=under)
    assert (done.returncode != 0) == case.truth.get("fails", False), done.stderr


def grade_recording(case: Case, memwhy: Memwhy) -> list[str]:
    return grade(case, memwhy.report(), memwhy("report", memwhy.recording).stdout)


def neutral_paths(job_folder: Path, job_python: str = PYTHON) -> dict[str, str]:
    """This machine's folders, longest first, and what stands for each in a stored recording.

    The diagnosis tells the user's code from libraries by what follows them, such as site-packages.
    """
    ask = "import sys; print(sys.prefix); print(sys.base_prefix)"
    venv, python = subprocess.check_output([job_python, "-c", ask], text=True).splitlines()
    folders: dict[str | Path, str] = {
        Path.home(): "/home/user",
        tempfile.gettempdir(): "/tmp",
        ROOT: "/opt/source",
        BUILD: "/opt/memwhy",
        venv: "/opt/venv",
        python: "/opt/python",
        job_folder: "/project",
    }
    if dotnet := shutil.which("dotnet"):
        folders[Path(dotnet).resolve().parent] = "/opt/dotnet"
    paths = {
        f"{spelling}/": f"{neutral}/"
        for folder, neutral in folders.items()
        for spelling in (os.path.normpath(folder), os.path.realpath(folder))
        if spelling not in ("/", "/usr", neutral)
    }
    return dict(sorted(paths.items(), key=lambda pair: -len(pair[0])))


def scrub(recording: Path, paths: dict[str, str]) -> None:
    def neutral(text: str) -> str:
        for path, replacement in paths.items():
            text = text.replace(path, replacement)
        return text

    text_columns = """SELECT tables.name, columns.name
        FROM sqlite_master AS tables, pragma_table_info(tables.name) AS columns
        WHERE columns.type = 'TEXT'"""
    with closing(sqlite3.connect(recording, isolation_level=None)) as database:
        database.create_function("neutral", 1, neutral)
        for table, column in database.execute(text_columns).fetchall():
            database.execute(
                f"UPDATE {table} SET {column} = neutral({column}) WHERE {column} LIKE '%/%'"
            )
        database.execute("UPDATE attempts SET host = 'host'")
        database.execute("VACUUM")  # Freed pages would keep the old text.


def stored_path(case: Case) -> Path:
    """The name has a digest of what was run, since a recording fits no other job's lines."""
    run = [case.source, case.truth.get("arguments"), case.truth.get("environment")]
    run += [case.truth[key] for key in ("python", "requires") if key in case.truth]
    digest = hashlib.sha256(repr(run).encode()).hexdigest()[:6]
    return RECORDINGS / f"{case.name}.{digest}.memwhy.xz"


def store(case: Case, memwhy: Memwhy) -> None:
    scrub(memwhy.recording, neutral_paths(memwhy.folder, python_for(case)))
    for earlier in RECORDINGS.glob(f"{case.name}.*"):
        earlier.unlink()
    path = stored_path(case)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(lzma.compress(memwhy.recording.read_bytes(), preset=6 | lzma.PRESET_EXTREME))


def load(case: Case, memwhy: Memwhy) -> None:
    path = stored_path(case)
    assert path.exists(), f"the job is new or has changed: run scripts/record {case.name}"
    memwhy.recording.write_bytes(lzma.decompress(path.read_bytes()))


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/record", description=__doc__)
    parser.add_argument("names", nargs="*", default=["*"], help="such as 'causes/cycles*'")
    chosen: dict[str, Case] = {}
    for pattern in parser.parse_args().names:
        matches = {name: case for name, case in CASES.items() if fnmatch(name, pattern)}
        if not matches:
            parser.error(f"no case is named {pattern}")
        chosen |= matches
    failures = 0
    for case in chosen.values():
        with tempfile.TemporaryDirectory() as folder:
            memwhy = Memwhy(Path(folder))
            try:
                run_case(case, memwhy)
                store(case, memwhy)
                wrong = grade_recording(case, memwhy)
            except (AssertionError, pytest.skip.Exception) as error:
                wrong = [f"it did not run: {error}"]
        failures += bool(wrong)
        print("WRONG" if wrong else "right", case.name, "; ".join(wrong), flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
