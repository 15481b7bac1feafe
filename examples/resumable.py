"""A training job that leaks, and saves a checkpoint when it is asked to stop.

memwhy run --limit 1G --restart 5 examples/resumable.py
"""

import hashlib
import signal
import sys
import time
from pathlib import Path

import torch

CHECKPOINT = Path("checkpoint.pt")
STEPS = 220

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(64, 4096), torch.nn.ReLU(), torch.nn.Linear(4096, 1))
optimizer = torch.optim.Adam(model.parameters())
first_step = 0
if CHECKPOINT.exists():
    first_step, weights, moments, generator = torch.load(CHECKPOINT)
    model.load_state_dict(weights)
    optimizer.load_state_dict(moments)
    torch.set_rng_state(generator)

asked_to_stop: list[bool] = []
signal.signal(signal.SIGTERM, lambda *_: asked_to_stop.append(True))

outputs = []
for step in range(first_step, STEPS):
    if asked_to_stop:
        state = (step, model.state_dict(), optimizer.state_dict(), torch.get_rng_state())
        torch.save(state, CHECKPOINT)
        sys.exit()
    batch = torch.rand(256, 64)
    optimizer.zero_grad()
    (model(batch) - batch.sum(1, keepdim=True)).square().mean().backward()
    optimizer.step()
    outputs.append(model(batch))  # The leak: each keeps its graph.
    time.sleep(0.05)

CHECKPOINT.unlink(missing_ok=True)
final = torch.nn.utils.parameters_to_vector(model.parameters()).detach().numpy().tobytes()
print("final weights:", hashlib.sha256(final).hexdigest()[:16])
