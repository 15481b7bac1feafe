"""Trains a DQN to catch a falling ball, from a bounded replay buffer.
With --fault every frame is recorded once exploration has ended, and never written out."""

import copy
import random
import sys
from collections import deque

import numpy as np
import torch
from torch import nn

FAULT = "--fault" in sys.argv
STEPS, SIDE = 12000, 32
EXPLORATION = STEPS * 0.55


def render(row, ball, paddle):
    screen = np.zeros((SIDE, SIDE), np.float32)
    screen[row, ball] = screen[-1, max(0, paddle - 2) : paddle + 3] = 1
    return screen


torch.set_num_threads(1)
torch.manual_seed(9)
random.seed(9)
policy = nn.Sequential(nn.Flatten(), nn.Linear(SIDE**2, 256), nn.ReLU(), nn.Linear(256, 3))
target = copy.deepcopy(policy)
optimizer = torch.optim.Adam(policy.parameters(), 5e-4)
replay, rewards, video = deque(maxlen=4000), deque(maxlen=100), []
row, ball, paddle = 0, random.randrange(SIDE), SIDE // 2
for step in range(STEPS):
    state = render(row, ball, paddle)
    if random.random() < max(0.05, 1 - step / EXPLORATION):
        action = random.randrange(3)
    else:
        with torch.no_grad():
            action = policy(torch.from_numpy(state)[None]).argmax().item()
    row, paddle = row + 1, min(SIDE - 1, max(0, paddle + action - 1))
    done = row == SIDE - 1
    reward = done * (1.0 if abs(ball - paddle) <= 2 else -1.0)
    replay.append((state, action, reward, render(row, ball, paddle), done))
    if FAULT and step >= EXPLORATION:
        video.append(np.kron(state, np.ones((2, 2), np.float32)))
    if done:
        rewards.append(reward)
        row, ball = 0, random.randrange(SIDE)
    if step >= 200 and step % 4 == 0:
        columns = zip(*random.sample(replay, 64), strict=True)
        states, actions, gains, nexts, ends = (torch.from_numpy(np.array(c)) for c in columns)
        with torch.no_grad():
            goal = gains.float() + 0.98 * target(nexts).amax(1) * ~ends
        loss = nn.functional.smooth_l1_loss(policy(states).gather(1, actions[:, None])[:, 0], goal)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    if step % 500 == 0:
        target.load_state_dict(policy.state_dict())
print(f"mean reward {np.mean(rewards):.2f}")
