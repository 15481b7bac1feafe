"""The commonest leak on a GPU: evaluation keeps each batch's logits, 2 MiB, on the device."""

import sys

from common import FIXED, steps, torch, transformer

model = transformer().train()
logits = []
with torch.no_grad():
    for _ in steps(2400 if "--long" in sys.argv else 500, 0.02):
        logits.append(model(torch.randn(32, 256, 512, device="cuda"))[:, :32].clone())
        if FIXED:
            logits.clear()
print(
    "kept MiB:", 2 * len(logits), "requests:", torch.cuda.memory_stats()["allocation.all.allocated"]
)
