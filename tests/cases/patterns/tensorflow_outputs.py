"""Outputs are kept, in a list or on a tape. A weight and the latest batch share their pool."""

import os
import sys
import time

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"  # It brings the pool, and is off on some processors.

import tensorflow as tf

weight = tf.Variable(tf.ones((700, 700)))
batch = tf.zeros(3)
outputs = []
with tf.GradientTape(watch_accessed_variables="--tape" in sys.argv) as tape:
    for _ in range(140):
        batch = tf.random.normal((700, 700))
        loss = tf.tanh(weight * 2)
        if "--tape" not in sys.argv:
            outputs.append(loss)
        time.sleep(0.04)
