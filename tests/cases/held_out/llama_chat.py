"""Holds chats of random length with a small Llama, and keeps a KV cache through each chat."""

import random

import torch
from transformers import DynamicCache, LlamaConfig, LlamaForCausalLM

CHATS = 14


@torch.inference_mode()
def answer(tokens, cache):
    for _ in range(random.randint(10, 50)):
        logits = model(tokens, past_key_values=cache, logits_to_keep=1).logits[:, -1]
        tokens = torch.multinomial((logits / 0.8).softmax(-1), 1)
        yield tokens[0].item()


torch.set_num_threads(1)
torch.manual_seed(16)
random.seed(16)
config = LlamaConfig(
    vocab_size=6000,
    hidden_size=256,
    intermediate_size=688,
    num_hidden_layers=6,
    num_attention_heads=4,
    max_position_embeddings=4096,
)
model = LlamaForCausalLM(config).eval()
generated = 0
for _ in range(CHATS):
    cache = DynamicCache(config=config)
    for _ in range(random.randint(1, 6)):
        question = torch.randint(3, 6000, (1, random.randint(10, 350)))
        generated += len(list(answer(question, cache)))
print(f"{generated} tokens")
