"""Validation epochs that gather instance masks, keep a small score per image, then reset."""

import numpy as np
from meter import measure

rng = np.random.default_rng(0)
scores: list[object] = []


def epoch() -> None:
    predictions = []
    for _image in range(250):
        per_class = [np.ones((rng.integers(1, 6), 640, 640), bool) for _ in range(5)]
        masks = np.vstack(per_class)
        predictions.append(masks[rng.random(len(masks)) > 0.4])
        scores.append(rng.random(rng.integers(300, 3000)))
    predictions.clear()


measure(epoch, steps=8)
