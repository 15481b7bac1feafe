"""Generating tokens with a cache of keys and values that is copied to extend it by each."""

import torch
from meter import measure
from torch import nn

BATCH, HEADS, WIDTH, PROMPT, TOKENS = 8, 8, 64, 256, 32

torch.manual_seed(0)
torch.set_grad_enabled(False)
layers = [nn.Linear(HEADS * WIDTH, 3 * HEADS * WIDTH) for _ in range(6)]
prompt = torch.rand(BATCH, HEADS, PROMPT, WIDTH)


def answer() -> None:
    caches = [(prompt, prompt)] * len(layers)
    state = torch.rand(BATCH, HEADS * WIDTH)
    for _ in range(TOKENS):
        for depth, layer in enumerate(layers):
            query, key, value = layer(state).view(BATCH, HEADS, 1, 3 * WIDTH).chunk(3, -1)
            keys, values = caches[depth]
            caches[depth] = torch.cat([keys, key], 2), torch.cat([values, value], 2)
            state = nn.functional.scaled_dot_product_attention(query, *caches[depth]).flatten(1)


measure(answer, steps=12)
