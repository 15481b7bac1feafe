"""PyTorch's profiler is started, and never stopped."""

import os
import time

import torch

model = torch.nn.Sequential(*(torch.nn.Linear(8, 8) for _ in range(50)))
with torch.profiler.profile(record_shapes=True):
    for _ in range(400):
        model(torch.ones(8))
        time.sleep(0.01)
    os._exit(0)  # Stopping it takes longer than the loop.
