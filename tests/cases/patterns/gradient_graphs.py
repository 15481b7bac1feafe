"""Gradients are made with a graph of their own, and never reset."""

import time

import torch

weight = torch.ones(512, requires_grad=True)
for _ in range(130):
    loss = (torch.ones(512, 512) @ weight).square().mean()
    loss.backward(create_graph=True)
    time.sleep(0.03)
