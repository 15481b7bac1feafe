"""Programs that the probe and the heap cannot work in run as they do alone, and are listed."""

import shutil
import subprocess

import pytest
from harness import LEAK, PYTHON, ROOT

OLD_GLIBC = ROOT / ".old-glibc/x86_64-conda-linux-gnu/sysroot"
# Older sanitizers cannot start under the wider address randomisation of newer kernels.
FIXED = ["setarch", "--addr-no-randomize"]
BUILDS = {
    "address": ("cc -fsanitize=address", "sanitizer"),
    "static_address": ("cc -fsanitize=address -static-libasan", "sanitizer"),
    "thread": ("cc -fsanitize=thread", "sanitizer"),
    "static_thread": ("cc -fsanitize=thread -static-libtsan", "sanitizer"),
    "leak": ("cc -fsanitize=leak", "sanitizer"),
    "musl": ("musl-gcc", "musl"),
    "old_glibc": (
        f"cc --sysroot={OLD_GLIBC} -B{OLD_GLIBC}/usr/lib64 -L{OLD_GLIBC}/usr/lib64 -Wl,"
        f"--disable-new-dtags,-rpath={OLD_GLIBC}/lib64,-I{OLD_GLIBC}/lib64/ld-linux-x86-64.so.2",
        "older than 2.28",
    ),
}


def build(memwhy, kind):
    words = BUILDS[kind][0].split()
    if not shutil.which(words[0]) or (kind == "old_glibc" and not OLD_GLIBC.exists()):
        pytest.skip("scripts/test installs what this needs")
    path = memwhy.folder / "foreign"
    subprocess.run([*words, "-pthread", "-o", path, ROOT / "tests/programs/foreign.c"], check=True)
    return path


def outcome(done):
    return done.returncode, done.stdout, done.stderr


def unseen(memwhy):
    listed = memwhy.report()["processes"]["not_fully_seen"]
    return {entry["name"]: entry["reason"] for entry in listed}


@pytest.mark.parametrize("kind", BUILDS)
def test_it_runs_as_the_command(memwhy, kind):
    program = build(memwhy, kind)
    alone = (7, "child\nparent\n", "")
    assert outcome(subprocess.run([*FIXED, program], capture_output=True, text=True)) == alone
    assert outcome(memwhy("exec", program, under=FIXED)) == alone
    for flags in "--quiet", "--quiet --heap lean":
        assert outcome(memwhy.run(program, flags=flags, under=FIXED)) == alone
        assert BUILDS[kind][1] in unseen(memwhy)["foreign"]


@pytest.mark.parametrize("kind", ["address", "musl"])
def test_it_runs_as_a_child_and_is_listed_once(memwhy, kind):
    job = f"import os; print({{os.system('{build(memwhy, kind)} > /dev/null') for _ in range(5)}})"
    done = memwhy.run(PYTHON, memwhy.script(LEAK, job, "leak()"), under=FIXED)
    assert (done.returncode, done.stdout) == (0, f"{{{7 << 8}}}\n"), done.stderr
    assert list(unseen(memwhy)) == ["foreign"]
    assert memwhy.report()["findings"][0]["holder"] == "kept"


@pytest.mark.parametrize("how", ["run", "exec"])
def test_a_sanitizer_still_finds_faults_and_keeps_the_users_options(memwhy, how):
    options = {"ASAN_OPTIONS": "exitcode=42"}
    done = memwhy(how, build(memwhy, "address"), "overflow", env=options, under=FIXED)
    assert done.returncode == 42
    assert "heap-buffer-overflow" in done.stderr


def test_a_sanitizer_can_be_preloaded_into_python(memwhy):
    runtime = subprocess.check_output(["cc", "-print-file-name=libasan.so"], text=True).strip()
    script = f"LD_PRELOAD={runtime}:$LD_PRELOAD ASAN_OPTIONS=detect_leaks=0 {PYTHON} -c 'print(1)'"
    assert outcome(memwhy.run("sh", "-c", script, flags="--quiet", under=FIXED)) == (0, "1\n", "")
    assert "sanitizer" in str(unseen(memwhy))
