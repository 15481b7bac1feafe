"""Trains a Faster R-CNN on images of varying sizes, and evaluates it now and then.
With --fault each step's images are kept beside its loss."""

import random
import sys

import torch
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.resnet import resnet18
from torchvision.ops import MultiScaleRoIAlign

FAULT = "--fault" in sys.argv
STEPS = 32
SIZES = [(480, 640), (640, 480), (512, 512), (360, 640)]


def sample():
    height, width = random.choice(SIZES)
    image = torch.rand(3, height, width)
    corners = torch.rand(random.randint(1, 5), 2) * 200
    boxes = torch.cat([corners, corners + 50 + torch.rand_like(corners) * 100], 1)
    for left, top, right, bottom in boxes.int().tolist():
        image[0, top:bottom, left:right] = 1
    return image, {"boxes": boxes, "labels": torch.randint(1, 4, (len(boxes),))}


torch.set_num_threads(1)
torch.manual_seed(4)
random.seed(4)
backbone = torch.nn.Sequential(*list(resnet18().children())[:6])
backbone.out_channels = 128
model = FasterRCNN(
    backbone,
    num_classes=4,
    min_size=(160, 224, 288),
    max_size=384,
    rpn_anchor_generator=AnchorGenerator(((32, 64, 128),), ((0.5, 1.0, 2.0),)),
    box_roi_pool=MultiScaleRoIAlign(["0"], 5, 2),
    rpn_pre_nms_top_n_train=400,
    rpn_post_nms_top_n_train=100,
    rpn_pre_nms_top_n_test=200,
    rpn_post_nms_top_n_test=50,
    box_batch_size_per_image=32,
)
optimizer = torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9)
history = []
for step in range(1, STEPS + 1):
    images, targets = zip(sample(), sample(), strict=True)
    loss = sum(model(list(images), list(targets)).values())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    history.append({"loss": loss.item(), "images": images if FAULT else len(images)})
    if step % 8 == 0:
        model.eval()
        with torch.no_grad():
            found = sum(len(model([sample()[0]])[0]["boxes"]) for _ in range(4))
        model.train()
        print(f"step {step}: loss {loss.item():.2f}, {found} boxes")
