"""Training keeps 256 KiB of each step's output on the device: 100 MiB in all."""

from common import FIXED, steps, torch, transformer

model = transformer()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
embeddings = []
for _ in steps(400, 0.04):
    output = model(torch.randn(128, 256, 512, device="cuda"))
    output.mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    embeddings.append(output[:, 0].detach().clone())
    if FIXED:
        embeddings.clear()
print(
    "kept MiB:",
    len(embeddings) / 4,
    "requests:",
    torch.cuda.memory_stats()["allocation.all.allocated"],
)
