"""A suspended generator and a closure each keep a list that nothing else can see."""

import time

import numpy as np


def augment():
    seen = []
    while True:
        seen.append(np.ones(1 << 20, np.uint8))
        yield seen[-1].sum()


def make_logger():
    records = []

    def log():
        records.append(np.ones(1 << 19, np.uint8))

    return log


stream = augment()
logger = make_logger()
for _ in range(130):
    next(stream)
    logger()
    time.sleep(0.03)
