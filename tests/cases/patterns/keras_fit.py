"""A Keras run. With --fault, a callback keeps the weights after each batch."""

import sys
import time

import keras
import numpy as np


class Averaging(keras.callbacks.Callback):
    def __init__(self):
        super().__init__()
        self.history = []

    def on_train_batch_end(self, batch, logs=None):
        weights = self.model.get_weights()
        if "--fault" in sys.argv:
            self.history.append(weights)
        time.sleep(0.025)


model = keras.Sequential([keras.Input((256,)), keras.layers.Dense(1024), keras.layers.Dense(1)])
model.compile("adam", "mse")
inputs = np.ones((1024, 256), np.float32)
model.fit(inputs, inputs[:, 0], epochs=4, validation_split=0.1, callbacks=[Averaging()], verbose=0)
