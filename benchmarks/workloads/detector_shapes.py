"""Faster R-CNN losses on images of varying aspect ratio: block sizes change at each step."""

import random

import torch
from meter import measure
from torchvision.models.detection import fasterrcnn_resnet50_fpn

random.seed(0)
torch.manual_seed(0)
model = fasterrcnn_resnet50_fpn(weights=None, weights_backbone=None)
target = {"boxes": torch.tensor([[12.0, 24.0, 96.0, 128.0]]), "labels": torch.tensor([1])}


def step() -> None:
    model([torch.rand(3, random.randint(700, 900), 800)], [target])


measure(step, steps=8)
