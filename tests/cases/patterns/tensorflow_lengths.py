"""Each batch is longer than the last, and none is kept. TensorFlow's pool keeps every region."""

import os
import sys
import time

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"  # It brings the pool, and is off on some processors.
if "--fixed" in sys.argv:
    os.environ["TF_ONEDNN_USE_SYSTEM_ALLOCATOR"] = "1"

import tensorflow as tf

weight = tf.Variable(tf.ones((700, 700)))
for step in range(1, 100):
    total = float(tf.reduce_sum(tf.tanh(tf.ones((step << 17,)) * 2)))
    time.sleep(0.08)
