"""A small copy is kept from each large tensor. Those are freed, and malloc keeps them."""

import time

import torch

embeddings = []
for _ in range(150):
    hidden = torch.rand(512, 1024)
    embeddings.append(hidden[0].clone())
    time.sleep(0.04)
