"""The heap, under real programs."""

import re
import signal
import subprocess

import pytest
from harness import COMMAND, JOBS, LEAK, LIBRARIES, MIB, PYTHON, ROOT, interpreters, leaks, program

POLICIES = ["steady", "lean"]
HAZARDS = """semantics untouched sparse vast_realloc deepbind address_limit locked_pages one_thread
    descriptors fork_shares_no_cache main_thread_ends signal_handlers small_blocks"""
WATCHERS = {
    "ucx_patching_code": {"UCX_MEM_MMAP_HOOK_MODE": "bistro"},
    "ucx_patching_got": {"UCX_MEM_MMAP_HOOK_MODE": "reloc"},
    "interposer": {"LD_PRELOAD": str(program("libmapping_interposer.so"))},
}
NO_HUGE_PAGES = (
    "import ctypes, os, sys; ctypes.CDLL(None).prctl(41, 1, 0, 0, 0);"
    "os.execv(sys.argv[1], sys.argv[1:])"
)
GAUGES = """
import resource, time
def resident():
    return int(open("/proc/self/statm").read().split()[1]) * 4096 >> 20
def hungry_step(count=100):
    return len([b"x" * (3 << 20) for _ in range(count)])
def until(condition, meanwhile):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        meanwhile()
def fill_cache():
    until(lambda: resident() > 300, hungry_step)
"""


def succeeds(done):
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return done.stdout


def hazard(name, *prefix):
    command = [*prefix, program("heap_hazards"), name]
    return subprocess.run(command, cwd=program(""), capture_output=True, text=True, timeout=180)


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("name", HAZARDS.split())
def test_a_hazard_is_survived(name, policy):
    assert succeeds(hazard(name, COMMAND, "exec", "--heap", policy)) == "ok\n"


@pytest.mark.parametrize("name", ["semantics", "deepbind", "fork_shares_no_cache"])
def test_without_huge_pages(name):
    assert succeeds(hazard(name, PYTHON, "-c", NO_HUGE_PAGES, COMMAND, "exec")) == "ok\n"


def test_a_double_free_aborts():
    assert hazard("double_free", COMMAND, "exec").returncode == -signal.SIGABRT


@pytest.mark.parametrize("below", ["", "libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
@pytest.mark.parametrize("command", [["exec"], ["run", "--heap", "lean"]])
def test_the_allocator_keeps_its_contract(memwhy, command, below):
    done = memwhy(*command, program("contract"), env={"LD_PRELOAD": below})
    assert (done.returncode, done.stdout) == (0, "ok\n")


@pytest.mark.parametrize("watcher", WATCHERS)
@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("command", ["exec", "run"])
def test_a_registration_cache_hears_of_every_new_page(memwhy, command, policy, watcher):
    done = memwhy(command, "--heap", policy, program("registration_cache"), env=WATCHERS[watcher])
    assert (done.returncode, done.stdout) == (0, "ok\n"), done.stderr


def test_a_watcher_that_patches_only_the_plt_finds_its_slots():
    command = ["readelf", "--relocs", "--wide", LIBRARIES / "libmemwhy_heap.so"]
    slots = re.findall(r"JUMP_SLOT +\w+ (\w+)", subprocess.check_output(command, text=True))
    assert {"mmap", "munmap", "madvise", "mremap"} <= set(slots)


def test_exec_becomes_the_job_and_leaves_no_file(memwhy):
    with subprocess.Popen(
        [COMMAND, "exec", "sh", "-c", "echo $$; exit 7"], stdout=subprocess.PIPE, cwd=memwhy.folder
    ) as running:
        assert int(running.stdout.read()) == running.pid
    assert running.returncode == 7
    assert not list(memwhy.folder.iterdir())


def test_the_library_works_from_its_printed_path(memwhy):
    preload = {"LD_PRELOAD": memwhy("heap-path").stdout.strip()}
    job = [PYTHON, memwhy.script(GAUGES, "fill_cache()")]
    succeeds(subprocess.run(job, env=preload, capture_output=True, text=True))
    mistyped = subprocess.run(["true"], env={**preload, "MEMWHY_HEAP": "laen"}, capture_output=True)
    assert b"MEMWHY_HEAP is not steady or lean" in mistyped.stderr


def test_the_advised_heap_gives_the_sizes_that_were_forecast(memwhy):
    job = memwhy.script("""
        import time
        def size(name):
            return int(open("/proc/self/status").read().split(name)[1].split()[0]) >> 10
        weights, pins = b"w" * (100 << 20), []
        len(b"x" * (8 << 20))  # Once it has freed this, glibc keeps smaller blocks in its heap.
        for _ in range(6):
            batch = []
            for _ in range(100):
                batch.append(b"x" * (3 << 20))
                time.sleep(0.002)
            pins.append(b"p" * (1 << 20))
            del batch
            time.sleep(0.6)
        print(size("VmRSS:"), size("VmHWM:"))
        """)
    findings = memwhy.diagnose(PYTHON, job)["findings"]
    (advice,) = [one["advice"] for one in findings if one["cause"] == "allocator-retention"]
    assert "memwhy exec --heap lean" in advice
    forecast = re.search(r"Expect about (\d+) MiB there, and a peak of about (\d+) MiB", advice)
    measured = succeeds(memwhy("exec", "--heap", "lean", PYTHON, job)).split()
    assert list(map(int, forecast.groups())) == pytest.approx(list(map(int, measured)), rel=0.15)


def test_the_cache_gives_way_to_the_limit_of_the_whole_job(memwhy):
    job = memwhy.script(
        GAUGES,
        """
        import subprocess, sys
        fill_cache()
        child = "import time; kept = [(b'x' * (1 << 20), time.sleep(0.005)) for _ in range(250)]"
        with subprocess.Popen([sys.executable, "-c", child]) as other:
            until(lambda: other.poll() is not None, lambda: hungry_step(1))
        """,
    )
    done = memwhy.run(PYTHON, job, flags="--heap steady --limit 450M")
    assert done.returncode == 0, done.stderr


def test_the_limit_still_ends_a_job_on_the_heap(memwhy):
    job = memwhy.script(
        GAUGES, "kept = [(b'x' * (1 << 20), time.sleep(0.005)) for _ in range(900)]"
    )
    memwhy.run(PYTHON, job, flags="--heap steady --limit 200M")
    assert memwhy.report()["exit"]["out_of_memory"]


def test_lean_gives_pages_back_at_once(memwhy):
    job = memwhy.script(GAUGES, "for _ in range(9): hungry_step(); assert resident() < 30")
    succeeds(memwhy("exec", "--heap", "lean", PYTHON, job))


@pytest.mark.parametrize(
    ("size", "block"),
    [(24 << 10, "bytearray(size)"), (3 << 10, "bytearray(size)"), (3 << 10, "json.loads(text)")],
)
def test_threads_that_take_turns_do_not_each_keep_their_small_blocks(memwhy, size, block):
    job = f"""
        from concurrent.futures import ThreadPoolExecutor
        import json
        pins, size = [], {size}
        text = json.dumps("line\\n" * (size // 5))
        def load():
            blocks = []
            for _ in range(20):
                blocks += [{block} for _ in range((2 << 20) // size)]
                pins.append(bytearray(1500))
                time.sleep(0.002)
        threads = [ThreadPoolExecutor(1) for _ in range(10)]
        for thread in threads * 2:
            thread.submit(load).result()
        print(resident())
        """
    script = memwhy.script(GAUGES, job)
    assert int(subprocess.check_output([PYTHON, script])) > 200
    assert int(succeeds(memwhy("exec", PYTHON, script))) < 110


def test_the_cache_gives_way_to_memory_that_is_not_from_malloc(memwhy):
    job = """
        import mmap
        fill_cache()
        pool = mmap.mmap(-1, 300 << 20, mmap.MAP_PRIVATE)
        for _ in range(30):
            pool.write(b"x" * (10 << 20))
            time.sleep(0.05)
        assert resident() < 450
        """
    succeeds(memwhy("exec", PYTHON, memwhy.script(GAUGES, job)))


@pytest.mark.parametrize("meanwhile", ["time.sleep(0.1)", "hungry_step(3)"])
def test_steady_gives_back_what_the_phase_does_not_need(memwhy, meanwhile):
    job = memwhy.script(
        GAUGES, f"fill_cache(); until(lambda: resident() < 40, lambda: {meanwhile})"
    )
    succeeds(memwhy("exec", PYTHON, job))


@pytest.mark.parametrize("python", interpreters(range(12, 15)))
def test_python_does_not_warn_of_threads_when_it_forks(memwhy, python):
    job = """
        import os
        for _ in range(3):
            fill_cache()
            if os.fork() == 0:
                os._exit(0)
            os.wait()
        """
    succeeds(memwhy("exec", python, "-W", "always::DeprecationWarning", memwhy.script(GAUGES, job)))


def test_the_caches_of_eight_workers_cause_no_kill(memwhy, cgroup):
    job = """
        import multiprocessing
        def work(turn):
            for _ in range(6):
                with turn:
                    hungry_step(5), time.sleep(0.03), hungry_step(100)
        context = multiprocessing.get_context("fork")
        turn = context.Lock()
        workers = [context.Process(target=work, args=(turn,)) for _ in range(8)]
        for worker in workers: worker.start()
        for worker in workers: worker.join()
        assert [worker.exitcode for worker in workers] == [0] * 8
        """
    succeeds(memwhy("exec", *cgroup(600 * MIB), PYTHON, memwhy.script(GAUGES, job)))


def test_the_ledger_shows_the_cache_and_does_not_call_it_retention(memwhy):
    job = """
        fill_cache()
        end = time.monotonic() + 3.5
        until(lambda: time.monotonic() > end, lambda: (b"x" * 99_999, time.sleep(0.01)))
        small = [bytes(3000) for _ in range(20_000)]
        time.sleep(0.6)
        """
    memwhy.run(PYTHON, memwhy.script(GAUGES, job), flags="--heap steady")
    report = memwhy.report()
    assert report["verdict"] == "steady"
    # The cache gives way to the 57 MiB of small blocks, just before or after the highest reading.
    assert 300 - 57 - 10 < report["ledger"]["parts"]["heap_cache"] / MIB < 330


@pytest.mark.parametrize("below", ["", "libjemalloc.so.2"])
def test_a_leak_is_diagnosed_on_the_heap(memwhy, below):
    job = memwhy.script(LEAK, "leak()")
    memwhy.run(PYTHON, job, flags="--heap steady", env={"LD_PRELOAD": below})
    (finding,) = memwhy.report()["findings"]
    assert (finding["cause"], finding["holder"]) == ("held", "kept")


def test_a_graph_is_followed_on_the_heap(memwhy):
    job = JOBS / "custom_function.py"
    memwhy.run(PYTHON, job, flags="--heap lean")
    assert [entry["cause"] for entry in leaks(memwhy.report())] == ["autograd-graph"]


def test_model_outputs_are_bit_identical(memwhy):
    job = memwhy.script("""
        import hashlib, torch, torchvision
        torch.manual_seed(0)
        model = torchvision.models.resnet18()
        optimizer = torch.optim.SGD(model.parameters(), 0.01)
        data = torch.utils.data.DataLoader(
            torch.rand(12, 3, 96, 96), 4, num_workers=2, multiprocessing_context="fork"
        )
        for batch in data:
            output = model(batch)
            output.square().mean().backward()
            optimizer.step()
            print(hashlib.sha256(output.detach().numpy().tobytes()).hexdigest())
        """)
    alone = subprocess.run([PYTHON, job], capture_output=True, text=True, check=True).stdout
    assert len(set(alone.split())) == 3
    for policy in POLICIES:
        assert memwhy("exec", "--heap", policy, PYTHON, job).stdout == alone


def test_the_benchmark_tells_a_slower_step_from_its_control(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from turns import paired_ratio

    drift = [1 + step % 7 / 10 for step in range(30)]
    noisy = [seconds * (1 + (step % 5 - 2) / 100) for step, seconds in enumerate(drift)]
    control, slower = paired_ratio(noisy, drift), paired_ratio([1.02 * s for s in noisy], drift)
    assert control["low"] < 1 < control["high"] < slower["low"] < 1.02 < slower["high"]
