"""Tunes a random-feature regression in a notebook, by running its training cell many times.
With --fault the log of trials keeps each one's features."""

import os
import random
import sys
import tempfile
import time

from jupyter_client import KernelManager

FAULT = "--fault" in sys.argv

SETUP = """
import numpy as np
rng = np.random.default_rng(18)
x = rng.normal(size=(9000, 20))
y = np.sin(x[:, 0]) + x[:, 1] * x[:, 2]
trials = []
"""
TRAIN = """
features = np.cos(x @ rng.normal(0, 0.2, (20, width)) + rng.uniform(0, 6.28, width))
errors = []
for fold in range(5):
    test = np.arange(len(x)) % 5 == fold
    train = features[~test]
    weights = np.linalg.solve(train.T @ train + np.eye(width), train.T @ y[~test])
    errors.append(np.mean((features[test] @ weights - y[test]) ** 2))
trials.append(dict(width=width, error=np.mean(errors), KEPT))
"""


def run(cell):
    reply = client.execute_interactive(cell, output_hook=lambda message: None)
    assert reply["content"]["status"] == "ok", reply["content"]
    time.sleep(min(1.0, random.expovariate(5)))


random.seed(18)
with tempfile.TemporaryDirectory() as folder:
    os.environ.update(IPYTHONDIR=folder, JUPYTER_RUNTIME_DIR=folder, OMP_NUM_THREADS="1")
    manager = KernelManager(transport="ipc", ip=f"{folder}/kernel")
    manager.start_kernel()
    client = manager.client()
    client.start_channels()
    try:
        client.wait_for_ready(timeout=120)
        run(SETUP)
        for width in (400, 800, 300, 600, 900, 500, 700, 350, 750, 650):
            run(f"width = {width}")
            run(TRAIN.replace("KEPT", "features=features" if FAULT else "weights=weights"))
        run("min(trial['error'] for trial in trials)")
    finally:
        client.stop_channels()
        manager.shutdown_kernel()
print("done")
