"""Take a working copy of a small price table for every scenario and count its rows."""

import time

import pandas as pd

prices = pd.DataFrame({"bid": [9.5, 10.0], "ask": [9.7, 10.3]}, index=["north", "south"])
rows = 0
for _ in range(700):
    for _ in range(1000):
        scenario = prices.copy(deep=True)
        rows += len(scenario)
    time.sleep(0.001)
print(rows)
