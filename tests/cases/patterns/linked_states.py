"""Each search state points at the one before, so the latest keeps them all."""

import time

import numpy as np


class State:
    def __init__(self, previous):
        self.previous = previous
        self.board = np.ones(1 << 19, np.uint8)


current = None
for _ in range(260):
    current = State(current)
    time.sleep(0.015)
