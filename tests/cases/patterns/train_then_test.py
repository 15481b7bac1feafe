"""Training keeps every loss with its graph. They are freed when it returns, and a test follows."""

import time

import torch

weight = torch.ones(512, 512, requires_grad=True)


def train():
    losses = []
    for _ in range(160):
        losses.append((weight * torch.ones(512, 512)).sum())
        time.sleep(0.03)


train()
with torch.no_grad():
    for _ in range(120):
        (weight * 2).sum()
        time.sleep(0.03)
