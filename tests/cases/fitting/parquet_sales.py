"""Writes daily Parquet files of uneven size, then joins and aggregates them with pandas."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

DAYS = 45

pa.set_cpu_count(1)
rng = np.random.default_rng(8)
products = pd.DataFrame(
    {
        "product": np.arange(20000),
        "category": [f"category {number}" for number in rng.integers(0, 60, 20000)],
        "price": rng.gamma(2, 15, 20000),
    }
)
with tempfile.TemporaryDirectory() as folder:
    for day in range(DAYS):
        rows = int(rng.lognormal(12.7, 0.5))
        pd.DataFrame(
            {
                "customer": rng.integers(0, 100_000, rows),
                "product": rng.integers(0, 20000, rows),
                "quantity": rng.integers(1, 6, rows),
            }
        ).to_parquet(Path(folder, f"{day:03}.parquet"))

    summaries = []
    for path in sorted(Path(folder).iterdir()):
        sales = pd.read_parquet(path).drop_duplicates().merge(products, on="product")
        sales["revenue"] = sales["price"] * sales["quantity"]
        summaries.append(
            sales.groupby("category").agg(
                revenue=("revenue", "sum"),
                typical=("revenue", "median"),
                buyers=("customer", "nunique"),
            )
        )
print(pd.concat(summaries).groupby("category")["revenue"].sum().idxmax())
