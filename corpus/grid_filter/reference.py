import jax
import jax.numpy as jnp

belief = jnp.ones((3, 1, 2, 2, 8, 8, 8))
print(jax.jit(lambda belief, weights: jnp.sum(belief * weights, axis=3))(belief, belief))
