"""A validation loop whose memory climbs. Run it under memwhy to learn why."""

import time

import numpy as np
from numpy.typing import NDArray


class Evaluator:
    def __init__(self) -> None:
        self.embeddings: list[NDArray[np.float32]] = []

    def update(self, features: NDArray[np.float32]) -> None:
        self.embeddings.append(features[0])


rng = np.random.default_rng(0)
evaluator = Evaluator()
for _ in range(120):
    evaluator.update(rng.random((1024, 768), np.float32))
    time.sleep(0.04)
