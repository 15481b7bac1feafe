"""Ranks a month's sales, of which there are more each month, and keeps only a number."""

import os
import sys
import time

if "--fixed" in sys.argv:
    os.environ["_RJEM_MALLOC_CONF"] = "dirty_decay_ms:500,muzzy_decay_ms:0"

import polars as pl

best = []
for month in range(1, 25):
    sales = pl.select(price=pl.int_range(month * 400_000).hash(month))
    best.append(sales.sort("price").item(0, 0))
    del sales
    time.sleep(0.3)  # The next month's arrive.
