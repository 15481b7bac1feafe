"""Trains an LR-ASPP segmenter on crops of varying sizes, and measures its overlap now and then.
With --fault each evaluation keeps a row of its scores, which is a view of them all."""

import random
import sys

import torch
from torchvision.models.segmentation import lraspp_mobilenet_v3_large

FAULT = "--fault" in sys.argv
STEPS = 36


def scenes(count, side):
    regions = torch.randint(0, 21, (count, 1, 4, 4)).float()
    masks = torch.nn.functional.interpolate(regions, size=side)
    return masks / 21 + 0.1 * torch.randn(count, 3, side, side), masks[:, 0].long()


@torch.no_grad()
def evaluate():
    scores = model(test_images)["out"]
    horizon = scores[0, :, 128]
    profiles.append(horizon if FAULT else horizon.mean().item())
    return (scores.argmax(1) == test_masks).float().mean()


torch.set_num_threads(1)
torch.manual_seed(15)
random.seed(15)
model = lraspp_mobilenet_v3_large(weights_backbone=None, num_classes=21)
optimizer = torch.optim.AdamW(model.parameters())
test_images, test_masks = scenes(4, 256)
profiles = []
for step in range(1, STEPS + 1):
    images, masks = scenes(4, random.choice([128, 192, 256]))
    loss = torch.nn.functional.cross_entropy(model(images)["out"], masks)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    if step % 4 == 0:
        model.eval()
        print(f"step {step}: overlap {evaluate():.2f}")
        model.train()
