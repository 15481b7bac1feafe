"""`memwhy watch`, on jobs that were started without memwhy."""

import os
import signal
import socket
import subprocess
import threading

import pytest
from harness import COMMAND, MIB, PYTHON, wait_until

STEPS = """
import mmap, os, time
def steps():
    print(flush=True)
    for step in range(400):
        time.sleep(0.04)
        yield step
"""


@pytest.fixture
def start(memwhy):
    jobs = []

    def started(code):
        command = [PYTHON, memwhy.script(STEPS, code)]
        options = {"stdout": subprocess.PIPE, "start_new_session": True, "cwd": memwhy.folder}
        jobs.append(subprocess.Popen(command, **options))
        jobs[-1].stdout.readline()
        return jobs[-1]

    yield started
    for job in jobs:
        os.killpg(job.pid, signal.SIGKILL)
        job.wait()


def watch(memwhy, job, *options):
    done = memwhy(
        "watch", str(job.pid), "--output", memwhy.recording, *(options or ["--duration", "5s"])
    )
    assert done.returncode == 0, done.stderr
    print(done.stdout)
    assert "Only `memwhy run` can tell" in done.stdout
    return memwhy.report()


def test_it_gives_the_holder_the_rate_and_the_forecast(memwhy, start):
    job = start("""
        dataset = [str(row) * 20 for row in range(300_000)]
        class Log: rows = []
        for step in steps():
            Log.rows.append([f"{step}{row:1000}" for row in range(1000)])
        """)
    report = watch(memwhy, job)
    (finding,) = report["findings"]
    assert (finding["cause"], finding["holder"], finding["pids"]) == ("held", "Log.rows", [job.pid])
    assert 5 * MIB < finding["bytes_per_second"] < 29 * MIB
    assert report["seconds_to_limit"] > 0
    assert job.poll() is None


def test_it_knows_a_librarys_fault_by_its_holder(memwhy, start):
    job = start("""
        import tarfile
        archive = tarfile.open(os.devnull, "w")
        for step in steps():
            for row in range(200):
                archive.addfile(tarfile.TarInfo(f"{step}{row:2000}"))
        """)
    (finding,) = watch(memwhy, job)["findings"]
    assert finding["package"]["known_fault"] == "tarfile-members"
    assert finding["certainty"] == "likely"


@pytest.mark.slow
def test_it_names_an_autograd_graph(memwhy, start):
    job = start("""
        import torch
        total = 0
        for _ in steps():
            total = total + torch.ones(512, 512, requires_grad=True).sum()
        """)
    (finding,) = watch(memwhy, job, "--duration", "14s")["findings"]
    assert (finding["cause"], finding["holder"]) == ("autograd-graph", "total")


def test_it_names_no_holder_for_a_native_leak(memwhy, start):
    job = start("""
        import ctypes
        text = b"x" * (1 << 20)
        for _ in steps():
            ctypes.CDLL(None).strdup(text)
        """)
    (finding,) = watch(memwhy, job)["findings"]
    assert (finding["cause"], finding["holder"]) == ("unknown", None)
    assert "native code" in finding["evidence"]


def test_it_names_the_leak_in_each_worker_of_a_server(memwhy):
    application = """
        responses = {}
        def serve(environment, start_response):
            responses[len(responses)] = b"x" * (1 << 18)
            start_response("200 OK", [])
            return [b"ok"]
        """
    memwhy.script(application, name="shop.py")
    command = [PYTHON, "-m", "gunicorn", "--workers", "3", "--bind", "unix:socket", "shop:serve"]
    server = subprocess.Popen(command, cwd=memwhy.folder)
    over = threading.Event()

    def ask():
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(f"/proc/{server.pid}/cwd/socket")
            connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
            return connection.recv(100)

    def browse():
        while not over.wait(0.025):
            ask()

    clients = [threading.Thread(target=browse) for _ in range(6)]
    try:
        wait_until((memwhy.folder / "socket").exists)
        wait_until(ask)
        for client in clients:
            client.start()
        (finding,) = watch(memwhy, server, "--duration", "9s")["findings"]
    finally:
        over.set()
        for client in filter(threading.Thread.is_alive, clients):
            client.join()
        server.terminate()
        server.wait()
    assert (finding["holder"], len(finding["pids"])) == ("shop.responses", 3)


def test_it_sees_workers_copy_pages(memwhy, start):
    job = start("""
        rows = [[f"{row:400}" for row in range(2000)] for _ in range(200)]
        if os.fork() == 0:
            for step in steps():
                [len(row) for row in rows[step % 200]]
        os.wait()
        """)
    assert [entry["cause"] for entry in watch(memwhy, job)["findings"]] == ["copy-on-write"]


def test_what_a_worker_had_before_is_not_called_a_copy(memwhy, start):
    job = start("""
        if os.fork() == 0:
            own = b"x" * (200 << 20)
            list(steps())
        os.wait()
        """)
    report = watch(memwhy, job)
    assert (report["verdict"], report["notes"]) == ("steady", [])
    assert 200 * MIB < report["ledger"]["total"] < 230 * MIB


def test_it_sees_shared_memory_and_file_pages(memwhy, start):
    job = start("""
        with open("data", "w+b") as file:
            file.truncate(100 << 20)
            data = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        data[::4096]
        segments = []
        for _ in steps():
            segments.append(mmap.mmap(-1, 1 << 20))
            segments[-1].write(bytes(1 << 20))
        """)
    report = watch(memwhy, job)
    assert [entry["cause"] for entry in report["findings"]] == ["shared-memory"]
    on_disk = subprocess.check_output(["stat", "-fc%T", memwhy.folder]) != b"tmpfs\n"
    assert not on_disk or [entry["cause"] for entry in report["notes"]] == ["file-pages"]


def test_it_ends_with_the_job(memwhy, start):
    job = start("print(flush=True); time.sleep(3)")
    assert watch(memwhy, job, "--force")["exit"] == {
        "code": None,
        "signal": None,
        "out_of_memory": False,
    }


def test_ctrl_c_gives_the_report_and_spares_the_job(memwhy, start):
    job = start("list(steps())")
    command = [COMMAND, "watch", str(job.pid), "-o", memwhy.recording]
    watcher = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    wait_until(memwhy.recording.exists)
    watcher.send_signal(signal.SIGINT)
    assert "Recorded in" in watcher.communicate(timeout=30)[0]
    assert (watcher.returncode, job.poll()) == (0, None)


def test_bad_input_is_named(memwhy):
    finished = subprocess.Popen(["true"])
    finished.wait()
    over = threading.Event()
    thread = threading.Thread(target=over.wait)
    thread.start()
    errors = {
        finished.pid: "no running process",
        thread.native_id: "is a thread",
        "train.py": "train.py",
    }
    results = {message: memwhy("watch", str(pid)) for pid, message in errors.items()}
    over.set()
    for message, done in results.items():
        assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert not list(memwhy.folder.iterdir())
