"""Healthy: predictions pile up in each epoch and are then dropped. It ends at the top of one."""

import time

import numpy as np

for _epoch in range(3):
    predictions = []
    for _batch in range(75):
        predictions.append(np.ones(1 << 20, np.uint8))
        time.sleep(0.03)
