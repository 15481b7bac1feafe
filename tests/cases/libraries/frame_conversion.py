"""Convert small camera tiles to grey, casting those whose type is not supported."""

import time

import cv2
import numpy as np

tiles = np.random.default_rng(0).random((200, 8, 8, 3))
total = 0.0
for _ in range(900):
    for tile in tiles:
        try:
            grey = cv2.cvtColor(tile, cv2.COLOR_BGR2GRAY)
        except cv2.error:
            grey = cv2.cvtColor(tile.astype(np.float32), cv2.COLOR_BGR2GRAY)
        total += grey[0, 0]
    time.sleep(0.01)
print(total)
