"""Nothing grows for long. For an instant the parts, their stack and its conversion are alive."""

import time

import numpy as np


def load():
    parts = [np.full((512, 1024), n, np.float32) for n in range(80)]
    return np.stack(parts).astype(np.float64).mean(axis=0)


time.sleep(1)
mean = load()
time.sleep(3)
