"""The step counter is in place before the job can use a framework, and changes nothing later."""

import subprocess

from harness import INSTALLED, PYTHON

TRAINS = """
import torch
model = torch.nn.Linear(512, 512)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
def train(steps):
    for _ in range(steps):
        model(torch.ones(8, 512)).sum().backward()
        optimizer.step()
"""
LINGERS = "import time; time.sleep(2)"


def steps_counted(memwhy):
    return memwhy.query("SELECT max(count) FROM marks WHERE name = 'optimizer step'")[0]


def run_as_alone(memwhy, *parts):
    job = memwhy.script(*parts, LINGERS)
    alone = subprocess.run([PYTHON, job], capture_output=True, text=True, check=True)
    done = memwhy.run(PYTHON, job)
    assert (done.returncode, done.stdout) == (0, alone.stdout), done.stderr


def test_the_jobs_own_global_hooks_are_left_alone(memwhy):
    job = """
        import sys, time
        hooks = sys.modules["torch.optim.optimizer"]
        hooks.register_optimizer_step_post_hook(lambda *_: time.sleep(0.02))
        last = hooks.register_optimizer_step_post_hook(lambda *_: None)
        train(100)
        print(last.id, list(hooks._global_optimizer_post_hooks), len(sys.meta_path))
        """
    run_as_alone(memwhy, TRAINS, job)
    assert steps_counted(memwhy) == 100


def test_a_framework_that_a_thread_imports_late_is_hooked_too(memwhy):
    job = f"""
        import threading, time
        time.sleep(0.5)
        thread = threading.Thread(target=exec, args=({TRAINS + "train(7)"!r}, {{}}))
        thread.start(), thread.join()
        """
    assert memwhy.run(PYTHON, memwhy.script(job, LINGERS)).returncode == 0
    assert steps_counted(memwhy) == 7


def test_pytorchs_profiler_still_sees_the_optimizer(memwhy):
    job = """
        from torch.profiler import profile
        with profile(profile_memory=True, record_shapes=True, with_stack=True) as run:
            train(3)
        categories = run._memory_profile()._category_snapshot().values()
        print(sorted({category.name for category in categories if category}))
        """
    run_as_alone(memwhy, TRAINS, job)
    assert steps_counted(memwhy) == 3


def test_the_compiler_makes_the_same_graphs(memwhy):
    job = """
        graphs = []
        def backend(graph, _):
            graphs.append(len(graph.graph.nodes))
            return graph
        @torch.compile(backend=backend, fullgraph=True)
        def evaluate(batch):
            return model.eval()(batch)
        step = torch.compile(optimizer.step, backend=backend)
        for _ in range(4):
            model.train(), train(1), step(), evaluate(torch.ones(8, 512))
        print(graphs)
        """
    run_as_alone(memwhy, TRAINS, job)
    assert steps_counted(memwhy) >= 4


def test_check_takes_a_rate_per_step(memwhy):
    job = """
        import memwhy, time
        kept = []
        for _ in range(100):
            kept.append(b"x" * (1 << 20))
            memwhy.step()
            time.sleep(0.03)
        """
    memwhy.run(PYTHON, memwhy.script(job), env=INSTALLED)
    statuses = [
        memwhy("check", memwhy.recording, "--max-growth", rate).returncode
        for rate in ("500K/step", "2M/step")
    ]
    assert statuses == [1, 0]
    memwhy.run("sleep", "0.5")
    assert "too few steps" in memwhy("check", memwhy.recording, "--max-growth", "1M/step").stdout
