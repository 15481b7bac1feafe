"""`memwhy holders`, on processes that were started without memwhy."""

import json
import os
import re
import subprocess
import time
from pathlib import Path

import pytest
from harness import MIB, PYTHON, interpreters

# Under Yama, the test's memwhy is not the job's parent, and needs leave to read it.
OPEN = "import ctypes; ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1), 0, 0, 0)"
WAIT = "import os, sys; print(os.getpid(), flush=True); sys.stdin.read()"


@pytest.fixture
def start(memwhy):
    jobs = []

    def started(code, python=PYTHON, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        jobs.append(subprocess.Popen([python, memwhy.script(code, OPEN, WAIT)], **pipes, **options))
        return str(int(jobs[-1].stdout.readline()))

    yield started
    for job in jobs:
        job.communicate()


def by_name(memwhy, pid):
    done = memwhy("holders", pid, "--json")
    assert done.returncode == 0, done.stderr
    nodes, waiting = {}, json.loads(done.stdout)["holders"]
    while waiting:
        node = waiting.pop(0)
        nodes.setdefault(node["holder"], node)
        waiting += node["holders"]
    return nodes


def mib(node):
    return node["bytes"] / MIB


def test_it_prints_a_tree_by_what_each_object_retains(memwhy, start):
    pid = start("""
        class Trainer: pass
        trainer = Trainer()
        trainer.history = [bytes([1]) * (1 << 20) for _ in range(60)]
        trainer.best = bytearray(b"x") * (20 << 20)
        rows = [str(row) * 100 for row in range(100_000, 150_000)]
        index = dict(enumerate(rows))
        """)
    text = memwhy("holders", pid).stdout
    assert re.search(
        r"\n +80 MiB    trainer +Trainer\n +60 MiB      trainer.history +list, 60 items", text
    )
    nodes = by_name(memwhy, pid)
    assert mib(nodes["trainer.best"]) == pytest.approx(20, abs=0.1)
    (shared,) = [node for node in nodes.values() if node["shared_with"] and mib(node) > 10]
    assert {
        shared["holder"].removesuffix("[...]"),
        shared["shared_with"].removesuffix("[...]"),
    } == {"rows", "index"}
    assert mib(shared) == pytest.approx(32, rel=0.1)


@pytest.mark.parametrize("heap", [[], ["libjemalloc.so.2"]], ids=["glibc", "jemalloc"])
def test_it_counts_tensors_arrays_and_graphs_once_each(memwhy, start, heap):
    job = """
        import numpy, torch
        model = torch.nn.Linear(2048, 2048)
        images = numpy.ones(32 << 20, numpy.uint8)
        untouched = numpy.empty(1 << 30, numpy.uint8)
        total = sum(torch.ones(1024, 1024, requires_grad=True).sum() for _ in range(6))
        """
    nodes = by_name(memwhy, start(job, env={**os.environ, "LD_PRELOAD": " ".join(heap)}))
    sizes = [mib(nodes[name]) for name in ("model", "images", "total")]
    # Where native sizes are guessed, a graph also gets a little of what lies beside it.
    assert sizes == pytest.approx([16, 32, 24], abs=3 if heap else 1)
    assert mib(nodes.get("untouched", {"bytes": 0})) < 5


def test_it_counts_what_lies_in_arrows_pool(memwhy, start):
    pid = start("""
        import pyarrow, pyarrow.compute
        table = pyarrow.table({"noise": pyarrow.compute.random(8 << 20)})
        """)
    assert mib(by_name(memwhy, pid)["table"]) == pytest.approx(64, abs=2)


def test_it_tells_garbage_and_the_variables_of_calls(memwhy, start):
    pid = start("""
        import gc, threading
        gc.disable()
        class Batch: pass
        for _ in range(30):
            batch = Batch()
            batch.own, batch.data = batch, bytes([1]) * (1 << 20)
        ready = threading.Event()
        def load():
            chunk = bytes([1]) * (40 << 20)
            ready.set(), threading.Event().wait()
        threading.Thread(target=load, daemon=True).start(), ready.wait()
        """)
    nodes = by_name(memwhy, pid)
    assert mib(nodes["load(): chunk"]) == pytest.approx(40, abs=0.2)
    assert mib(nodes["(garbage: cycles through Batch)"]) == pytest.approx(29, abs=0.2)


def test_reading_a_forked_worker_copies_and_brings_in_no_page(memwhy, start):
    pid = start("""
        import os
        rows = [[str(row)] for row in range(1_000_000)]
        if os.fork() != 0:
            os._exit(os.wait()[1])
        """)

    def anonymous():
        rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
        return re.findall(r"(?:Anonymous|Private_Dirty): +(\d+)", rollup)

    time.sleep(0.2)  # It goes on from its print to its read.
    before = anonymous()
    assert mib(by_name(memwhy, pid)["rows"]) > 100
    assert anonymous() == before


def test_it_prints_no_data_and_no_escape_from_the_job(memwhy, start):
    pid = start("""
        records = {"".join(["patient", "_7"]): bytes([1]) * (20 << 20)}
        records[4242424242] = bytes([1]) * (9 << 20)
        globals()["red\\x1b[31m"] = type("Blue\\x1b[34m", (list,), {})([bytes([1]) * (20 << 20)])
        """)
    text = memwhy("holders", pid).stdout
    assert ("records" in text, "red" in text, "Blue" in text) == (True, True, True)
    assert not re.search("patient|4242424242|\x1b", text)


@pytest.mark.parametrize("python", interpreters([9]))
def test_it_names_a_python_that_it_cannot_read(memwhy, start, python):
    done = memwhy("holders", start("", python))
    assert (done.returncode, "Python 3.9" in done.stderr) == (2, True)


def test_it_names_a_process_that_is_not_python(memwhy):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as job:
        done = memwhy("holders", str(job.pid))
    assert done.returncode == 2
    assert "it runs cat" in done.stderr or "CAP_SYS_PTRACE" in done.stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
@pytest.mark.parametrize("command", ["holders", "watch"])
def test_it_says_which_permission_is_lacking(memwhy, start, command):
    done = memwhy(command, start(""), under=["setpriv", "--reuid", "65534"], timeout=30)
    assert done.returncode == 2
    assert all(word in done.stderr for word in ("CAP_SYS_PTRACE", "docker exec", "kubectl debug"))
