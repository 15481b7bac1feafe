"""A search builds and trains a new model for each trial."""

import sys

import keras
import numpy as np

inputs = np.ones((32, 16), np.float32)
for _ in range(20):
    model = keras.Sequential([keras.Input((16,)), *(keras.layers.Dense(16) for _ in range(8))])
    model.compile("adam", "mse")
    model.train_on_batch(inputs, inputs)
    if "--fixed" in sys.argv:
        del model
        keras.backend.clear_session()
