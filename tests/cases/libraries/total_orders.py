"""Sum the revenue of each region over a stream of order batches."""

from collections import Counter

import ibis
import numpy as np
import pandas as pd

rng = np.random.default_rng(0)


def next_batch(rows=20_000):
    return pd.DataFrame(
        {
            "region": rng.integers(0, 12, rows),
            "quantity": rng.integers(1, 9, rows),
            "price": rng.gamma(2.0, 15.0, rows),
            "discount": rng.uniform(0, 0.3, rows),
        }
    )


def revenue_by_region(batch):
    orders = ibis.memtable(batch)
    net = orders.quantity * orders.price * (1 - orders.discount)
    return orders.group_by("region").aggregate(revenue=net.sum()).execute()


totals = Counter()
for _ in range(200):
    result = revenue_by_region(next_batch())
    totals.update(dict(zip(result.region, result.revenue, strict=True)))
print(totals.most_common(2))
