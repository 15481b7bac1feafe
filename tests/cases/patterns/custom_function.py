"""A custom autograd Function keeps a tensor on its context, and a running total keeps the graph."""

import time

import torch


class Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx, values):
        ctx.noise = torch.ones(512, 512)
        return values * 2

    @staticmethod
    def backward(ctx, gradient):
        return gradient * ctx.noise.mean()


weight = torch.ones(8, requires_grad=True)
total = 0
for _ in range(130):
    total = total + Scale.apply(weight).sum()
    time.sleep(0.03)
