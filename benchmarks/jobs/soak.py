"""A training loop that swings by gigabytes, and leaks 10 MiB a minute.

memwhy run benchmarks/jobs/soak.py MINUTES
"""

import random
import sys
import time

import torch

random.seed(0)
model = torch.nn.Sequential(torch.nn.Conv2d(1, 16, 1), torch.nn.ReLU(), torch.nn.Conv2d(16, 1, 1))
optimizer = torch.optim.SGD(model.parameters(), 0.01)
samples: list[torch.Tensor] = []
began = time.monotonic()
while (minutes := (time.monotonic() - began) / 60) < float(sys.argv[1]):
    optimizer.zero_grad()
    loss = model(torch.rand(random.randint(4, 12), 1, 1024, 1024)).mean()
    time.sleep(2)  # As if for a GPU.
    loss.backward()
    optimizer.step()
    while len(samples) < minutes * 80:
        samples.append(torch.rand(32 * 1024))
    time.sleep(2)
