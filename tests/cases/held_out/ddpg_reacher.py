"""Trains DDPG to steer points to their goals, from a ring buffer that fills and then wraps."""

import copy

import numpy as np
import torch
from torch import nn

STEPS, WORLDS, CAPACITY, SENSORS = 1600, 64, 50_000, 192


def network(inputs, outputs):
    return nn.Sequential(
        nn.Linear(inputs, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, outputs)
    )


def descend(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


torch.set_num_threads(1)
torch.manual_seed(20)
rng = np.random.default_rng(20)
actor, critic = network(SENSORS, 2).append(nn.Tanh()), network(SENSORS + 2, 1)
target = copy.deepcopy(critic)
actor_optimizer = torch.optim.Adam(actor.parameters(), 1e-4)
critic_optimizer = torch.optim.Adam(critic.parameters(), 1e-3)
replay = np.zeros((CAPACITY, 2 * SENSORS + 3), np.float32)
sensors, written = torch.randn(2, SENSORS), 0
for step in range(STEPS):
    if step % 50 == 0:
        offsets = torch.randn(WORLDS, 2)
    seen = torch.sin(offsets @ sensors)
    with torch.no_grad():
        moves = (actor(seen) + 0.2 * torch.randn(WORLDS, 2)).clamp(-1, 1)
    offsets = offsets + 0.1 * moves
    rewards = -offsets.norm(dim=1, keepdim=True)
    rows = torch.cat([seen, moves, rewards, torch.sin(offsets @ sensors)], 1)
    replay[(written + np.arange(WORLDS)) % CAPACITY] = rows.numpy()
    written += WORLDS

    batch = torch.from_numpy(replay[rng.integers(0, min(written, CAPACITY), 128)])
    state, action, reward, following = batch.split([SENSORS, 2, 1, SENSORS], 1)
    with torch.no_grad():
        goal = reward + 0.95 * target(torch.cat([following, actor(following)], 1))
    descend(critic_optimizer, nn.functional.mse_loss(critic(torch.cat([state, action], 1)), goal))
    descend(actor_optimizer, -critic(torch.cat([state, actor(state)], 1)).mean())
    with torch.no_grad():
        for old, new in zip(target.parameters(), critic.parameters(), strict=True):
            old.lerp_(new, 0.01)
print(f"reward {rewards.mean():.2f}")
