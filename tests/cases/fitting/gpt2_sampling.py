"""Samples from a small GPT-2 with a KV cache, for random prompts of varying length.
With --fault each result is kept whole, with its KV cache."""

import random
import sys

import torch
from transformers import GPT2Config, GPT2LMHeadModel, set_seed

FAULT = "--fault" in sys.argv
PROMPTS = 80

torch.set_num_threads(1)
set_seed(5)
config = GPT2Config(
    vocab_size=4096, n_embd=256, n_layer=4, n_head=4, bos_token_id=0, eos_token_id=0
)
model = GPT2LMHeadModel(config).eval()
completions, tokens = [], 0
for _ in range(PROMPTS):
    prompt = torch.randint(1, 4096, (1, random.randint(16, 400)))
    result = model.generate(
        prompt,
        attention_mask=torch.ones_like(prompt),
        max_new_tokens=random.randint(8, 64),
        do_sample=True,
        top_k=40,
        pad_token_id=0,
        return_dict_in_generate=True,
    )
    tokens += result.sequences.shape[1]
    completions.append(result if FAULT else result.sequences[0, prompt.shape[1] :].tolist())
print(f"{len(completions)} completions, {tokens} tokens")
