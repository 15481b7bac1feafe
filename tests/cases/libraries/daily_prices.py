"""Each day's dearest sales are kept: all those of some shops, or with --heads the first ten."""

import sys

import numpy as np
import polars as pl

rng = np.random.default_rng(0)
sales = pl.DataFrame({"shop": rng.integers(0, 500, 1_000_000), "price": rng.random(1_000_000)})
results = []
for day in range(100):
    ranked = sales.with_columns(pl.col("price") * (1 + day / 100)).sort("price")
    if "--fixed" in sys.argv:
        results.append(ranked.select(pl.all().gather(range(10))))
    elif "--heads" not in sys.argv:
        results.append(ranked.filter(pl.col("shop") < 100))
    elif day % 4 == 0:
        results.append(ranked.head(10))
