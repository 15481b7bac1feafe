"""Pairwise distances: one request is far too large, so the job dies of an exception."""

import resource
import time

import numpy as np

resource.setrlimit(resource.RLIMIT_AS, (16 << 30, 16 << 30))
rng = np.random.default_rng(0)
embeddings = rng.random((40_000, 384), np.float32)
for _ in range(40):
    centre = embeddings.mean(0)
    time.sleep(0.1)
distances = ((embeddings[:, None] - embeddings[None, :2000]) ** 2).sum(-1)
