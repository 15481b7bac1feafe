"""A table is rebuilt with more rows at each step, so no block lives longer than a step."""

import time

import numpy as np
import pandas as pd

results = pd.DataFrame(np.ones((1, 8)))
for _ in range(100):
    results = pd.concat([results, pd.DataFrame(np.ones((16384, 8)))], ignore_index=True)
    time.sleep(0.03)
