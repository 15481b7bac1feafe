"""A minute of training with 16 forked loader workers, for the recorder's cost."""

import time

import torch
from torch.utils.data import DataLoader, Dataset


class Noise(Dataset[torch.Tensor]):
    def __len__(self) -> int:
        return 9600

    def __getitem__(self, index: int) -> torch.Tensor:
        return torch.rand(3, 160, 160)


model = torch.nn.Conv2d(3, 8, 3)
for batch in DataLoader(Noise(), 16, num_workers=16, multiprocessing_context="fork"):
    model(batch).sum().backward()
    time.sleep(0.08)
