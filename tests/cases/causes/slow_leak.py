"""64 KiB kept at each step, under up to 150 MiB that comes and goes."""

import random
import sys
import time

import torch

random.seed(0)
embeddings = []
for _ in range(500):
    activations = [
        torch.ones(random.randint(1, 5) * 256, 1024) for _ in range(random.randint(5, 30))
    ]
    embedding = activations[0][:16].clone()
    if "--fixed" not in sys.argv:
        embeddings.append(embedding)
    time.sleep(0.005)
