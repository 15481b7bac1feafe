"""Healthy: RSS climbs all the way, as a replay buffer of fixed size is first written."""

import time

import numpy as np

frames = np.zeros((200, 1 << 20), np.uint8)
for step in range(130):
    frames[step] = 1
    time.sleep(0.03)
