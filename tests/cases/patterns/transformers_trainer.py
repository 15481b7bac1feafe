"""A transformers Trainer run. With --fault, a callback keeps some weights from each step."""

import sys
import time

import torch
import transformers


class Snapshots(transformers.TrainerCallback):
    def __init__(self):
        self.weights = []

    def on_step_end(self, args, state, control, model=None, **_):
        snapshot = model.get_input_embeddings().weight.detach().clone()
        if "--fault" in sys.argv:
            self.weights.append(snapshot)
        time.sleep(0.02)


config = transformers.BertConfig(
    vocab_size=4096,
    hidden_size=64,
    num_hidden_layers=2,
    num_attention_heads=2,
    intermediate_size=128,
)
data = [{"input_ids": torch.randint(4096, (32,)), "labels": n % 2} for n in range(256)]
arguments = transformers.TrainingArguments(
    "out", num_train_epochs=4, eval_strategy="epoch", save_strategy="epoch", use_cpu=True
)
model = transformers.BertForSequenceClassification(config)
trainer = transformers.Trainer(
    model, arguments, train_dataset=data, eval_dataset=data[:64], callbacks=[Snapshots()]
)
trainer.train()
