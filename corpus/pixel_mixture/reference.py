import os

os.environ["XLA_FLAGS"] = ""

import jax
import jax.numpy as jnp


@jax.jit
def mahalanobis(whitening, centred):
    return jax.vmap(lambda pixel: jnp.sum((whitening @ pixel) ** 2))(centred)


print(mahalanobis(jnp.eye(3), jnp.arange(3.0 * 40000).reshape(-1, 3))[-1])
