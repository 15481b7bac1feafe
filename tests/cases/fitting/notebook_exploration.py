"""Explores a table in a notebook, and runs one cell again and again with new settings.
With --fault that cell ends with its table, which the output history keeps."""

import os
import random
import sys
import tempfile
import time

from jupyter_client import KernelManager

FAULT = "--fault" in sys.argv

LOAD = """
import numpy as np, pandas as pd
rng = np.random.default_rng(7)
sensors = pd.DataFrame(rng.normal(size=(400_000, 8)), columns=list("abcdefgh"))
machine = rng.integers(0, 200, len(sensors))
"""
SMOOTH = """
smooth = (sensors - sensors.rolling({window}, min_periods=1).mean()).clip(-3, 3)
print(smooth.groupby(machine).quantile(0.9).mean())
"""
cells = [LOAD, "sensors.describe()", "sensors.corr()"]
for window in (5, 10, 20, 50, 100, 200, 150, 120, 130):
    cells.append(SMOOTH.format(window=window) + ("smooth" if FAULT else "smooth.mean()"))
cells.append("smooth.describe()")

random.seed(7)
with tempfile.TemporaryDirectory() as folder:
    os.environ.update(IPYTHONDIR=folder, JUPYTER_RUNTIME_DIR=folder, OMP_NUM_THREADS="1")
    manager = KernelManager(transport="ipc", ip=f"{folder}/kernel")
    manager.start_kernel()
    client = manager.client()
    client.start_channels()
    try:
        client.wait_for_ready(timeout=120)
        for cell in cells:
            reply = client.execute_interactive(cell, output_hook=lambda message: None)
            assert reply["content"]["status"] == "ok", reply["content"]
            time.sleep(random.uniform(0.1, 0.7))
    finally:
        client.stop_channels()
        manager.shutdown_kernel()
print(f"{len(cells)} cells")
