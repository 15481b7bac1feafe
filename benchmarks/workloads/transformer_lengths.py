"""Training a transformer on batches whose sequence length changes at each step."""

import random

import torch
from meter import measure
from torch import nn

random.seed(0)
torch.manual_seed(0)
layer = nn.TransformerEncoderLayer(256, 8, 1024, dropout=0.0, batch_first=True)
model = nn.TransformerEncoder(layer, 4)
optimizer = torch.optim.AdamW(model.parameters())


def step() -> None:
    optimizer.zero_grad()
    model(torch.rand(8, random.randint(64, 384), 256)).square().mean().backward()
    optimizer.step()


measure(step, steps=20)
