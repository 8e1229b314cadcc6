import jax
import jax.numpy as jnp
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P

mesh = Mesh(jax.devices(), ("stage",))


def per_device(weights):
    return jax.lax.scan(lambda in_flight, _: (in_flight + weights, None), jnp.zeros(1), length=1)


jax.shard_map(per_device, mesh=mesh, in_specs=P("stage"), out_specs=P("stage"))(jnp.ones(1))
