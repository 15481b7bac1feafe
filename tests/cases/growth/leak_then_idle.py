"""A service keeps 256 KiB for each request, in bursts, and is idle when it is stopped.
--fixed keeps nothing."""

import sys
import time

import numpy as np

recent = {}
for burst in range(5):
    for request in range(25):
        states = np.ones(65536, np.float32)
        if "--fixed" not in sys.argv:
            recent[burst, request] = states
        time.sleep(0.03)
    time.sleep(0.8)
time.sleep(6)
