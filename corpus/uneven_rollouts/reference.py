import jax
import jax.numpy as jnp
from jax.sharding import PartitionSpec as P

STOP = "local"
jax.config.update("jax_num_cpu_devices", 2)


def rollout(length):
    if STOP == "global":
        length = jax.lax.pmax(length, "workers")
    return jax.lax.while_loop(lambda x: x[0] > 0, lambda x: x - jax.lax.psum(x, "workers"), length)


mesh = jax.sharding.Mesh(jax.devices(), "workers")
print(jax.shard_map(rollout, mesh=mesh, in_specs=P("workers"), out_specs=P("workers"), check_vma=False)(jnp.arange(2)))
