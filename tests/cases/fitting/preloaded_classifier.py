"""Decodes a set of JPEG images into memory, then trains a small network and tests each epoch."""

import io

import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, random_split

IMAGES, EPOCHS = 5000, 4

torch.set_num_threads(1)
torch.manual_seed(0)
rng = np.random.default_rng(0)


def read_photo(label):
    pixels = rng.integers(0, 160, (20, 20, 3), dtype=np.uint8) + np.uint8(10 * label)
    file = io.BytesIO()
    Image.fromarray(pixels).resize((160, 160)).save(file, "JPEG")
    return Image.open(file)


samples = []
for index in range(IMAGES):
    photo = read_photo(index % 10).resize((64, 64))
    samples.append((torch.from_numpy(np.array(photo)).permute(2, 0, 1) / 255, index % 10))
train_set, test_set = random_split(samples, [0.85, 0.15])

model = nn.Sequential(
    nn.Conv2d(3, 16, 3, 2, 1),
    nn.BatchNorm2d(16),
    nn.ReLU(),
    nn.Conv2d(16, 32, 3, 2, 1),
    nn.BatchNorm2d(32),
    nn.ReLU(),
    nn.Conv2d(32, 64, 3, 2, 1),
    nn.ReLU(),
    nn.AdaptiveAvgPool2d(1),
    nn.Flatten(),
    nn.Linear(64, 10),
)
optimizer = torch.optim.Adam(model.parameters())
for epoch in range(EPOCHS):
    model.train()
    for images, labels in DataLoader(train_set, batch_size=64, shuffle=True):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()
    model.eval()
    correct = 0
    with torch.no_grad():
        for images, labels in DataLoader(test_set, batch_size=256):
            correct += (model(images).argmax(1) == labels).sum().item()
    print(f"epoch {epoch}: accuracy {correct / len(test_set):.2f}")
