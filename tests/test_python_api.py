"""The `memwhy` package: marks, reports, @profile, the pytest plugin and the Jupyter kernel."""

import os
import subprocess

import pytest
from harness import INSTALLED, LEAK, MIB, PYTHON, interpreters, leaks

PROFILED = """
import sys
@profile
def work():
    large = b"x" * (64 << 20)
    small = [b"y" * 50_000 + bytes(1) for _ in range(1000)]
    pin = b"z" * 60_000 + bytes(1)
    for _ in range(3):
        pass
    del small
    del large
    return pin
@profile(precision=3)
def batches():
    for _ in range(2):
        yield b"x" * (40 << 20)
if __name__ == "__main__":
    work(), list(batches()), print(sys.argv)
"""


def python(memwhy, *arguments, **variables):
    environment = os.environ | INSTALLED | variables
    options = {"cwd": memwhy.folder, "env": environment, "text": True, "timeout": 300}
    return subprocess.run([PYTHON, *arguments], capture_output=True, **options)


def test_without_memwhy_marks_do_nothing_and_a_report_says_why(memwhy):
    job = """
        import sys, memwhy
        with memwhy.phase("validation"):
            memwhy.step()
        print(memwhy.is_running(), "ctypes" in sys.modules)
        memwhy.report()
        """
    done = python(memwhy, memwhy.script(job))
    assert done.stdout == "False False\n"
    assert "NotRunningError: this process is not under memwhy" in done.stderr


@pytest.mark.parametrize("interpreter", interpreters(range(10, 16)))
def test_any_python_can_ask(memwhy, interpreter):
    job = "import os, memwhy; vars(os).pop('memfd_create', 0); print(memwhy.report().verdict)"
    assert memwhy.run(interpreter, "-c", job, env=INSTALLED).stdout == "too-short\n"


def test_growth_is_told_per_step_and_per_phase_and_the_job_can_ask(memwhy):
    job = memwhy.script("""
        import time, memwhy
        losses, plots = [], []
        for epoch in range(6):
            for _ in range(60):
                losses.append(b"x" * (256 << 10))
                memwhy.step()
                time.sleep(0.02)
            with memwhy.phase("validation"):
                plots.append(b"y" * (7 << 20))
                time.sleep(0.1)
        spike = b"z" * (100 << 20)
        memwhy.report()
        del spike
        report = memwhy.report()
        assert report.peak.total - report.ledger.total > 90 << 20
        assert report.ledger.parts["live"] > 125 << 20
        assert [finding.holder for finding in report.findings] == ["losses", "plots"]
        assert report.findings[0].site.line == 6
        assert "MiB per validation" in str(report), report
        """)
    step, phase = (entry["per"] for entry in leaks(memwhy.diagnose(PYTHON, job, env=INSTALLED)))
    assert step == {"name": "step", "bytes": pytest.approx(MIB / 4, rel=0.2)}
    assert phase == {"name": "validation", "bytes": pytest.approx(7 * MIB, rel=0.15)}


TORCH_EVALUATIONS = """
import time, torch
model = torch.nn.Linear(1024, 1024)
optimizer = torch.optim.SGD(model.parameters(), 0.01)
kept = []
for epoch in range(7):
    model.train()
    for _ in range(15):
        model(torch.rand(8, 1024)).sum().backward(), optimizer.step(), time.sleep(0.07)
    model.eval()
    kept.append(torch.ones(7 << 18))
"""
KERAS_EVALUATIONS = """
import time, keras, numpy as np
class Plots(keras.callbacks.Callback):
    def on_train_batch_end(self, batch, logs=None):
        time.sleep(0.07)
    def on_test_batch_end(self, batch, logs=None):
        kept.append(np.ones(7 << 17))
kept = []
model = keras.Sequential([keras.Input((8,)), keras.layers.Dense(1)])
model.compile("sgd", "mse")
data = np.ones((480, 8)), np.ones(480)
held_out = [part[:8] for part in data]
model.fit(*data, epochs=7, validation_data=held_out, callbacks=[Plots()], verbose=0)
"""


@pytest.mark.parametrize("job", [TORCH_EVALUATIONS, KERAS_EVALUATIONS], ids=["torch", "keras"])
@pytest.mark.slow
def test_evaluations_are_picked_up_unasked(memwhy, job):
    (finding,) = leaks(memwhy.diagnose(PYTHON, memwhy.script(job)))
    assert finding["per"] == {"name": "evaluation", "bytes": pytest.approx(7 * MIB, rel=0.25)}


def test_the_frameworks_can_be_left_alone(memwhy):
    job = memwhy.script(TORCH_EVALUATIONS, "assert not hasattr(model.eval, '__wrapped__')")
    assert leaks(memwhy.diagnose(PYTHON, job, flags="--no-steps"))[0]["per"] is None


def figures(table, text):
    """The increment, occurrences, live and retained of a line."""
    (row,) = [row for row in table.splitlines() if row.endswith(text)]
    return [float(cell) for cell in row[:71].replace("MiB", "").split()[2:]]


@pytest.mark.parametrize("way", ["bare", "imported"])
def test_profile_tells_live_from_retained(memwhy, way):
    if way == "bare":
        job = memwhy.script(PROFILED)
        done = memwhy.run(PYTHON, "-m", "memory_profiler", job, "-x", flags="--profile-lines")
    else:
        job = memwhy.script("from memwhy import profile", PROFILED)
        done = python(memwhy, job, "-x")
    assert str([str(job), "-x"]) in done.stdout, done.stderr
    assert figures(done.stdout, "(64 << 20)") == pytest.approx([64, 1, 64, 0], abs=1)
    assert figures(done.stdout, "del small") == pytest.approx([0, 1, -48, 48], abs=1.5)
    assert figures(done.stdout, "del large") == pytest.approx([-64, 1, -64, 0], abs=1)
    assert figures(done.stdout, "pass")[1] == 3
    assert figures(done.stdout, "(40 << 20)")[2] == pytest.approx(80, abs=1)


def test_profile_does_not_guess_under_another_allocator(memwhy):
    job = memwhy.script("from memwhy import profile", PROFILED)
    assert "?            ?" in python(memwhy, job, LD_PRELOAD="libjemalloc.so.2").stdout


SUITE = """
import logging, warnings, pytest
seen = []
@pytest.mark.memwhy
def test_leaks():
    seen.append(b"x" * 300_000)
@pytest.mark.memwhy
def test_leaks_small_objects():
    seen.append([(n, n / 7) for n in range(1000)])
@pytest.mark.memwhy(repeat=5)
def test_is_noisy_and_healthy():
    cycle = [b"x" * (5 << 20)]
    cycle.append(cycle)
    logging.warning("x" * 99_999), warnings.warn("old" * 9999, DeprecationWarning)
def test_is_not_marked():
    seen.append(bytes(1 << 20))
"""


def test_the_pytest_plugin_fails_only_what_leaks(memwhy):
    memwhy.script(SUITE, name="test_suite.py")
    run = ["-m", "pytest", "-p", "memwhy.pytest_plugin", "--strict-markers", "-q"]
    assert "4 passed" in python(memwhy, *run).stdout
    done = python(memwhy, *run, "--memwhy")
    assert done.returncode == 1
    assert "FF.." in done.stdout
    assert "test_suite.py:6 in test_leaks" in done.stdout
    assert "test_suite.seen" in done.stdout


def test_the_kernel_diagnoses_one_cell(memwhy):
    data = {"JUPYTER_DATA_DIR": str(memwhy.folder), "IPYTHONDIR": str(memwhy.folder)}
    assert memwhy("install-kernel", env=INSTALLED | data | {"VIRTUAL_ENV": ""}).returncode == 0
    cells = [LEAK, "%%memwhy\nleak()", "%%memwhy\ntime.sleep(3)"]
    client = f"""
        from jupyter_client.manager import run_kernel
        with run_kernel(kernel_name="memwhy") as kernel:
            for cell in {cells!r}:
                kernel.execute_interactive(cell, timeout=60)
        """
    first, second = python(memwhy, memwhy.script(client), **data).stdout.split("memwhy: ")[1:]
    assert "GROWING" in first
    assert "held by       kept" in first
    assert "STEADY" in second
