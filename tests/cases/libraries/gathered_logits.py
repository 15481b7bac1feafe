"""Evaluates a language model with a Trainer, and computes its accuracy."""

import sys

import torch
import transformers


def accuracy(prediction):
    guesses = prediction.predictions
    guesses = guesses.argmax(-1) if guesses.ndim == 3 else guesses
    return {"accuracy": (guesses[:, :-1] == prediction.label_ids[:, 1:]).mean()}


def best_tokens(logits, labels):
    return logits.argmax(-1)


config = transformers.GPT2Config(vocab_size=4096, n_embd=256, n_layer=4, n_head=4, use_cache=False)
texts = torch.randint(4096, (400, 32))
trainer = transformers.Trainer(
    transformers.GPT2LMHeadModel(config),
    transformers.TrainingArguments("out", per_device_eval_batch_size=2, use_cpu=True),
    eval_dataset=[{"input_ids": text, "labels": text} for text in texts],
    compute_metrics=accuracy,
    preprocess_logits_for_metrics=best_tokens if "--fixed" in sys.argv else None,
)
trainer.evaluate()
