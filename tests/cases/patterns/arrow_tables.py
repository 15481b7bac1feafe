"""Tables are kept. Their buffers are in Arrow's own pool, which never calls malloc."""

import time

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

numbers = pa.array(np.arange(1 << 17))
tables = []
for step in range(130):
    tables.append(pa.table({"value": pc.add(numbers, step)}))
    time.sleep(0.03)
