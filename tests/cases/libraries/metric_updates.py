"""Tracks the AUROC of a segmentation model through training, and never resets it."""

import sys
import time

import torch
from torchmetrics.classification import BinaryAUROC

auroc = BinaryAUROC(thresholds=16 if "--fixed" in sys.argv else None)
for _ in range(200):
    scores = torch.rand(4, 128, 128)
    auroc.update(scores, (scores > 0.5).long())
    time.sleep(0.03)
