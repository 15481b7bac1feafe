"""Predictions are kept once for each evaluation, so memory climbs in steps."""

import time

import numpy as np

report = {"name": "run", "evaluations": []}
for _ in range(6):
    report["evaluations"].append(np.ones(20 << 20, np.uint8))
    time.sleep(1)
