"""Trains an LSTM forecaster with Lightning, from loaders whose workers restart each epoch."""

import tempfile

import lightning as L
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

EPOCHS = 5


class Forecaster(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(8, 128, num_layers=2, batch_first=True)
        self.head = nn.Linear(128, 8)

    def loss(self, batch):
        past, future = batch
        return nn.functional.l1_loss(self.head(self.lstm(past)[0][:, -1]), future)

    def training_step(self, batch, _):
        return self.loss(batch)

    def validation_step(self, batch, _):
        self.log("validation_loss", self.loss(batch))

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


def loader(series, **options):
    windows = series.unfold(0, 97, 4).transpose(1, 2)
    return DataLoader(TensorDataset(windows[:, :-1], windows[:, -1]), num_workers=2, **options)


if __name__ == "__main__":
    torch.set_num_threads(1)
    L.seed_everything(12, workers=True, verbose=False)
    demand = torch.sin(torch.arange(10000)[:, None] * torch.rand(8)) + 0.1 * torch.randn(10000, 8)
    with tempfile.TemporaryDirectory() as folder:
        trainer = L.Trainer(
            accelerator="cpu",
            max_epochs=EPOCHS,
            gradient_clip_val=1.0,
            default_root_dir=folder,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        trainer.fit(
            Forecaster(),
            loader(demand[:8000], batch_size=32, shuffle=True),
            loader(demand[8000:], batch_size=128),
        )
    print(f"loss {trainer.callback_metrics['validation_loss']:.3f}")
