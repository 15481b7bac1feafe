"""The forward pass fits in 3,000 MiB and the backward pass does not. Set NO_GPU_MIB=3000."""

from common import steps, torch

weight = torch.randn(200 << 20, device="cuda", requires_grad=True)
for _ in steps(40, 0.1):
    weight[:1000].sum()
loss = weight.sin().cos().sum()
loss.backward()
