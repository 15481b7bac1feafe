"""Turns audio clips into spectrograms in memory, then trains on them and tests each epoch."""

import torch
from torch import nn

CLIPS, EPOCHS = 7000, 6

torch.set_num_threads(1)
torch.manual_seed(11)
seconds, window = torch.arange(32000) / 16000, torch.hann_window(512)
bands = torch.rand(64, 257) ** 40


def spectrogram(word):
    length = torch.randint(16000, 32000, ()).item()
    clip = torch.sin(seconds[:length] * 1500 * (word + 1)) + torch.randn(length)
    power = torch.stft(clip, 512, 160, window=window, return_complex=True).abs()
    return (bands @ power).log1p().numpy()


def batches(numbers, size):
    for chosen in numbers.split(size):
        clips = [torch.from_numpy(features[number][:, :100]) for number in chosen.tolist()]
        yield torch.stack(clips), words[chosen]


words = torch.randint(0, 12, (CLIPS,))
features = [spectrogram(word) for word in words]
model = nn.Sequential(
    nn.BatchNorm1d(64),
    nn.Conv1d(64, 96, 5, 2),
    nn.GELU(),
    nn.Conv1d(96, 96, 5, 2),
    nn.GELU(),
    nn.AdaptiveMaxPool1d(1),
    nn.Flatten(),
    nn.Linear(96, 12),
)
optimizer = torch.optim.AdamW(model.parameters())
for epoch in range(EPOCHS):
    model.train()
    for inputs, labels in batches(1000 + torch.randperm(CLIPS - 1000), 50):
        nn.functional.cross_entropy(model(inputs), labels).backward()
        optimizer.step()
        optimizer.zero_grad()
    model.eval()
    with torch.inference_mode():
        hits = [model(x).argmax(1) == y for x, y in batches(torch.arange(1000), 500)]
    print(f"epoch {epoch}: accuracy {torch.cat(hits).float().mean():.2f}")
