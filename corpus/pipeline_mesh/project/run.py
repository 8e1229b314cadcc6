"""Teach a stack of mixer layers a shift cipher, on a mesh."""

import logging

import hydra
import jax
import numpy as np
from hydra.utils import instantiate
from stages import layers
from stages.snapshots import Snapshots
from stages.task import CipherTask
from stages.timing import Throughput

log = logging.getLogger(__name__)


def make_step(strategy, optimizer, activation):
    def loss_fn(params, tokens, targets):
        x = layers.embed(params["embedding"], tokens)
        x = strategy.apply_layers(params["layers"], x, activation)
        return layers.cross_entropy(layers.unembed(params["embedding"], x), targets)

    @jax.jit
    def step(params, opt_state, tokens, targets):
        loss, grads = jax.value_and_grad(loss_fn)(params, tokens, targets)
        params, opt_state = optimizer.apply(params, grads, opt_state)
        return params, opt_state, loss

    return step


@hydra.main(config_path="conf", config_name="config", version_base="1.3")
def main(cfg):
    rng = np.random.default_rng(cfg.seed)
    task = CipherTask(**cfg.task, rng=rng)
    strategy = instantiate(cfg.parallel)
    optimizer = instantiate(cfg.optimizer)
    strategy.validate(cfg.model.layers, task.batch_size)
    log.info("mesh %s", dict(strategy.mesh.shape))

    snapshots = Snapshots(**cfg.snapshots)
    start, params = snapshots.restore(layers.init(cfg.model, task, rng))
    params = strategy.place_params(params)
    opt_state = optimizer.init(params)
    step = make_step(strategy, optimizer, layers.ACTIVATIONS[cfg.model.activation])
    throughput = Throughput(task.batch_size * task.length)
    for index in range(start + 1, cfg.steps + 1):
        tokens, targets = strategy.place_batch(task.batch())
        params, opt_state, loss = step(params, opt_state, tokens, targets)
        throughput.tick()
        if index % cfg.log_every == 0:
            log.info("step %d loss %.4f (%.0f tokens/s)", index, loss, throughput.rate())
    snapshots.save(cfg.steps, params)


if __name__ == "__main__":
    main()
