import jax

key = jax.random.fold_in(jax.random.key(17), hash("weight") % 2**31)
print(jax.random.uniform(key))
