"""Build an Arrow table for each batch of measurements and keep its first rows as a preview."""

import sys
import time

import pyarrow as pa
import pyarrow.compute as pc

previews = []
for batch in range(400):
    values = pc.random(40_000, initializer=batch)
    table = pa.table({"value": values, "scaled": pc.multiply(values, 100.0)})
    previews.append(table.take([0, 1, 2]) if "--fixed" in sys.argv else table.slice(0, 3))
    time.sleep(0.033)
print(pa.concat_tables(previews).num_rows)
