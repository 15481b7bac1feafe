"""Healthy: one step is captured as a CUDA graph, and replayed."""

from common import steps, torch, transformer

model = transformer()
batch = torch.randn(32, 256, 512, device="cuda")
model(batch).mean().backward()
model.zero_grad()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    loss = model(batch).mean()
    loss.backward()
for _ in steps(300, 0.04):
    batch.copy_(torch.randn(32, 256, 512, device="cuda"))
    graph.replay()
