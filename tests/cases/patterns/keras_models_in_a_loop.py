"""A search builds a new model for each trial, and TensorFlow keeps each one's traced graphs."""

import keras
import numpy as np

inputs = np.ones((32, 16), np.float32)
for _ in range(20):
    model = keras.Sequential([keras.Input((16,)), *(keras.layers.Dense(16) for _ in range(8))])
    model.compile("adam", "mse")
    model.train_on_batch(inputs, inputs)
