"""Each step's input gradient, 16 MiB, is kept. On a GPU another thread allocates it."""

from common import FIXED, steps, torch

saliency = []
for _ in steps(120, 0.05):
    image = torch.randn(4 << 20, device="cuda", requires_grad=True)
    (image.sin() * 2).sum().backward()
    saliency.append(image.grad)
    if FIXED:
        saliency.clear()
