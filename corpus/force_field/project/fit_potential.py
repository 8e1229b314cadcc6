"""Fit an interatomic potential to energies and forces of small clusters."""

import argparse
import pathlib
import types

import jax
import numpy as np
import tomllib
from potentials import clusters, fitting, model, relax, units


def load_settings(path):
    tables = tomllib.loads(pathlib.Path(path).read_text())
    return types.SimpleNamespace(**{name: types.SimpleNamespace(**table) for name, table in tables.items()})


def command_line():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-s", "--settings", default="settings.toml")
    parser.add_argument("--force-weight", type=float)
    parser.add_argument("--basis", choices=sorted(model.BASES))
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--units", choices=sorted(units.ENERGY_UNITS), default="eV")
    parser.add_argument("--xyz", type=pathlib.Path, help="write the held-out frames here")
    return parser.parse_args()


def main():
    args = command_line()
    settings = load_settings(args.settings)
    if args.force_weight is not None:
        settings.fit.force_weight = args.force_weight
    settings.potential.basis = args.basis or settings.potential.basis
    settings.fit.epochs = args.epochs or settings.fit.epochs

    rng = np.random.default_rng(settings.system.seed)
    frames = clusters.generate(settings.system, rng)
    lowest, _ = relax.relax(lambda positions: clusters.morse(positions, frames.species[0]), frames.positions[0])
    print("relaxed reference energy:", units.format_energy(lowest, args.units))
    held_out, training = frames.take(slice(settings.fit.holdout)), frames.take(slice(settings.fit.holdout, None))
    potential = model.Potential(settings.potential, settings.system.species, rng)
    fitter = fitting.Fitter(potential, settings.fit)

    for epoch in range(settings.fit.epochs):
        losses = [fitter.step(batch) for batch in training.shuffled_batches(settings.fit.batch, rng)]
        print(f"epoch {epoch} loss {np.mean(losses):.5f}")

    predicted = np.asarray(jax.jit(jax.vmap(fitter.potential))(held_out.positions, held_out.species))
    error = np.abs(predicted - held_out.energy).mean() / settings.system.atoms
    print("held-out error per atom:", units.format_energy(error, args.units))
    if args.xyz:
        args.xyz.write_text(clusters.to_xyz(held_out))


if __name__ == "__main__":
    main()
