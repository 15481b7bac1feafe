"""Every input has a new shape, and oneDNN keeps a compiled kernel for each."""

import time

import torch

convolution = torch.nn.Conv2d(16, 16, 3)
with torch.no_grad():
    for step in range(310):  # Not many more, or the cache would be full.
        convolution(torch.rand(2, 16, 32 + step // 16, 32 + step % 16))
        time.sleep(0.015)
