"""Loads the same day of measurements again and again, as a dashboard does."""

import os
import sys
import time

if "--fixed" in sys.argv:
    os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"

import numpy as np
import pyarrow as pa


def refresh(table):
    frame = table.to_pandas()
    return frame["level"].iloc[::1000].mean()


day = pa.table({"level": np.arange(3_000_000)})
for _visit in range(30):
    refresh(day)
    time.sleep(0.2)
