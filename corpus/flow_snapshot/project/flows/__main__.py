"""python -m flows RUN.toml [section.key=value ...]"""

import json
import sys
from pathlib import Path

import equinox as eqx
import jax
import numpy as np

from .datasets import Dataset
from .loop import fit
from .network import VelocityField
from .sampling import energy_distance, sample, scatter_plot
from .settings import read_settings


def main(argv):
    if not argv:
        sys.exit(__doc__)
    settings = read_settings(argv[0], argv[1:])
    rng = np.random.default_rng(settings.seed)
    dataset = Dataset(settings.data, rng)
    model = VelocityField(dataset.dimensions, settings.network, key=jax.random.key(settings.seed))

    best = fit(model, dataset, settings)
    print(f"best validation loss {best.loss:.4f}, at step {best.step}")

    noise = rng.normal(size=(settings.sampling.count, dataset.dimensions)).astype(np.float32)
    points = np.asarray(sample(best.model, noise, settings.sampling.solver, settings.sampling.solver_steps))
    score = energy_distance(points, dataset.validation)
    print(scatter_plot(points))
    print(f"energy distance {score:.4f}")

    output = Path(settings.output)
    output.mkdir(parents=True, exist_ok=True)
    eqx.tree_serialise_leaves(output / "model.eqx", best.model)
    (output / "summary.json").write_text(json.dumps({"step": best.step, "loss": best.loss, "energy": score}))


if __name__ == "__main__":
    main(sys.argv[1:])
