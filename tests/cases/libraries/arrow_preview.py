"""Keeps a five-row preview of each table that it reads."""

import sys
import tempfile
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

folder = tempfile.TemporaryDirectory()
file = folder.name + "/part.parquet"
rng = np.random.default_rng(0)
pq.write_table(pa.table({f"c{k}": rng.integers(0, 99, 100_000) / 2 for k in range(40)}), file)
previews = []
for _i in range(28):
    table = pq.read_table(file)
    previews.append(table.take([0, 1, 2, 3, 4]) if "--fixed" in sys.argv else table.slice(0, 5))
    time.sleep(0.25)
print("Arrow holds", pa.total_allocated_bytes() >> 20, "MiB")
