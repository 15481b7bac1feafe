"""Count the addresses that belong to one domain in each incoming batch."""

import gc
import sys
import time

import pandas as pd


def count_matches(batch):
    addresses = pd.Series([f"customer.{batch}.{row}@example.org" for row in range(20_000)])
    wanted = addresses.str.endswith("example.org")
    pairs = list(zip(addresses, wanted, strict=False))
    return sum(keep for _, keep in pairs)


matches = 0
for batch in range(120):
    matches += count_matches(batch)
    if "--fixed" in sys.argv:
        gc.collect()
    time.sleep(0.08)
print(matches)
