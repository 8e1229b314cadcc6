"""Ways to spread the layers over devices."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from stages import layers


def make_mesh(**sizes):
    needed = int(np.prod(list(sizes.values())))
    if needed > jax.device_count():
        raise ValueError(f"the mesh {sizes} needs {needed} devices, and there are {jax.device_count()}")
    return Mesh(np.reshape(jax.devices()[:needed], tuple(sizes.values())), tuple(sizes))


class DataParallel:
    layer_spec = P()

    def __init__(self, replicas):
        self.replicas = replicas
        self.mesh = make_mesh(data=replicas)

    def validate(self, depth, batch_size):
        if batch_size % self.replicas:
            raise ValueError(f"{batch_size} examples do not divide among {self.replicas} replicas")

    def place(self, tree, spec):
        return jax.device_put(tree, NamedSharding(self.mesh, spec))

    def place_params(self, params):
        return {
            "embedding": self.place(params["embedding"], P()),
            "layers": self.place(params["layers"], self.layer_spec),
        }

    def place_batch(self, batch):
        return self.place(batch, P("data"))

    def per_device(self, weights, x, activation):
        return layers.stack(weights, x, activation)

    def apply_layers(self, weights, x, activation):
        return jax.shard_map(
            lambda weights, x: self.per_device(weights, x, activation),
            mesh=self.mesh,
            in_specs=(self.layer_spec, P("data")),
            out_specs=P("data"),
        )(weights, x)


class Pipeline(DataParallel):
    """Each stage holds a slice of the layers, and hands its microbatch on after every tick."""

    layer_spec = P("stage")

    def __init__(self, replicas, stages, microbatches):
        self.replicas = replicas
        self.stages = stages
        self.microbatches = microbatches
        self.mesh = make_mesh(data=replicas, stage=stages)

    def validate(self, depth, batch_size):
        super().validate(depth, batch_size // self.microbatches)
        if depth % self.stages:
            raise ValueError(f"{depth} layers do not divide among {self.stages} stages")

    def per_device(self, weights, x, activation):
        stage = jax.lax.axis_index("stage")
        ring = [(i, (i + 1) % self.stages) for i in range(self.stages)]
        queue = x.reshape(self.microbatches, -1, *x.shape[1:])
        queue = jnp.pad(queue, [(0, self.stages - 1), (0, 0), (0, 0), (0, 0)])

        def tick(in_flight, fresh):
            done = layers.stack(weights, jnp.where(stage == 0, fresh, in_flight), activation)
            return jax.lax.ppermute(done, "stage", ring), done

        _, outputs = jax.lax.scan(tick, jnp.zeros_like(queue[0]), queue)
        finished = jnp.where(stage == self.stages - 1, outputs[self.stages - 1 :], 0)
        return jax.lax.psum(finished, "stage").reshape(x.shape)
