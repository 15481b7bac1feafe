"""Exports each batch of predictions as JSON."""

import time

import numpy as np
import pandas as pd

rng = np.random.default_rng(0)


def predict():
    return pd.DataFrame(rng.random((20_000, 6)), columns=list("abcdef"))


def export(frame):
    return len(frame.to_json(orient="split", double_precision=3))


written = 0
for _batch in range(250):
    written += export(predict())
    time.sleep(0.01)
print(written)
