"""Compiles a small model for static shapes, and feeds it sequences of ever new lengths."""

import sys

import torch

torch._dynamo.config.recompile_limit = 256
layers = [torch.nn.Sequential(torch.nn.Linear(16, 16), torch.nn.GELU()) for _ in range(12)]
model = torch.compile(
    torch.nn.Sequential(*layers), backend="aot_eager", dynamic="--fixed" in sys.argv
)
for length in range(8, 48):
    for _ in range(200):
        model(torch.ones(length, 16)).sum().backward()
