"""A notebook's cell fails on a misspelt name, and is corrected and run again."""

import os
import sys
import tempfile

from jupyter_client import KernelManager

cells = [
    "import gc, time, numpy as np",
    """def embed(reduce):
    vectors = np.ones((100_000, 512))
    time.sleep(2)
    return getattr(vectors, reduce)()""",
    "embed('maen')",
    *(["1/0", "gc.collect()"] if "--fixed" in sys.argv else []),
    "embed('mean')",
]
with tempfile.TemporaryDirectory() as folder:
    os.environ.update(IPYTHONDIR=folder, JUPYTER_RUNTIME_DIR=folder)
    manager = KernelManager(transport="ipc", ip=f"{folder}/kernel")
    manager.start_kernel()
    client = manager.client()
    client.start_channels()
    try:
        client.wait_for_ready(timeout=120)
        for cell in cells:
            client.execute_interactive(cell, output_hook=lambda message: None, stop_on_error=False)
    finally:
        client.stop_channels()
        manager.shutdown_kernel()
