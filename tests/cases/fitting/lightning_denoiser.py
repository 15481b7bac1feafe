"""Trains a denoising autoencoder with Lightning, and validates after each epoch.
With --fault the validation outputs are never cleared."""

import sys
import tempfile

import lightning as L
import torch
from torch import nn
from torch.utils.data import DataLoader

FAULT = "--fault" in sys.argv
EPOCHS = 9


class Denoiser(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(
            nn.Conv2d(3, 16, 4, 2, 1),
            nn.ReLU(),
            nn.Conv2d(16, 32, 4, 2, 1),
            nn.ReLU(),
            nn.ConvTranspose2d(32, 16, 4, 2, 1),
            nn.ReLU(),
            nn.ConvTranspose2d(16, 3, 4, 2, 1),
        )
        self.validation_errors = []

    def forward(self, images):
        return self.net(images + 0.1 * torch.randn_like(images))

    def training_step(self, images, _):
        return nn.functional.mse_loss(self(images), images)

    def validation_step(self, images, _):
        self.validation_errors.append((self(images) - images).abs())

    def on_validation_epoch_end(self):
        self.log("error", torch.stack([error.mean() for error in self.validation_errors]).mean())
        if not FAULT:
            self.validation_errors.clear()

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), 2e-3)


torch.set_num_threads(1)
L.seed_everything(1, verbose=False)
pictures = nn.functional.interpolate(torch.rand(1664, 3, 8, 8), size=64, mode="bilinear")
model = Denoiser()
with tempfile.TemporaryDirectory() as folder:
    trainer = L.Trainer(
        accelerator="cpu",
        max_epochs=EPOCHS,
        default_root_dir=folder,
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(
        model,
        DataLoader(pictures[:1280], batch_size=32, shuffle=True),
        DataLoader(pictures[1280:], batch_size=64),
    )
print(f"error {trainer.callback_metrics['error']:.3f}")
