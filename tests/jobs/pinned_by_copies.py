"""A small copy is kept from each large tensor. Those are freed, and malloc keeps them."""

import resource
import time
from pathlib import Path

import torch

before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
embeddings = []
for _ in range(150):
    hidden = torch.rand(512, 1024)
    embeddings.append(hidden[0].clone())
    time.sleep(0.04)
Path("gained_kib").write_text(str(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before))
