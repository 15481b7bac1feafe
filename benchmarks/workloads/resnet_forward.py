"""ResNet-50 forward passes with autograd on: gigabytes allocated and freed in each step."""

import torch
import torchvision
from meter import measure

torch.manual_seed(0)
model = torchvision.models.resnet50().eval()
batch = torch.rand(32, 3, 224, 224)
measure(lambda: model(batch), steps=6)
