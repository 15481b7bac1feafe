"""Nothing grows. A tiny model on long sequences: each block keeps its scores for backward."""

import torch
from torch import nn


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Linear(64, 192)

    def forward(self, x):
        query, key, value = self.project(x).view(2, 1024, 3, 8, 8).permute(2, 0, 3, 1, 4)
        scores = (query @ key.transpose(-1, -2)).softmax(-1)
        return (scores @ value).transpose(1, 2).reshape(2, 1024, 64)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention, self.mix = Attention(), nn.Linear(64, 64)

    def forward(self, x):
        return x + self.mix(self.attention(x))


model = nn.Sequential(*(Block() for _ in range(6)))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for _ in range(3):
    optimizer.zero_grad()
    model(torch.rand(2, 1024, 64)).square().mean().backward()
    optimizer.step()
