"""Trains on slices of scans, which lasting DataLoader workers read through a bounded lru_cache.
With --fault each worker keeps every augmented slice, for a preview that nobody asks for."""

import sys
from functools import lru_cache

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

FAULT = "--fault" in sys.argv
EPOCHS = 5


@lru_cache(maxsize=40)
def read_scan(patient):
    return np.random.default_rng(patient).random((24, 96, 96), dtype=np.float32)


class Slices(Dataset):
    def __init__(self, patients):
        self.patients = patients
        self.previews = []

    def __len__(self):
        return 24 * len(self.patients)

    def __getitem__(self, index):
        brightness = 0.5 + torch.rand(1)
        scan = read_scan(self.patients[index // 24])
        image = np.rot90(scan[index % 24], index % 4) * brightness.item()
        if FAULT and torch.utils.data.get_worker_info():
            self.previews.append(image)
        return torch.tensor(image)[None], brightness


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.manual_seed(21)
    options = {"batch_size": 24, "num_workers": 2, "persistent_workers": True}
    train = DataLoader(Slices(range(60)), shuffle=True, **options)
    test = DataLoader(Slices(range(60, 64)), batch_size=48)
    model = nn.Sequential(
        nn.Conv2d(1, 16, 5, 2),
        nn.GroupNorm(4, 16),
        nn.SiLU(),
        nn.Conv2d(16, 32, 3, 2),
        nn.SiLU(),
        nn.AdaptiveAvgPool2d(2),
        nn.Flatten(),
        nn.Linear(128, 1),
    )
    optimizer = torch.optim.RMSprop(model.parameters(), 1e-3)
    for epoch in range(EPOCHS):
        for images, brightness in train:
            optimizer.zero_grad()
            nn.functional.mse_loss(model(images), brightness).backward()
            optimizer.step()
        with torch.no_grad():
            error = np.mean([(model(x) - y).abs().mean().item() for x, y in test])
        print(f"epoch {epoch}: error {error:.3f}")
