"""Fits a Keras rating model, and plots its validation errors after each epoch.
With --fault the figures are never closed."""

import os
import sys
import tempfile

os.environ["KERAS_HOME"] = os.environ["MPLCONFIGDIR"] = tempfile.gettempdir()
os.environ.update(MPLBACKEND="Agg", TF_CPP_MIN_LOG_LEVEL="2", OMP_NUM_THREADS="1")

import keras
import matplotlib.pyplot as plt
import numpy as np
import tensorflow as tf
from keras import layers

FAULT = "--fault" in sys.argv
EPOCHS = 12


class PlotErrors(keras.callbacks.Callback):
    def on_epoch_end(self, epoch, logs=None):
        predicted = self.model.predict(pairs[:4000], batch_size=1000, verbose=0)[:, 0]
        figure, axes = plt.subplots(figsize=(10, 7), dpi=200)
        axes.hist(predicted - ratings[:4000], bins=30)
        figure.savefig(f"{folder}/errors_{epoch}.png")
        if not FAULT:
            plt.close(figure)


tf.config.threading.set_intra_op_parallelism_threads(1)
tf.config.threading.set_inter_op_parallelism_threads(1)
keras.utils.set_random_seed(14)
rng = np.random.default_rng(14)
pairs = rng.integers(0, 5000, (50000, 2)) + np.array([0, 5000])
tastes = rng.normal(size=(10000, 4))
ratings = (3 + np.tanh(tastes[pairs].prod(1).sum(1))).astype(np.float32)

model = keras.Sequential(
    [
        keras.Input((2,), dtype="int32"),
        layers.Embedding(10000, 32),
        layers.Flatten(),
        layers.Dense(256, activation="relu"),
        layers.Dense(128, activation="relu"),
        layers.Dense(1),
    ]
)
model.compile("adam", "mse")
with tempfile.TemporaryDirectory() as folder:
    history = model.fit(
        pairs[4000:],
        ratings[4000:],
        validation_data=(pairs[:4000], ratings[:4000]),
        batch_size=256,
        epochs=EPOCHS,
        callbacks=[PlotErrors()],
        verbose=0,
    )
print(f"loss {history.history['val_loss'][-1]:.2f}")
