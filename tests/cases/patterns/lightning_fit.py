"""A Lightning run. With --fault, a callback keeps each batch's logits, and so their graph."""

import sys
import time

import lightning
import torch


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(
            torch.nn.Linear(256, 2048), torch.nn.ReLU(), torch.nn.Linear(2048, 10)
        )

    def training_step(self, batch, _):
        loss = torch.nn.functional.cross_entropy(self.layers(batch[0]), batch[1])
        self.log("loss", loss)
        time.sleep(0.02)
        return loss

    def validation_step(self, batch, _):
        self.log("accuracy", (self.layers(batch[0]).argmax(1) == batch[1]).float().mean())

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


class Monitor(lightning.Callback):
    def __init__(self):
        self.logits = []

    def on_train_batch_end(self, trainer, module, outputs, batch, _):
        logits = module.layers(batch[0])
        self.logits.append(logits if "--fault" in sys.argv else logits.mean().item())


data = torch.utils.data.TensorDataset(torch.rand(4096, 256), torch.randint(10, (4096,)))
loader = torch.utils.data.DataLoader(data, batch_size=128)
trainer = lightning.Trainer(max_epochs=5, callbacks=[Monitor()], accelerator="cpu")
trainer.fit(Classifier(), loader, loader)
