"""Jobs that do unusual things print what they would without memwhy.

Each leaks as it works, so that it is sampled and searched meanwhile.
"""

import os
import shutil
import subprocess

import pytest
from harness import COMMAND, LEAK, LIBRARIES, PYTHON, in_namespace, program

IN_BACKGROUND = """
import threading
leaking = threading.Thread(target=leak)
leaking.start()
def meanwhile(work):
    results = {repr(work())}
    while leaking.is_alive():
        results.add(repr(work()))
    print(results)
"""
JOBS = {
    "closes_descriptors": """
        import os
        meanwhile(lambda: (os.closerange(3, 1024), os.open("/", os.O_RDONLY) in (3, 4)))
        """,
    "changes_folder": "import os; os.chdir('/'); meanwhile(os.getcwd)",
    "forks_from_threads": """
        import concurrent.futures, os
        def fork(_):
            return os.waitpid(os.fork() or os._exit(len(bytes(1 << 20)) >> 18), 0)[1]
        pool = concurrent.futures.ThreadPoolExecutor(4)
        meanwhile(lambda: set(pool.map(fork, range(4))))
        """,
    "vforks_with_no_environment": """
        import subprocess
        meanwhile(lambda: subprocess.run("/usr/bin/env", env={}, capture_output=True))
        """,
    "reloads_a_library": f"""
        import _ctypes, ctypes, os
        def work():
            library = ctypes.CDLL("{program("libdeepbound.so")}", os.RTLD_DEEPBIND)
            library.deep_malloc.restype = malloc.restype = ctypes.c_void_p
            library.deep_free(ctypes.c_void_p(malloc(1 << 20)))
            ctypes.CDLL(None).free(ctypes.c_void_p(library.deep_malloc(1 << 20)))
            _ctypes.dlclose(library._handle)
        malloc = ctypes.CDLL(None).malloc
        meanwhile(work)
        """,
    "greenlets": """
        from greenlet import getcurrent, greenlet
        def dive(depth):
            block = b"x" * (1 << 19)
            if depth:
                return sum(map(dive, [depth - 1]))
            return getcurrent().parent.switch() + len(block)
        def work():
            divers = [greenlet(dive) for _ in range(5)]
            [diver.switch(depth) for depth, diver in enumerate(divers)]
            return [diver.switch(1) for diver in divers]
        meanwhile(work)
        """,
    "asyncio": """
        import asyncio
        async def fetch(size):
            return len(await asyncio.to_thread(bytes, size))
        async def work():
            return await asyncio.gather(*(fetch(size << 18) for size in range(5)))
        meanwhile(lambda: asyncio.run(work()))
        """,
    "subinterpreters": """
        try:
            import _interpreters as interpreters
        except ImportError:
            import _xxsubinterpreters as interpreters
        def work():
            other = interpreters.create()
            interpreters.run_string(other, "data = [bytes(1 << 18) for _ in range(20)]")
            interpreters.destroy(other)
        for _ in range(40):
            work()
            time.sleep(0.05)
        """,
    "coverage": """
        import colorsys, coverage
        def work():
            measure = coverage.Coverage(data_file=None, include=[colorsys.__file__])
            with measure.collect():
                colorsys.rgb_to_hsv(len(bytes(1 << 20)), 2, 3)
            return sorted(measure.get_data().lines(colorsys.__file__))
        meanwhile(work)
        """,
    "torch_compile_and_profiler": """
        import torch
        torch.manual_seed(0)
        model = torch.nn.Linear(512, 512)
        optimizer = torch.optim.SGD(model.parameters(), 0.001)
        compiled = torch.compile(model, backend="aot_eager", fullgraph=True)
        step = torch.compile(optimizer.step, backend="aot_eager")
        with torch.profiler.profile(profile_memory=True, with_stack=False) as profile:
            for _ in range(60):
                kept.append(compiled(torch.rand(512, 512)))
                kept[-1].mean().backward()
                step(), model.eval(), model.train(), time.sleep(0.05)
        print(sum("addmm" in event.name for event in profile.events()) > 59)
        print(model.weight.sum().item())
        """,
}


def assert_unchanged(memwhy, *command, **options):
    alone = subprocess.run(command, cwd=memwhy.folder, capture_output=True, text=True)
    assert alone.returncode == 0, alone.stderr
    done = memwhy.run(*command, flags="--quiet", **options)
    assert (done.returncode, done.stdout) == (0, alone.stdout), done.stderr
    return alone, done


@pytest.mark.parametrize("name", JOBS)
def test_the_output_is_unchanged_and_the_leak_is_found(memwhy, name):
    assert_unchanged(memwhy, PYTHON, memwhy.script(LEAK, IN_BACKGROUND, JOBS[name]))
    report = memwhy.report()
    assert "kept" in [entry["holder"] for entry in report["findings"] + report["notes"]]
    assert memwhy.query("SELECT probed FROM processes WHERE id = 0") == [1]


def test_a_daemon_outlives_memwhy(memwhy):
    job = """
        import os
        if os.fork() or os.setsid() or os.fork():
            os._exit(0)
        leak()
        print(os.system("true"), len(kept))
        """
    assert_unchanged(memwhy, PYTHON, memwhy.script(LEAK, job))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change its user")
def test_a_user_who_cannot_read_our_libraries_sees_no_complaint(memwhy):
    private = memwhy.folder / "private"
    private.mkdir(mode=0o700)
    shutil.copytree(LIBRARIES, private / "lib/memwhy")
    (private / "bin").mkdir()
    shutil.copy(COMMAND, private / "bin")
    job = "import os, subprocess; os.setuid(65534); subprocess.run(['/bin/echo', 'hi'])"
    command = [private / "bin/memwhy", "run", "--quiet", "--heap", "lean", PYTHON, "-c", job]
    done = subprocess.run(command, cwd=memwhy.folder, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "hi\n", "")


@pytest.mark.parametrize("when", ["from the start", "later"])
def test_a_full_disk_and_a_full_dev_shm_cost_only_the_recording(memwhy, when):
    disk = memwhy.folder / "disk"
    disk.mkdir()
    fill = f"(cat /dev/zero > {disk}/filler; cat /dev/zero > /dev/shm/filler; true) 2> /dev/null"
    mount = f"mount -t tmpfs -o size=1m none {disk} && mount -t tmpfs -o size=1m none /dev/shm"
    under = in_namespace("--mount", setup=mount if when == "later" else f"{mount} && {fill}")
    job = memwhy.script(LEAK, f"import os; os.system('{fill}'); leak(); print('done'); exit(4)")
    done = memwhy("run", "--output", disk / "job.memwhy", PYTHON, job, under=under)
    assert (done.returncode, done.stdout) == (4, "done\n")
    assert "disk is full" in done.stderr


def test_memwhy_can_be_pid_1(memwhy):
    job = """
        import os, signal, subprocess
        orphan = int(subprocess.check_output("true & echo $!", shell=True))
        leak()
        print(os.getppid(), os.path.exists(f"/proc/{orphan}"), flush=True)
        os.kill(1, signal.SIGTERM)
        time.sleep(60)
        """
    under = in_namespace("--pid", "--fork", "--mount-proc")
    done = memwhy.run(PYTHON, memwhy.script(LEAK, job), under=under)
    assert (done.returncode, done.stdout) == (128 + 15, "1 False\n")
    assert memwhy.report()["findings"][0]["holder"] == "kept"


def test_the_recording_holds_no_value_from_the_environment(memwhy):
    job = memwhy.script(LEAK, "import os; kept.append({os.environ['TOKEN']: 1}); leak()")
    memwhy.diagnose(PYTHON, job, env={"TOKEN": "open-sesame"})
    assert b"sesame" not in memwhy.recording.read_bytes()
