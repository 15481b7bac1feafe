"""Fits a Keras image classifier on a shuffled tf.data pipeline, and validates after each epoch."""

import os
import tempfile

os.environ["KERAS_HOME"] = tempfile.gettempdir()
os.environ["TF_CPP_MIN_LOG_LEVEL"] = "2"

import keras
import numpy as np
import tensorflow as tf
from keras import layers

EPOCHS = 8

tf.config.threading.set_intra_op_parallelism_threads(1)
tf.config.threading.set_inter_op_parallelism_threads(1)
keras.utils.set_random_seed(3)
rng = np.random.default_rng(3)
labels = rng.integers(0, 10, 4000)
images = rng.integers(0, 160, (4000, 32, 32, 3), dtype=np.uint8)
images += (10 * labels).astype(np.uint8)[:, None, None, None]
data = tf.data.Dataset.from_tensor_slices((images, labels))

model = keras.Sequential(
    [
        keras.Input((32, 32, 3)),
        layers.Rescaling(1 / 255),
        layers.Conv2D(16, 3, activation="relu"),
        layers.MaxPooling2D(),
        layers.Conv2D(48, 3, activation="relu"),
        layers.MaxPooling2D(),
        layers.Flatten(),
        layers.Dense(128, activation="relu"),
        layers.Dropout(0.2),
        layers.Dense(10, activation="softmax"),
    ]
)
model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
history = model.fit(
    data.skip(800).shuffle(2000).batch(64).prefetch(2),
    validation_data=data.take(800).batch(200),
    epochs=EPOCHS,
    shuffle=False,
    verbose=0,
)
print(f"accuracy {history.history['val_accuracy'][-1]:.2f}")
