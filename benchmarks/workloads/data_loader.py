"""Training a small network on batches that four forked workers resize."""

import torch
from meter import measure
from torch import nn
from torch.utils.data import DataLoader, Dataset


class Photos(Dataset[torch.Tensor]):
    def __len__(self) -> int:
        return 128

    def __getitem__(self, index: int) -> torch.Tensor:
        pixels = torch.full((1, 3, 400 + 3 * index, 640), index, dtype=torch.uint8)
        resized: torch.Tensor = nn.functional.interpolate(pixels.float() / 255, (160, 160))
        return resized[0]


torch.manual_seed(0)
model = nn.Sequential(nn.Conv2d(3, 32, 3, 2), nn.ReLU(), nn.Conv2d(32, 32, 3, 2), nn.ReLU())
optimizer = torch.optim.SGD(model.parameters(), 0.01)
loader = DataLoader(
    Photos(), 16, num_workers=4, persistent_workers=True, multiprocessing_context="fork"
)


def epoch() -> None:
    for batch in loader:
        optimizer.zero_grad()
        model(batch).mean().backward()
        optimizer.step()


measure(epoch, steps=7)
