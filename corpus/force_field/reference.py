import jax
import jax.numpy as jnp


def energy(positions):
    return jnp.linalg.norm(positions[:, None] - positions, axis=-1).sum()


print(jax.grad(energy)(jnp.ones((1, 3))))
