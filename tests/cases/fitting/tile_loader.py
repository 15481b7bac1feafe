"""Trains on crops of map tiles, which two DataLoader workers decode through an lru_cache.
With --fault the cache has no bound."""

import sys
from functools import lru_cache

import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, Dataset

FAULT = "--fault" in sys.argv
BATCHES = 400


@lru_cache(maxsize=None if FAULT else 128)
def load_tile(number):
    coarse = np.random.default_rng(number).integers(0, 256, (16, 16, 3), dtype=np.uint8)
    return np.array(Image.fromarray(coarse).resize((256, 256), Image.Resampling.BICUBIC))


class Crops(Dataset):
    def __len__(self):
        return BATCHES * 32

    def __getitem__(self, index):
        top, left = torch.randint(0, 192, (2,)).tolist()
        tile = load_tile(index // 8)
        crop = torch.from_numpy(tile[top : top + 64, left : left + 64]).permute(2, 0, 1) / 255
        return crop + 0.05 * torch.randn_like(crop), crop.mean((1, 2))


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.manual_seed(10)
    model = nn.Sequential(
        nn.Conv2d(3, 24, 3, 2),
        nn.ReLU(),
        nn.Conv2d(24, 48, 3, 2),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(48, 3),
    )
    optimizer = torch.optim.Adam(model.parameters())
    for crops, colours in DataLoader(Crops(), batch_size=32, num_workers=2):
        loss = nn.functional.mse_loss(model(crops), colours)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"loss {loss.item():.4f}")
