"""Cleans a stream of click logs with pyarrow and pandas, and writes their sessions to Parquet.
With --fault the rows that a late change of format spoils are set aside and never written."""

import sys
import tempfile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

FAULT = "--fault" in sys.argv
HOURS = 100


def read_log(hour):
    rows = int(250_000 + 120_000 * np.sin(hour / 24 * 2 * np.pi) + rng.integers(0, 50_000))
    spoilt = rng.random(rows) < (0.4 if hour >= 0.6 * HOURS else 0)
    return pa.table(
        {
            "user": rng.integers(0, 30_000, rows),
            "time": hour * 3600 + rng.integers(0, 3600, rows),
            "page": pages.take(rng.integers(0, len(pages), rows)),
            "seconds": np.where(spoilt, -1, rng.exponential(30, rows)),
        }
    )


pa.set_cpu_count(1)
rng = np.random.default_rng(19)
pages = pa.array([f"/Shop/Item/{number:05}" for number in range(5000)])
quarantine, total = [], 0
with tempfile.TemporaryDirectory() as folder:
    for hour in range(HOURS):
        log = read_log(hour)
        if FAULT:
            quarantine.append(log.filter(pc.less(log["seconds"], 0)))
        clicks = log.filter(pc.greater_equal(log["seconds"], 0)).sort_by("time").to_pandas()
        clicks["page"] = clicks["page"].str.lower()
        sessions = clicks.groupby("user").agg(
            start=("time", "min"), pages=("page", "nunique"), seconds=("seconds", "sum")
        )
        pq.write_table(pa.Table.from_pandas(sessions), f"{folder}/{hour}.parquet")
        total += len(sessions)
print(f"{total} sessions")
