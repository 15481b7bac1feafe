"""Trains a small GPT-NeoX with Trainer, with gradient accumulation and periodic evaluation.
With --fault a debugging hook is left on, and keeps a layer's output for each batch."""

import sys
import tempfile

import torch
from transformers import GPTNeoXConfig, GPTNeoXForCausalLM, Trainer, TrainingArguments, set_seed

FAULT = "--fault" in sys.argv
STEPS = 60


def blocks(count):
    tokens = (torch.rand(count, 128) ** 3 * 4096).long()
    return [{"input_ids": row, "labels": row} for row in tokens]


def record(module, inputs, output):
    activations.append(output.detach().clone())


torch.set_num_threads(1)
set_seed(13)
model = GPTNeoXForCausalLM(
    GPTNeoXConfig(
        vocab_size=4096,
        hidden_size=128,
        num_hidden_layers=2,
        num_attention_heads=4,
        intermediate_size=512,
        use_cache=False,
    )
)
activations = []
if FAULT:
    model.gpt_neox.final_layer_norm.register_forward_hook(record)
with tempfile.TemporaryDirectory() as folder:
    arguments = TrainingArguments(
        folder,
        use_cpu=True,
        max_steps=STEPS,
        per_device_train_batch_size=8,
        gradient_accumulation_steps=2,
        learning_rate=1e-3,
        eval_strategy="steps",
        eval_steps=15,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    Trainer(model, arguments, train_dataset=blocks(2000), eval_dataset=blocks(64)).train()
