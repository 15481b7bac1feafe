"""Healthy: a short phase on the device, empty_cache(), and then work on the host."""

from common import steps, torch

for _ in steps(20, 0.05):
    torch.ones(500 << 20, device="cuda")
torch.cuda.empty_cache()
for _ in steps(200, 0.05):
    torch.ones(1000).sum()
print("reserved:", torch.cuda.memory_reserved())
