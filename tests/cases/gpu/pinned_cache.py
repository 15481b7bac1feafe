"""Pinned buffers are freed, and PyTorch's host allocator keeps them. Nothing holds them."""

from common import FIXED, steps, torch


def stage(count):
    return len(
        [
            torch.empty(4 << 20, dtype=torch.uint8, pin_memory=not FIXED).fill_(1)
            for _ in range(count)
        ]
    )


for step in steps(120, 0.05):
    stage(step + 1)
