"""Draws shuffled mini-batches eagerly, with a global seed so that runs repeat."""

import sys

import tensorflow as tf

FIXED = "--fixed" in sys.argv
tf.random.set_seed(7)
generator = tf.random.Generator.from_seed(7)
rows = tf.range(64)


def draw_batch():
    if FIXED:
        return tf.argsort(generator.uniform([64]))[:8]
    return tf.random.shuffle(rows)[:8]


total = 0
for _step in range(6000):
    total += int(draw_batch()[0])
print(total)
