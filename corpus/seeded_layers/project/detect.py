"""Find anomalous sensor windows with a denoising autoencoder. A run is meant to be repeatable from its seed."""

import hydra
import jax
import numpy as np
from omegaconf import DictConfig
from tinynn import preprocess, scores, signals
from tinynn.autoencoder import Autoencoder, make_objective
from tinynn.module import tabulate, transform


@hydra.main(version_base="1.3", config_path="conf", config_name="train")
def main(cfg: DictConfig) -> None:
    rng = np.random.default_rng(cfg.seed)
    windows, is_anomaly = signals.make(cfg.dataset, rng)
    windows = preprocess.prepare(windows, cfg.preprocess)
    network = transform(lambda x: Autoencoder(cfg.autoencoder, name="autoencoder")(x))
    params = jax.jit(network.init)(jax.random.key(cfg.seed), windows[:1])
    print(tabulate(params))
    objective = make_objective(network.apply, cfg.objective.sparsity)

    @jax.jit
    def descend(params, noisy, clean):
        loss, grads = jax.value_and_grad(objective)(params, noisy, clean)
        return jax.tree.map(lambda p, g: p - cfg.step_size * g, params, grads), loss

    stream = signals.corrupted_batches(windows, cfg.dataset.batch, cfg.objective.corruption, rng)
    for iteration in range(1, cfg.iterations + 1):
        params, loss = descend(params, *next(stream))
        if iteration % cfg.print_every == 0:
            print(f"iteration {iteration} loss {loss:.5f}")

    rebuilt, _ = jax.jit(network.apply)(params, windows)
    errors = scores.reconstruction_error(windows, rebuilt)
    print(scores.summarise(errors, is_anomaly))
    print(f"alarm above {scores.alarm_threshold(errors):.4f}")


if __name__ == "__main__":
    main()
