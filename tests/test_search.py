"""The search names the right holder from outside, and the job cannot tell that it ran."""

import subprocess

import pytest
from harness import JOBS, LEAK, PYTHON, interpreters, leaks, program


def test_it_runs_no_user_code_frees_nothing_and_imports_nothing(memwhy):
    job = memwhy.script("""
        import ctypes, gc, os, signal, sys, time
        calls = []
        def spy(name):
            return lambda *_: calls.append(name) or 0
        class Meta(type):
            __instancecheck__ = spy("instancecheck")
        hooks = "__getattribute__ __len__ __iter__ __repr__ __eq__ __del__ __index__".split()
        methods = {name: spy(name) for name in hooks} | {"__hash__": object.__hash__}
        Spy = Meta("Spy", (list,), methods)
        gc.disable()
        garbage = Spy(); list.append(garbage, garbage); del garbage
        kept = Spy()
        holder = {Spy(): kept}
        signal.signal(signal.SIGCHLD, spy("SIGCHLD"))
        libc = ctypes.CDLL(None)
        def state():
            return set(sys.modules), sys.getrefcount(kept), gc.isenabled()
        before = state()
        for _ in range(100):
            list.append(kept, bytearray(b"x") * (1 << 20))
            libc.strdup(b"x" * (1 << 19))
            time.sleep(0.03)
        print(calls, state() == before, flush=True)
        os._exit(0)
        """)
    assert memwhy.run(PYTHON, job).stdout == "[] True\n"
    assert [entry["cause"] for entry in leaks(memwhy.report())] == ["held", "native-leak"]


def test_the_job_gets_no_thread_child_or_library(memwhy):
    job = """
        import os, resource
        def state():
            children = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
            libraries = {line.split()[-1] for line in open("/proc/self/maps") if ".so" in line}
            return children, tuple(os.listdir("/proc/self/task")), len(libraries)
        states = set()
        for _ in range(1500):
            kept.append(b"x" * (1 << 16)), states.add(state()), time.sleep(0.002)
        print(len(states))
        """
    assert memwhy.run(PYTHON, memwhy.script(LEAK, job)).stdout == "1\n"
    assert leaks(memwhy.report())[0]["holder"] == "kept"


@pytest.mark.parametrize("python", interpreters(range(10, 16), slow=range(11, 15)))
def test_it_runs_while_the_main_thread_waits_for_another(memwhy, python):
    job = """
        import threading, time, zlib
        packed = zlib.compress(bytes(1 << 20))
        kept = []
        def work():
            for _ in range(100):
                kept.append(zlib.decompress(packed, bufsize=1 << 20))
                time.sleep(0.03)
        thread = threading.Thread(target=work)
        thread.start(), thread.join()
        """
    assert leaks(memwhy.diagnose(python, memwhy.script(job)))[0]["holder"] == "kept"


def test_it_stores_no_text_or_values_from_the_job(memwhy):
    job = memwhy.script("""
        import time
        records = {}
        for step in range(100):
            name = "".join(["patient", "_", str(step)])
            records[name] = {name: bytearray(b"confidential") * (1 << 17)}
            time.sleep(0.03)
        """)
    report = memwhy.diagnose(PYTHON, job, env={"TOKEN": "hunter2"})
    assert leaks(report)[0]["holder"] == "records"
    for secret in (b"patient_", b"confidential", b"hunter2"):
        assert secret not in memwhy.recording.read_bytes()


def test_it_keeps_no_deleted_local_alive(memwhy):
    job = memwhy.script(
        LEAK,
        """
        import weakref
        class Thing: pass
        def main():
            thing = Thing()
            reference = weakref.ref(thing)
            leak()
            del thing
            print(reference())
        main()
        """,
    )
    assert memwhy.run(PYTHON, job).stdout == "None\n"
    assert memwhy.query("SELECT id FROM searches")


def test_wild_pointers_do_not_reach_the_job(memwhy):
    job = memwhy.script("""
        import ctypes, faulthandler, os, time
        faulthandler.enable()
        libc = ctypes.CDLL(None)
        libc.calloc.restype = ctypes.c_void_p
        # It looks like a list of 9 items, and they are at an address that is not mapped.
        fake = libc.calloc(8, 8)
        (ctypes.c_size_t * 4).from_address(fake)[:] = [1, id(list), 9, 4096]
        pointer = ctypes.c_void_p(fake)
        for _ in range(100):
            libc.strdup(b"x" * (1 << 20))
            time.sleep(0.03)
        """)
    assert leaks(memwhy.diagnose(PYTHON, job))[0]["cause"] == "native-leak"


def test_a_stale_pointer_in_a_files_buffer_does_not_make_it_a_holder(memwhy):
    job = memwhy.script("""
        import ctypes, io, time
        libc = ctypes.CDLL(None)
        libc.malloc.restype = libc.strdup.restype = ctypes.c_void_p
        files = []
        for _ in range(100):
            # The file's buffer gets the block that has just been freed, as it was left.
            notes = libc.malloc(600)
            ctypes.c_size_t.from_address(notes + 64).value = libc.strdup(b"x" * (1 << 20))
            libc.free(ctypes.c_void_p(notes))
            files.append(io.BufferedReader(io.BytesIO(), 600))
            time.sleep(0.03)
        """)
    (finding,) = leaks(memwhy.diagnose(PYTHON, job))
    assert (finding["cause"], finding["holder"]) == ("native-leak", None)


def test_references_that_an_extension_never_releases_are_a_native_leak(memwhy):
    job = memwhy.script("""
        import ctypes, time
        for _ in range(100):
            ctypes.pythonapi.Py_IncRef(ctypes.py_object([b"x" * (1 << 20)]))
            time.sleep(0.03)
        """)
    (finding,) = leaks(memwhy.diagnose(PYTHON, job))
    assert (finding["cause"], finding["holder"]) == ("native-leak", None)
    assert "list objects" in finding["evidence"]


@pytest.mark.parametrize("python", interpreters(range(10, 16)))
@pytest.mark.slow
def test_memoryviews_that_show_all_of_their_buffer_pin_nothing(memwhy, python):
    job = memwhy.script("""
        import time
        parts, heads = [], []
        for _ in range(100):
            whole = memoryview(b"x" * (1 << 20))
            parts += [whole[at : at + (1 << 17)] for at in range(0, 1 << 20, 1 << 17)]
            heads.append(memoryview(b"y" * (1 << 19))[:64])
            time.sleep(0.03)
        """)
    found = [(entry["holder"], entry["cause"]) for entry in leaks(memwhy.diagnose(python, job))]
    assert found == [("parts", "held"), ("heads", "view-pins-base")]


@pytest.mark.slow
def test_a_tensor_that_is_replaced_during_the_search_is_no_view(memwhy):
    job = memwhy.script("""
        import time, torch
        logits, labels = torch.ones(1, 1 << 18), torch.ones(1)
        for _ in range(200):
            logits = torch.cat([logits, torch.ones(1, 1 << 18)])
            labels = torch.cat([labels, torch.ones(1)])
            others = [torch.ones(4) for _ in range(100)]
            time.sleep(0.02)
        """)
    (finding,) = leaks(memwhy.diagnose(PYTHON, job))
    assert finding["cause"] == "held"
    assert not memwhy.query("SELECT viewed FROM targets WHERE viewed BETWEEN 1 AND size / 3")


HUGE_HEAP = """
import ctypes, gc, os, time
gc.disable()
dataset = [[] for _ in range(12_000_000)]
libc = ctypes.CDLL(None)
def until_searched(action):
    # A walk of this heap takes as long as the machine makes it.
    since = None
    for step in range(3000):
        action(), time.sleep(0.04)
        log = open("log").read()
        since = len(log) if step == 20 else since
        if step > 150 and "is complete" in log[since:].partition("searching")[2]:
            break
    time.sleep(0.5), os._exit(0)
"""


def diagnose_among_millions(memwhy, action):
    job = memwhy.script(HUGE_HEAP, LEAK, f"until_searched(lambda: {action})")
    return leaks(memwhy.diagnose(PYTHON, job, env={"MEMWHY_LOG": "log"}))


@pytest.mark.slow
def test_lost_blocks_are_told_among_millions_of_objects(memwhy):
    (finding,) = diagnose_among_millions(memwhy, "libc.strdup(b'x' * (1 << 19))")
    assert finding["cause"] == "native-leak"


@pytest.mark.slow
def test_a_huge_dataset_does_not_hide_the_holder(memwhy):
    assert diagnose_among_millions(memwhy, "kept.append(b'x' * (1 << 19))")[0]["holder"] == "kept"


def test_one_fault_in_many_workers_is_one_finding(memwhy):
    start = """
        import multiprocessing
        for _ in range(3):
            multiprocessing.get_context("fork").Process(target=leak).start()
        """
    (finding,) = leaks(memwhy.diagnose(PYTHON, memwhy.script(LEAK, start)))
    assert (finding["holder"], len(finding["pids"])) == ("kept", 3)


def test_a_job_that_allocates_only_inside_libc_is_searched(memwhy):
    job = memwhy.script("""
        import ctypes, time
        libc = ctypes.CDLL(None)
        text = b"x" * (1 << 20)
        for _ in range(120):
            libc.strdup(text)
            time.sleep(0.03)
        """)
    assert memwhy.diagnose(PYTHON, job)["findings"][0]["cause"] == "native-leak"


def test_a_job_that_never_calls_malloc_again_is_searched(memwhy):
    job = memwhy.script("""
        import mmap, time
        pool = mmap.mmap(-1, 256 << 20, mmap.MAP_PRIVATE)
        chunk = b"x" * (1 << 20)
        for _ in range(160):
            pool.write(chunk)
            time.sleep(0.03)
        """)
    assert leaks(memwhy.diagnose(PYTHON, job))[0]["holder"] == "pool"


def test_a_graph_is_followed_through_custom_functions(memwhy):
    assert leaks(memwhy.diagnose(PYTHON, JOBS / "custom_function.py"))[0]["holder"] == "total"


def test_memory_with_two_holders_names_both(memwhy):
    job = memwhy.script("""
        import time
        in_order, by_step = [], {}
        for step in range(120):
            in_order.append(b"x" * (1 << 20))
            by_step[step] = in_order[-1]
            time.sleep(0.03)
        """)
    (finding,) = leaks(memwhy.diagnose(PYTHON, job))
    assert {finding["holder"], finding["shared_with"]} == {"in_order", "by_step"}
    assert "only when both let go" in finding["evidence"]


def test_a_call_that_is_under_way_does_not_give_the_name(memwhy):
    job = memwhy.script("""
        import time
        class Metric:
            def __init__(self): self.seen = []
            def update(self): self.seen.append(b"x" * (1 << 20)), time.sleep(0.03)
        metrics = [Metric()]
        for _ in range(120):
            metrics[0].update()
        """)
    assert leaks(memwhy.diagnose(PYTHON, job))[0]["holder"] == "metrics[0].seen"


@pytest.mark.parametrize("python", interpreters([10, 11, 14]))
def test_a_variable_is_found_while_the_job_is_deep_in_generators(memwhy, python):
    job = memwhy.script("""
        def doubled(numbers):
            for number in numbers:
                yield 2 * number
        def main():
            kept, numbers = [b"x" * (1 << 20) for _ in range(60)], iter(int, 1)
            for _ in range(3):
                numbers = doubled(numbers)
            print(flush=True)
            for number in numbers:
                kept[0].count(b"y", 0, 300)
        main()
        """)
    with subprocess.Popen([python, job], stdout=subprocess.PIPE) as running:
        try:
            running.stdout.readline()
            trees = [memwhy("holders", str(running.pid)).stdout for _ in range(15)]
        finally:
            running.kill()
    assert [tree for tree in trees if "main()" not in tree] == []


def test_a_holder_that_is_replaced_in_each_step_is_found(memwhy):
    job = memwhy.script("""
        import time
        dataset = [[row] for row in range(1_000_000)]
        history = []
        deadline = time.monotonic() + 5
        while (now := time.monotonic()) < deadline:
            is_due = len(history) < (now - deadline + 5) * 100
            history = history + [b"x" * (1 << 18)] * is_due
        """)
    (finding,) = leaks(memwhy.diagnose(PYTHON, job))
    assert (finding["holder"], finding["shared_with"]) == ("history", None)


@pytest.mark.parametrize(
    ("function", "holder"),
    [("keep_in_global", "caches::blocks"), ("keep_in_thread_local", "caches::blocks_of_thread")],
)
def test_a_native_cache_is_named_by_its_symbol(memwhy, function, holder):
    job = memwhy.script(f"""
        import ctypes, time
        library = ctypes.CDLL("{program("libnative_caches.so")}")
        for _ in range(120):
            library.{function}(), time.sleep(0.03)
        """)
    (finding,) = leaks(memwhy.diagnose(PYTHON, job))
    assert (finding["cause"], finding["holder"]) == ("cache", holder)
    assert "libnative_caches.so" in finding["holder_detail"]


def test_a_rust_map_is_named_by_the_object_that_owns_it(memwhy):
    job = memwhy.script(f"""
        import ctypes, time
        library = ctypes.CDLL("{program("libnative_caches.so")}")
        library.new_map.restype = ctypes.c_void_p
        tokenizer = ctypes.c_void_p(library.new_map())
        for _ in range(120):
            library.keep_in_map(tokenizer), time.sleep(0.03)
        """)
    assert [finding["holder"] for finding in leaks(memwhy.diagnose(PYTHON, job))] == ["tokenizer"]


def test_a_switched_out_greenlet_is_a_holder(memwhy):
    job = memwhy.script("""
        import greenlet, time
        def wait():
            main.switch()
        def collect():
            seen = []
            while True:
                seen.append(b"x" * (1 << 20)), wait()
        main, worker = greenlet.getcurrent(), greenlet.greenlet(collect)
        for _ in range(120):
            worker.switch(), time.sleep(0.03)
        """)
    (finding,) = leaks(memwhy.diagnose(PYTHON, job))
    assert finding["holder"] == "worker"


@pytest.mark.parametrize("python", interpreters([14]))
def test_a_subinterpreter_is_searched(memwhy, python):
    job = memwhy.script(f"""
        from concurrent import interpreters
        interpreters.create().exec({LEAK + "leak()"!r})
        """)
    assert leaks(memwhy.diagnose(python, job))[0]["holder"] == "kept"


def test_a_cycle_through_an_array_of_objects_is_garbage(memwhy):
    job = memwhy.script("""
        import time, numpy
        class Cell: pass
        for _ in range(120):
            cell = Cell()
            cell.data, cell.neighbours = b"x" * (1 << 20), numpy.array([cell], object)
            time.sleep(0.03)
        """)
    (finding,) = leaks(memwhy.diagnose(PYTHON, job))
    assert finding["cause"] == "awaiting-gc"
    assert "cannot see" in finding["evidence"]
    assert "gc.collect" not in finding["advice"]


def test_an_array_or_a_class_of_the_job_counts_far_along_a_cycle(memwhy):
    job = memwhy.script("""
        import gc, time, numpy
        class Cell: pass
        class Row(list): pass
        gc.disable()
        for _ in range(120):
            cell, array = Cell(), numpy.empty(1, object)
            array[0], cell.far = cell, [[[[[[array]]]]]]
            cell.data = b"x" * (1 << 20)
            curve = numpy.poly1d([1])
            curve.far = [[[[[[Row([curve])]]]]]]
            curve.data = b"x" * (1 << 19)
            time.sleep(0.03)
        """)
    hidden, mixed = leaks(memwhy.diagnose(PYTHON, job))
    assert "cannot see" in hidden["evidence"]
    assert (mixed["cause"], mixed["package"]) == ("awaiting-gc", None)


@pytest.mark.parametrize("python", interpreters([9]))
def test_an_unsupported_python_is_named(memwhy, python):
    (finding,) = leaks(memwhy.diagnose(python, memwhy.script(LEAK, "leak()")))
    assert (finding["cause"], finding["certainty"]) == ("unknown", "likely")
    assert "Python 3.9" in finding["evidence"]
    assert "longer" not in finding["advice"]


@pytest.mark.parametrize("allocator", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
@pytest.mark.slow
def test_a_block_that_points_into_itself_does_not_hold_its_neighbours(memwhy, allocator):
    job = memwhy.script("""
        import ctypes, time
        libc = ctypes.CDLL(None)
        libc.calloc.restype = libc.strdup.restype = ctypes.c_void_p
        blocks = sorted(libc.calloc(1, 2048) for _ in range(120))
        pointers = [ctypes.c_void_p(block) for block in blocks[::2]]
        for step in range(120):
            kept, lost = blocks[step // 2 * 2 :][:2]
            ctypes.c_size_t.from_address(kept).value = kept + 1024
            ctypes.c_size_t.from_address(lost + step % 2 * 8).value = libc.strdup(b"x" * (1 << 20))
            time.sleep(0.03)
        """)
    report = memwhy.diagnose(PYTHON, job, env={"LD_PRELOAD": allocator})
    assert leaks(report)[0]["cause"] == "native-leak"
