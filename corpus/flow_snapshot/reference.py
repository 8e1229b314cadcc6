import jax
import jax.numpy as jnp

update = jax.jit(lambda model: model - 1, donate_argnums=0)
sample = jax.jit(lambda model: model * 2)

model = jnp.ones(1)
best = model
update(model)
sample(best)
