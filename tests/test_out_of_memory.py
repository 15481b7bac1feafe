"""Limits, warnings, kills and restarts."""

import json
import signal
import subprocess
from pathlib import Path

import pytest
from harness import JOBS, LEAK, MIB, PYTHON, ROOT, leaks

ENDLESS = "while True: leak()"
SUDDEN = "import time; print('start', flush=True); data = b'x' * (300 << 20); time.sleep(60)"


def test_a_limit_ends_the_job_after_one_warning(memwhy):
    done = memwhy.run(PYTHON, memwhy.script(LEAK, ENDLESS), flags="--limit 250 MiB")
    assert done.returncode == -signal.SIGKILL
    (warning,) = [line for line in done.stderr.splitlines() if "warning" in line]
    assert "250 MiB limit in about" in warning
    assert "held by kept" in warning
    assert "passed the --limit of 250 MiB" in done.stderr
    report = memwhy.report()
    assert report["exit"]["out_of_memory"]
    assert (report["limit"], report["findings"][0]["holder"]) == (250 * MIB, "kept")


def test_climbing_retention_gets_a_warning(memwhy):
    done = memwhy.run(PYTHON, JOBS / "shrunk_buffers.py", flags="--limit 1G")
    assert "freed but kept by malloc" in done.stderr.split("warning:")[1].splitlines()[0]


def test_a_limit_counts_shared_pages_once_and_files_not_at_all(memwhy):
    job = memwhy.script("""
        import mmap, os, subprocess, time
        data = b"x" * (100 << 20)
        with open("data", "w+b") as file:
            file.write(data), file.flush()
            mapped = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        sum(mapped[::4096])
        children = [os.fork() or time.sleep(2) or os._exit(0) for _ in range(5)]
        for _ in range(200):
            subprocess.run("true")
        for child in children:
            os.waitpid(child, 0)
        """)
    is_disk = subprocess.check_output(["stat", "-fc%T", memwhy.folder]) != b"tmpfs\n"
    assert memwhy.run(PYTHON, job, flags=f"--limit {160 if is_disk else 260}M").returncode == 0


def test_the_kernels_kill_is_diagnosed(memwhy, cgroup):
    done = memwhy.run(PYTHON, memwhy.script(LEAK, ENDLESS), under=cgroup(250 * MIB))
    report = memwhy.report()
    assert report["exit"] == {"code": None, "signal": 9, "out_of_memory": True}
    assert (report["limit"], report["findings"][0]["holder"]) == (250 * MIB, "kept")
    (victim,) = report["processes"]["killed_for_memory"]
    assert f"OOM killer killed {victim['name']} (pid {victim['pid']})" in done.stderr


def test_a_search_near_the_limit_gives_way_and_says_so(memwhy, cgroup):
    job = """
        import os
        dataset = [[] for _ in range(3_000_000)]
        resident = int(open("/proc/self/statm").read().split()[1]) * 4096
        ballast = b"x" * ((558 << 20) - resident)
        time.sleep(2)
        for _ in range(160):
            kept.append(b"x" * (1 << 17)), time.sleep(0.03)
        os._exit(0)
        """
    report = memwhy.diagnose(PYTHON, memwhy.script(LEAK, job), under=cgroup(600 * MIB))
    (finding,) = [entry for entry in report["findings"] if entry["site"]["function"] == "<module>"]
    assert (finding["holder"], finding["certainty"]) == (None, "likely")
    assert "too little memory was left" in finding["evidence"]


def test_the_kernel_kills_a_search_before_the_job(memwhy, cgroup):
    """The job stops a search, so that it cannot give way, and then takes all the room."""
    job = memwhy.script("""
        import contextlib, os, pathlib, signal, sys, time
        dataset, kept = [[] for _ in range(1_000_000)], []
        def status(pid):
            with contextlib.suppress(OSError):
                return pathlib.Path(f"/proc/{pid}/status").read_text()
            return ""
        def is_large_search(text):
            return "memwhy-search" in text and int(text.split("RssAnon:")[-1].split()[0]) > 16_000
        def stop_a_search():
            for pid in map(int, pathlib.Path(sys.argv[1]).read_text().split()):
                if "RssAnon" in (text := status(pid)) and is_large_search(text):
                    os.kill(pid, signal.SIGSTOP)
                    time.sleep(0.1)
                    if "(stopped)" in status(pid):
                        return pid
        while not (search := stop_a_search()):
            kept.append(b"x" * (1 << 17)), time.sleep(0.01)
        while "(stopped)" in status(search):
            kept.append(b"x" * (1 << 17))
        kept.clear()
        time.sleep(1)
        os.kill(os.getpid(), signal.SIGKILL) if sys.argv[2:] else print("done")
        """)
    under = cgroup(600 * MIB)
    done = memwhy.run(PYTHON, job, under[-1], under=under)
    assert (done.returncode, done.stdout) == (0, "done\n")
    # That kill is in the cgroup's count, and must not be taken for the job's.
    memwhy.run(PYTHON, job, under[-1], "and be killed", under=under, flags="--quiet")
    assert memwhy.report()["exit"] == {"code": None, "signal": 9, "out_of_memory": False}


def test_a_killed_loader_worker_is_named(memwhy, cgroup):
    job = """
        import contextlib, os, pathlib, torch
        # Or the kernel may kill the parent too, if that allocates while the worker is dying.
        score = pathlib.Path("/proc/self/oom_score_adj")
        with contextlib.suppress(OSError):
            score.write_text("-1000")
        class Leaky(torch.utils.data.IterableDataset):
            def __iter__(self):
                score.write_text("0")
                print(os.getpid(), flush=True)
                while True:
                    kept.append(b"x" * (4 << 20))
                    yield time.sleep(0.03) or 0
        list(torch.utils.data.DataLoader(Leaky(), num_workers=1, multiprocessing_context="fork"))
        """
    done = memwhy.run(*cgroup(1000 * MIB), PYTHON, memwhy.script(LEAK, job))
    assert f"OOM killer killed loader worker (pid {int(done.stdout)})" in done.stderr
    report = memwhy.report()
    assert report["exit"] == {"code": 1, "signal": None, "out_of_memory": True}
    assert report["findings"][0]["pids"] == [int(done.stdout)]


def test_another_kill_is_not_blamed_on_memory(memwhy, cgroup):
    job = "import os, time; data = b'x' * (50 << 20); time.sleep(1); os.kill(os.getpid(), 9)"
    done = memwhy.run(PYTHON, "-c", job, flags="--restart 2", under=cgroup(250 * MIB))
    assert "restart" not in done.stderr
    assert memwhy.report()["exit"] == {"code": None, "signal": 9, "out_of_memory": False}


@pytest.mark.slow
def test_a_restarted_job_ends_with_the_same_weights(memwhy, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # Threads that spin crawl on a busy machine.
    job = [PYTHON, ROOT / "examples/resumable.py"]
    alone = subprocess.run(job, cwd=memwhy.folder, capture_output=True, text=True, check=True)
    done = memwhy.run(*job, flags="--limit 1200M --restart 9")
    assert (done.returncode, done.stdout) == (0, alone.stdout)
    report = memwhy.report()
    *stopped, last = report["attempts"]
    assert {attempt["stopped_by"] for attempt in stopped} == {"restart"}
    assert report["exit"] == last["exit"] == {"code": 0, "signal": None, "out_of_memory": False}
    # glibc may keep as much again between the graphs' blocks, and then that ranks first.
    assert [entry["cause"] for entry in leaks(report)] == ["autograd-graph"]
    chosen = memwhy("report", memwhy.recording, "--json", "--attempt", str(len(stopped) + 1))
    assert json.loads(chosen.stdout)["attempt"] == len(stopped) + 1


def test_restarts_are_limited_in_number(memwhy):
    done = memwhy.run(PYTHON, "-c", SUDDEN, flags="--limit 200M --restart 2")
    assert (done.returncode, done.stdout) == (-signal.SIGKILL, "start\n" * 3)


def test_the_kernels_kill_leads_to_a_restart(memwhy, cgroup):
    flags = "--restart 1 --stop-signal WINCH"
    done = memwhy.run(PYTHON, "-c", SUDDEN, flags=flags, under=cgroup(200 * MIB))
    assert (done.returncode, done.stdout) == (-signal.SIGKILL, "start\n" * 2)


def test_the_warning_passes_a_shell_and_the_whole_tree_ends_after_the_grace(memwhy):
    job = memwhy.script("""
        import os, signal, subprocess, time
        if os.path.exists("warned"):
            exit()
        signal.signal(signal.SIGUSR1, lambda *_: open("warned", "w").close())
        print(subprocess.Popen(["sleep", "600"], start_new_session=True).pid, flush=True)
        data = b"x" * (180 << 20)
        while True: time.sleep(0.05)
        """)
    flags = "--limit 200M --restart 3 --stop-signal USR1 --grace 1s"
    done = memwhy.run("sh", "-c", '"$0" "$1"; true', PYTHON, job, flags=flags)
    assert done.returncode == 0
    assert not Path(f"/proc/{int(done.stdout)}").exists()
    assert len(memwhy.report()["attempts"]) == 2


@pytest.mark.parametrize("ending", ["exit(3)", "raise MemoryError"])
def test_other_failures_are_not_restarted(memwhy, ending):
    done = memwhy.run(PYTHON, "-c", f"print('start'); {ending}", flags="--limit 1G --restart 3")
    assert done.stdout == "start\n"


def test_a_job_that_was_told_to_end_is_not_restarted(memwhy):
    job = memwhy.script("""
        import signal, time
        signal.signal(signal.SIGUSR1, lambda *_: print("warned", flush=True))
        data = b"x" * (180 << 20)
        while True: time.sleep(0.05)
        """)
    with memwhy.start(PYTHON, job, flags="--limit 200M --restart 3 --stop-signal USR1") as running:
        running.stdout.readline()
        running.terminate()
        assert running.communicate(timeout=60)[0] == ""
    assert running.returncode == -signal.SIGTERM
