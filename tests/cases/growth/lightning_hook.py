"""Under Lightning, a forward hook keeps a feature map from every step.
The site must be a line of this file."""

import logging
import sys
import warnings

import lightning as L
import torch
import torchvision

warnings.simplefilter("ignore")
logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
torch.manual_seed(0)
torch.set_num_threads(1)


class Classifier(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = torchvision.models.resnet18(num_classes=2)
        self.maps = []
        self.net.layer1[0].conv1.register_forward_hook(
            lambda module, args, out: self.maps.append(out.detach())
        )

    def training_step(self, batch, index):
        if "--fixed" in sys.argv:
            self.maps.clear()
        return self.net(batch).square().mean()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 1e-4)


data = torch.utils.data.DataLoader(torch.rand(8, 3, 160, 160), batch_size=4)
L.Trainer(
    max_epochs=16,
    logger=False,
    enable_checkpointing=False,
    enable_progress_bar=False,
    enable_model_summary=False,
).fit(Classifier(), data)
