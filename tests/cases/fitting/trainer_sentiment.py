"""Trains a small BERT classifier with Trainer, on padded batches and with periodic evaluation."""

import random
import tempfile

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import (
    BertConfig,
    BertForSequenceClassification,
    Trainer,
    TrainingArguments,
    set_seed,
)

STEPS = 100


def review():
    label = random.randrange(2)
    length = min(128, 8 + int(random.expovariate(1 / 28)))
    return {"input_ids": torch.randint(1, 4000 + 4000 * label, (length,)), "labels": label}


def collate(rows):
    ids = pad_sequence([row["input_ids"] for row in rows], batch_first=True)
    labels = torch.tensor([row["labels"] for row in rows])
    return {"input_ids": ids, "attention_mask": ids != 0, "labels": labels}


def accuracy(result):
    return {"accuracy": (result.predictions.argmax(-1) == result.label_ids).mean()}


torch.set_num_threads(1)
set_seed(2)
config = BertConfig(
    vocab_size=8000,
    hidden_size=128,
    num_hidden_layers=2,
    num_attention_heads=2,
    intermediate_size=512,
)
with tempfile.TemporaryDirectory() as folder:
    trainer = Trainer(
        model=BertForSequenceClassification(config),
        args=TrainingArguments(
            folder,
            use_cpu=True,
            max_steps=STEPS,
            learning_rate=5e-4,
            per_device_train_batch_size=16,
            per_device_eval_batch_size=64,
            eval_strategy="steps",
            eval_steps=20,
            save_steps=40,
            save_total_limit=1,
            report_to="none",
            disable_tqdm=True,
        ),
        train_dataset=[review() for _ in range(2000)],
        eval_dataset=[review() for _ in range(320)],
        data_collator=collate,
        compute_metrics=accuracy,
    )
    trainer.train()
