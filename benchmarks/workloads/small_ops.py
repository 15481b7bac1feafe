"""Training a tiny network: hundreds of thousands of small native allocations a second."""

import torch
from meter import measure

torch.manual_seed(0)
torch.set_num_threads(1)
layers = [part for _ in range(4) for part in (torch.nn.Linear(32, 32), torch.nn.ReLU())]
model = torch.nn.Sequential(*layers)
optimizer = torch.optim.Adam(model.parameters())


def step() -> None:
    for _batch in range(500):
        optimizer.zero_grad()
        model(torch.rand(16, 32)).square().mean().backward()
        optimizer.step()


measure(step, steps=12)
