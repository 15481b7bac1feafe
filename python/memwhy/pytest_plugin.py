"""`pytest --memwhy` repeats each test marked `memwhy`, and fails it if memory grows."""

import gc
import logging
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Generator
from pathlib import Path

import pytest

from memwhy import Report, is_running, step
from memwhy._command import find_command
from memwhy._report import begin_window, end_window

MIB = 1 << 20
WARM_UP_CALLS = 3
MOST_CALLS = 2000
MOST_WINDOWS = 3
MOST_GROWTH = 256 * MIB  # A leaking test is slowed down, so that it takes no more than this.
LEAST_GROWTH = 4 * MIB
HARMLESS = {"allocator-retention", "file-pages", "preallocated"}


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--memwhy", action="store_true", help="check tests marked memwhy for leaks")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "memwhy(repeat=12, seconds=4): with --memwhy, fail if repeating it grows memory"
    )


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    """Starts pytest again under memwhy, as the probe must be there from the start."""
    if not config.getoption("memwhy") or is_running():
        return None
    if capture := config.pluginmanager.getplugin("capturemanager"):
        capture.stop_global_capturing()
    arguments = list(config.invocation_params.args)
    again = sys.orig_argv[1:] if arguments == sys.argv[1:] else ["-m", "pytest", *arguments]
    with tempfile.TemporaryDirectory() as folder:
        run = [find_command(), "run", "--quiet", "--output", f"{folder}/pytest.memwhy", "--"]
        before = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C reaches the child too.
        try:
            return subprocess.run([*run, sys.executable, *again]).returncode
        finally:
            signal.signal(signal.SIGINT, before)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, object, object]:
    result = yield
    marker = item.get_closest_marker("memwhy")
    if marker and item.config.getoption("memwhy"):
        report = repeated(item, *marker.args, **marker.kwargs)
        if shows_growth(report):
            pytest.fail(f"memory grows as this test is repeated\n\n{report}", pytrace=False)
        if report.verdict == "too-short":
            pytest.fail(
                f"memwhy cannot tell; give the marker more seconds\n\n{report}", pytrace=False
            )
    return result


def shows_growth(report: Report) -> bool:
    return any(
        entry.cause not in HARMLESS and entry.bytes_per_second > 0 and entry.bytes >= LEAST_GROWTH
        for entry in report.findings + report.notes
    )


def in_use(report: Report) -> int:
    return sum(report.ledger.parts[part] for part in ("live", "python_arenas", "other_mappings"))


def resident() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096


def call(item: pytest.Item) -> float:
    """Runs the test once, forgets what pytest would keep of it, and returns how long it took."""
    began = time.monotonic()
    item.runtest()
    for handler in logging.getLogger().handlers:
        if type(handler).__name__ == "LogCaptureHandler":
            handler.reset()  # type: ignore[attr-defined]
    gc.collect()
    step()
    return time.monotonic() - began


def repeated(item: pytest.Item, repeat: int = 12, seconds: float = 4) -> Report:
    gc.freeze()  # Which makes each collection cheap.
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda *_, **__: None
            duration = max(call(item) for _ in range(WARM_UP_CALLS))
            for _ in range(MOST_WINDOWS):
                begin_window()
                before = in_use(end_window())
                report = watch(item, repeat, seconds, duration)
                # A stall on a busy machine can make a leak look like a warm-up, so look again.
                if shows_growth(report) or in_use(report) - before < LEAST_GROWTH:
                    break
            return report
    finally:
        gc.unfreeze()


def watch(item: pytest.Item, repeat: int, seconds: float, duration: float) -> Report:
    # An even pace, well within what the machine can do, makes a leak a straight line.
    pause = seconds / max(repeat, min(MOST_CALLS, seconds / (2 * duration)))
    begin_window()
    began, baseline, calls = time.monotonic(), resident(), 0
    while calls < repeat or time.monotonic() < began + seconds:
        took = call(item)
        calls += 1
        earned = began + seconds * (resident() - baseline) / MOST_GROWTH
        time.sleep(max(0, pause - took, earned - time.monotonic()))
    return end_window()
