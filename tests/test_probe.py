"""What the probe sees: every way to allocate, in every kind of process and interpreter."""

import subprocess

import pytest
from harness import JOBS, LEAK, MIB, PYTHON, functions_of, interpreters, leaks, program, source_of

WAYS = "malloc calloc realloc posix_memalign aligned_alloc memalign valloc new aligned_new"
MAPPINGS = "mmap mremap munmap syscall"


def assert_one_leak(report, mib=100):
    (finding,) = leaks(report)
    assert finding["bytes"] / MIB == pytest.approx(mib, rel=0.25)
    # Small mappings are sampled, and what the estimate falls short by is left unexplained.
    shortfall = max(0, mib * MIB - finding["bytes"])
    assert report["ledger"]["parts"]["unexplained"] - shortfall < report["ledger"]["total"] / 10
    assert report["ledger"]["parts"]["retained"] < 40 * MIB
    return finding


@pytest.mark.parametrize("way", [*WAYS.split(), *MAPPINGS.split()])
def test_a_plain_program_is_seen(memwhy, way):
    finding = assert_one_leak(memwhy.diagnose(program("leaks"), way))
    assert finding["site"]["file"].endswith("leaks.cpp")
    assert "main" in functions_of(finding)
    assert finding["cause"] == "unknown"


@pytest.mark.parametrize("allocator", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
class TestAboveAnotherAllocator:
    def test_new_is_seen(self, memwhy, allocator):
        report = memwhy.diagnose(program("leaks"), "new", env={"LD_PRELOAD": allocator})
        assert "new char" in source_of(assert_one_leak(report))

    @pytest.mark.slow
    def test_a_script_may_preload_it(self, memwhy, allocator):
        in_use = f"assert '{allocator[:11]}' in open('/proc/self/maps').read()"
        job = memwhy.script(LEAK, in_use, "leak()")
        report = memwhy.diagnose("env", f"LD_PRELOAD={allocator}", PYTHON, job)
        assert assert_one_leak(report)["holder"] == "kept"

    @pytest.mark.slow
    def test_the_search_crosses_native_objects(self, memwhy, allocator):
        report = memwhy.diagnose(PYTHON, JOBS / "custom_function.py", env={"LD_PRELOAD": allocator})
        assert (leaks(report)[0]["cause"], leaks(report)[0]["holder"]) == (
            "autograd-graph",
            "total",
        )


def test_a_mapping_counts_once_if_the_next_mmap_goes_through_syscall(memwhy):
    preload = {"LD_PRELOAD": str(program("libmapping_interposer.so"))}
    assert_one_leak(memwhy.diagnose(program("leaks"), "mmap", env=preload))


def test_raw_mappings_are_unexplained_and_not_retained(memwhy):
    report = memwhy.diagnose(program("leaks"), "instruction")
    assert [entry["cause"] for entry in report["findings"]] == ["unknown"]
    assert report["ledger"]["parts"]["unexplained"] > 50 * MIB  # It lags by two readings of smaps.


def test_what_a_thread_heap_keeps_of_numpy_arrays_is_retained(memwhy):
    job = memwhy.script("""
        import threading, time, numpy as np
        def work():
            np.ones(1 << 21)  # Once it is freed, glibc puts smaller ones in the thread's heap.
            pairs = [(np.ones(700_000), np.ones(20_000)) for _ in range(30)]
            pairs = [small for _, small in pairs]
            time.sleep(4)
        threading.Thread(target=work).start()
        """)
    (finding,) = memwhy.diagnose(PYTHON, job)["findings"]
    assert finding["cause"] == "allocator-retention"
    assert finding["bytes"] > 120 * MIB
    assert max(memwhy.query("SELECT unexplained FROM accounts")) < 16 * MIB


def test_a_native_threads_line_is_inferred_after_a_python_thread_has_ended(memwhy):
    job = memwhy.script("""
        import ctypes, threading, time
        libc, text, native = ctypes.CDLL(None), b"x" * (1 << 20), ctypes.c_ulong()
        for _ in range(100):
            helper = threading.Thread(target=lambda: len(text + text))
            helper.start(), helper.join(), time.sleep(0.03)
            libc.pthread_create(ctypes.byref(native), None, libc.strdup, text), time.sleep(0.01)
            libc.pthread_join(native, None)
        """)
    (finding,) = leaks(memwhy.diagnose(PYTHON, job))
    assert finding["site"]["inferred"]
    assert "libc.pthread_" in source_of(finding)


def test_a_thread_with_a_state_and_no_frames_borrows_its_callers_line(memwhy):
    job = memwhy.script("""
        import _thread, time
        kept = []
        for _ in range(100):
            len(bytes(1 << 20))
            _thread.start_new_thread(kept.extend, (map(b"x".__mul__, [1 << 20]),))
            time.sleep(0.03)
        """)
    (finding,) = leaks(memwhy.diagnose(PYTHON, job))
    assert finding["site"]["inferred"]
    assert finding["site"]["file"] == str(job)


def test_the_users_line_outlasts_a_deep_library_and_a_full_table(memwhy):
    library = memwhy.folder / "site-packages"
    library.mkdir()
    (library / "deep.py").write_text(
        "def descend(path, size):\n"
        "    if path == 1: return b'x' * size\n"
        "    if path % 2: return descend(path // 2, size)\n"
        "    return descend(path // 2, size)\n"
    )
    job = memwhy.script("""
        import deep, random, time
        for _ in range(3000):
            deep.descend(random.getrandbits(300) | 1 << 300, 1 << 18)
        kept = []
        for _ in range(100):
            kept.append(deep.descend(random.getrandbits(300) | 1 << 300, 1 << 20))
            time.sleep(0.03)
        """)
    report = memwhy.diagnose(PYTHON, job, env={"PYTHONPATH": str(library)})
    assert "too many distinct stacks" in report["processes"]["not_fully_seen"][0]["reason"]
    assert "kept.append(" in source_of(assert_one_leak(report))


def test_a_static_program_is_recorded_from_outside(memwhy):
    report = memwhy.diagnose(program("leaks_static"), "malloc")
    assert report["verdict"] == "growing"
    assert report["findings"][0]["site"] is None
    assert report["processes"]["not_fully_seen"][0]["name"] == "leaks_static"
    assert "Not fully seen: leaks_static" in memwhy("report", memwhy.recording).stdout


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver", "subprocess", "exec"])
def test_children_are_followed(memwhy, method):
    job = memwhy.script(
        LEAK,
        """
        import multiprocessing, os, subprocess, sys
        def work():
            print(os.getpid(), flush=True)
            leak()
        if __name__ == "__main__":
            if sys.argv[1] == "work":
                work()
            elif sys.argv[1] == "subprocess":
                subprocess.run([sys.executable, __file__, "work"])
            elif sys.argv[1] == "exec":
                os.execv(sys.executable, [sys.executable, __file__, "work"])
            else:
                multiprocessing.get_context(sys.argv[1]).Process(target=work).start()
        """,
    )
    pid = int(memwhy.run(PYTHON, job, method).stdout)
    finding = assert_one_leak(memwhy.report())
    assert (finding["pids"], finding["holder"]) == ([pid], "kept")


def test_pages_shared_by_fork_count_once(memwhy):
    job = memwhy.script("""
        import os, time
        data = bytearray(b"x") * (200 << 20)
        children = [pid for _ in range(3) if (pid := os.fork()) or time.sleep(3) or os._exit(0)]
        time.sleep(2)
        def pss(pid):
            return int(open(f"/proc/{pid}/smaps_rollup").read().split("Pss:")[1].split()[0]) << 10
        print(sum(map(pss, [os.getpid(), *children])))
        for pid in children:
            os.waitpid(pid, 0)
        """)
    pss = int(memwhy.run(PYTHON, job).stdout)
    report = memwhy.report()
    assert report["verdict"] == "steady"
    assert report["ledger"]["total"] == pytest.approx(pss, rel=0.05)


def test_a_pool_thread_borrows_the_python_line(memwhy):
    job = memwhy.script("""
        import ctypes, time
        libc = ctypes.CDLL(None)
        text = b"x" * (1 << 20)
        for _ in range(100):
            thread = ctypes.c_ulong()
            libc.pthread_create(ctypes.byref(thread), None, libc.strdup, text)
            libc.pthread_join(thread, None)
            time.sleep(0.03)
        """)
    finding = assert_one_leak(memwhy.diagnose(PYTHON, job))
    assert finding["site"]["inferred"]
    assert finding["site"]["file"].endswith("job.py")


@pytest.mark.parametrize("python", interpreters(range(10, 16)))
def test_stacks_and_holders_in_each_interpreter(memwhy, python):
    job = memwhy.script("""
        import ctypes, gc, time
        libc = ctypes.CDLL(None)
        gc.disable()
        class Model:
            def __init__(self):
                self.name, self.caches = "m", {"shapes": {}}
        class Batch:
            def __init__(self):
                self.pixels = bytearray(b"x") * (1 << 19)
                self.done = lambda: self
        def decode(text):
            return libc.strdup(text)
        def steps():
            rows = []
            for step in range(120):
                rows.append([str(n) for n in range(4000)])
                yield step
        def main():
            model, text = Model(), b"x" * (3 << 19)
            stream = steps()
            for step in stream:
                sorted([text], key=decode)
                model.caches["shapes"][step, 3] = bytearray(b"x") * (1 << 20)
                Batch()
                time.sleep(0.03)
        main()
        """)
    native, cache, garbage, small = leaks(memwhy.diagnose(python, job))
    assert native["cause"] == "native-leak"
    python_frames = [frame for frame in native["stack"] if "library" not in frame]
    assert [(frame["function"], frame["line"]) for frame in python_frames] == [
        ("decode", 13),
        ("main", 23),
        ("<module>", 27),
    ]
    assert "strdup" in functions_of(native)[0]
    assert (cache["cause"], cache["holder"]) == ("cache", "main(): model.caches['shapes']")
    assert ", 3)" in cache["evidence"]
    assert (garbage["cause"], garbage["holder"]) == (
        "awaiting-gc",
        "Batch.done.__closure__[0].cell_contents",
    )
    assert small["holder"] in ("main(): stream.gi_frame.f_locals['rows']", "steps(): rows")


@pytest.mark.parametrize("python", interpreters([9]))
def test_an_unknown_interpreter_gets_native_stacks_and_says_so(memwhy, python):
    report = memwhy.diagnose(python, memwhy.script(LEAK, "leak()"))
    assert "_PyEval_EvalFrameDefault" in functions_of(assert_one_leak(report))
    assert "reads 3.10 to 3.15" in report["processes"]["not_fully_seen"][0]["reason"]


def test_a_library_that_is_deleted_while_loaded_keeps_its_names(memwhy):
    source = (
        "#include <string.h>\nchar *volatile p; int decode(char *s) { p = strdup(s); return 0; }"
    )
    compiler = ["gcc", "-g", "-shared", "-fPIC", "-xc", "-", "-o", memwhy.folder / "libd.so"]
    subprocess.run(compiler, input=source, text=True, check=True)
    job = memwhy.script("""
        import ctypes, os, time
        library = ctypes.CDLL("./libd.so")
        for step in range(100):
            library.decode(b"x" * (1 << 20))
            time.sleep(0.03)
            if step == 50:
                os.remove("libd.so")
        """)
    assert "decode" in functions_of(assert_one_leak(memwhy.diagnose(PYTHON, job)))


@pytest.mark.parametrize("python", interpreters(range(10, 16), slow=range(11, 15)))
def test_a_slow_last_collection_is_teardown_and_hides_no_leak(memwhy, python):
    job = """
        import gc, sys
        def collect_slowly(phase, _):
            while phase == "start" and sys.is_finalizing() and time.monotonic() < end:
                pass
        gc.callbacks.append(collect_slowly)
        leak()
        end = time.monotonic() + 3
        """
    (finding,) = leaks(memwhy.diagnose(python, memwhy.script(LEAK, job)))
    assert finding["bytes"] > 90 * MIB
    assert memwhy.query("SELECT ended - teardown FROM processes")[0] > 1.5
