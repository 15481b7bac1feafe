"""Jobs on several nodes, under real launchers."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import LEAK, MIB, PYTHON, leaks

ONE_RANK_LEAKS = """
    import time, torch, torch.distributed as dist
    dist.init_process_group("gloo")
    history, gradient = [], torch.zeros(1 << 19)
    for _ in range(120):
        dist.all_reduce(gradient)
        if dist.get_rank() == 3:
            history.append(gradient.clone())
        time.sleep(0.04)
    dist.destroy_process_group()
    """
ONE_ACTOR_LEAKS = """
    import time, ray

    @ray.remote
    class Simulator:
        def step(self):
            time.sleep(0.04)
            return b"x" * (1 << 16)

    @ray.remote
    class ReplayServer:
        def __init__(self):
            self.episodes = []
        def add(self, episode):
            self.episodes.append(episode * 32)

    ray.init(num_cpus=2, include_dashboard=False, object_store_memory=80 << 20,
             _node_ip_address="127.0.0.1")
    simulator, server = Simulator.remote(), ReplayServer.remote()
    for _ in range(150):
        ray.get(server.add.remote(simulator.step.remote()))
    """


def on_each_node(count, run):
    with ThreadPoolExecutor(count) as pool:
        for done in pool.map(run, range(count)):
            assert done.returncode == 0, done.stderr


def test_of_two_torchrun_nodes_the_rank_that_leaks_is_named(memwhy):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    torchrun = "-m torch.distributed.run --nnodes 2 --nproc-per-node 2"
    torchrun += f" --master-addr 127.0.0.1 --master-port {port}"
    job = memwhy.script(ONE_RANK_LEAKS)

    def run(node):
        command = [PYTHON, *torchrun.split(), f"--node-rank={node}", job]
        return memwhy("run", "-o", "node-%r.memwhy", *command, env={"GLOO_SOCKET_IFNAME": "lo"})

    on_each_node(2, run)
    recordings = ["node-0.memwhy", "node-1.memwhy"]
    report = json.loads(memwhy("report", *recordings, "--json").stdout)
    (finding,) = leaks(report)
    assert (finding["holder"], finding["ranks"]) == ("history", [3])
    assert [node["ranks"] for node in report["nodes"]] == [[0, 1], [2, 3]]
    assert [rank["rank"] for rank in report["ranks"] if rank["differs"]] == [3]
    assert "rank 3 only, of 4" in memwhy("report", *recordings).stdout


def test_under_slurm_a_fault_on_all_ranks_is_one_finding(memwhy):
    job = memwhy.script(LEAK, "leak()")

    def run(rank):
        return memwhy("run", "-o", "%h-%r.memwhy", PYTHON, job, env={"SLURM_PROCID": str(rank)})

    on_each_node(3, run)
    recordings = [f"{socket.gethostname()}-{rank}.memwhy" for rank in (0, 1, 2, 2)]
    report = json.loads(memwhy("report", *recordings, "--json").stdout)
    (finding,) = leaks(report)
    assert finding["ranks"] == [0, 1, 2]
    assert finding["bytes"] == pytest.approx(300 * MIB, rel=0.15)
    assert not any(rank["differs"] for rank in report["ranks"])
    assert "all 3 ranks\n" in memwhy("report", *recordings).stdout
    assert memwhy("report", *recordings, "--html", "page.html").returncode == 0
    assert "all 3 ranks" in (memwhy.folder / "page.html").read_text()
    assert "absent.memwhy" in memwhy("report", *recordings, "absent.memwhy").stderr


def test_ranks_that_have_only_a_local_rank_are_known_as_under_lightning(memwhy):
    job = """
        import os, subprocess, sys
        if "LOCAL_RANK" in os.environ:
            leak()
        else:
            subprocess.run([sys.executable, __file__], env=os.environ | {"LOCAL_RANK": "1"})
        """
    report = memwhy.diagnose(PYTHON, memwhy.script(LEAK, job))
    assert [rank["rank"] for rank in report["ranks"]] == [0, 1]
    assert leaks(report)[0]["ranks"] == [1]


@pytest.mark.slow
def test_under_ray_the_actor_that_leaks_is_named(memwhy):
    job = memwhy.script(ONE_ACTOR_LEAKS)
    (finding,) = leaks(memwhy.diagnose(PYTHON, job, env={"RAY_USAGE_STATS_ENABLED": "0"}))
    assert finding["holder"].endswith(".episodes")
    assert [process["name"] for process in finding["processes"]] == ["ray::ReplayServer"]


def test_fields_in_the_output_name(memwhy):
    done = memwhy("run", "-o", "%p-%r-%%r-%x%", "sh", "-c", "echo $PPID", env={"RANK": "../7"})
    assert [path.name for path in memwhy.folder.iterdir()] == [f"{int(done.stdout)}-0-%r-%x%"]
