"""Each state of a simulation is kept. JAX computes it while the loop has gone on."""

import time

import jax
import jax.numpy as jnp


@jax.jit
def advance(state):
    return jnp.tanh(state * 1.01)


state = jnp.ones((700, 700))
states = []
for _ in range(200):
    state = advance(state)
    states.append(state)
    time.sleep(0.03)
