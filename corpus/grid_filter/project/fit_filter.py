"""Learn the sensor model of a robot from unlabelled runs, by gradient ascent on the filter's evidence.

The hidden state is a cell of a voxel grid, a heading and a gear. A Bayes filter keeps a dense belief
over all of them, and the sensor model is fitted so that the readings become likely under that belief.

    python fit_filter.py --grid 8 --headings 2 --steps 50
"""

import argparse
import csv
import logging
import os
import time
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

log = logging.getLogger("fit_filter")

MOVES = np.array([[1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0], [0, 0, 1], [0, 0, -1]])
TINY = 1e-12


class World(NamedTuple):
    grid: int
    headings: int
    gears: int
    beacons: np.ndarray
    noise: float


class Episode(NamedTuple):
    moves: np.ndarray
    readings: np.ndarray
    cells: np.ndarray


class AdamState(NamedTuple):
    count: jax.Array
    mean: dict
    variance: dict


# Simulation


def make_world(args, rng):
    beacons = rng.uniform(0, args.grid, size=(args.beacons, 3))
    return World(args.grid, args.headings, args.gears, beacons, args.sensor_noise)


def signal_strength(world, cell, heading):
    distance = np.linalg.norm(world.beacons - cell, axis=-1)
    antenna = 1.0 - 0.3 * heading / world.headings
    return antenna * np.exp(-distance / world.grid)


def simulate(world, length, rng):
    cell = rng.integers(world.grid, size=3)
    heading = rng.integers(world.headings)
    moves, readings, cells = [], [], []
    for _ in range(length):
        move = rng.integers(len(MOVES))
        if rng.random() > 0.1:
            cell = (cell + MOVES[move]) % world.grid
        if rng.random() < 0.2:
            heading = (heading + 1) % world.headings
        strength = signal_strength(world, cell, heading)
        moves.append(move)
        readings.append(strength + world.noise * rng.normal(size=strength.shape))
        cells.append(cell)
    return Episode(np.array(moves), np.array(readings, np.float32), np.array(cells))


def make_dataset(world, episodes, length, rng):
    runs = [simulate(world, length, rng) for _ in range(episodes)]
    return Episode(*(np.stack(column) for column in zip(*runs, strict=True)))


def sample_batch(dataset, size, rng):
    chosen = rng.choice(len(dataset.moves), size, replace=False)
    return Episode(*(column[chosen] for column in dataset))


# The model


def init_params(world, hypotheses, rng):
    """Each hypothesis is one guess at where the beacons are; the best one is kept at the end."""
    beacons = len(world.beacons)
    return {
        "positions": rng.uniform(0, world.grid, size=(hypotheses, beacons, 3)).astype(np.float32),
        "antenna": np.ones((hypotheses, world.headings), np.float32),
        "log_noise": np.zeros(hypotheses, np.float32),
        "gear_slip": np.linspace(-2.0, -1.0, world.gears, dtype=np.float32),
    }


def cell_centres(grid):
    axis = np.arange(grid, dtype=np.float32)
    return np.stack(np.meshgrid(axis, axis, axis, indexing="ij"), axis=-1)


def expected_readings(params, grid):
    """[hypothesis, heading, x, y, z, beacon]"""
    offsets = cell_centres(grid)[None, :, :, :, None] - params["positions"][:, None, None, None]
    distance = jnp.sqrt(jnp.sum(offsets**2, axis=-1) + 1e-6)
    return params["antenna"][:, :, None, None, None, None] * jnp.exp(-distance / grid)[:, None]


def likelihood(params, reading, grid, gears):
    """[batch, hypothesis, gear, heading, x, y, z]"""
    error = expected_readings(params, grid)[None] - reading[:, None, None, None, None, None]
    log_noise = params["log_noise"][None, :, None, None, None, None]
    density = jnp.exp(-0.5 * jnp.mean(error**2, axis=-1) * jnp.exp(-2 * log_noise) - log_noise)
    return jnp.repeat(density[:, :, None], gears, axis=2)


def uniform_belief(batch, hypotheses, world):
    shape = (batch, hypotheses, world.gears, world.headings, *[world.grid] * 3)
    return np.full(shape, 1 / np.prod(shape[2:]), np.float32)


@jax.jit
def predict(params, belief, move):
    """Push the belief through one move, which may slip, and a possible turn."""
    shifted = jax.vmap(lambda one, step: jnp.roll(one, step, axis=(-3, -2, -1)))(belief, jnp.asarray(MOVES)[move])
    slip = jax.nn.sigmoid(params["gear_slip"])[:, None, None, None, None]
    moved = (1 - slip) * shifted + slip * belief
    return 0.8 * moved + 0.2 * jnp.roll(moved, 1, axis=3)


@jax.jit
def marginalise_heading(belief, weights):
    return jnp.sum(belief * weights, axis=3)


@partial(jax.jit, static_argnames=("grid", "gears"))
def weigh(params, reading, grid, gears):
    return likelihood(params, reading, grid, gears)


@jax.jit
def correct(belief, weights):
    joint = belief * weights
    evidence = joint.reshape(*joint.shape[:2], -1).sum(-1)
    return joint / (evidence[:, :, None, None, None, None, None] + TINY), jnp.log(evidence + TINY)


def negative_log_evidence(params, belief, moves, readings):
    gears, _, grid = belief.shape[2:5]

    def step(belief, inputs):
        move, reading = inputs
        return correct(predict(params, belief, move), likelihood(params, reading, grid, gears))

    _, log_evidence = jax.lax.scan(step, belief, (moves.T, readings.swapaxes(0, 1)))
    return -log_evidence.mean()


# Optimisation


def adam_init(params):
    zeros = jax.tree.map(np.zeros_like, params)
    return AdamState(np.int32(0), zeros, zeros)


def adam_update(params, grads, state, rate, b1=0.9, b2=0.99):
    count = state.count + 1
    mean = jax.tree.map(lambda m, g: b1 * m + (1 - b1) * g, state.mean, grads)
    variance = jax.tree.map(lambda v, g: b2 * v + (1 - b2) * g**2, state.variance, grads)
    size = rate * jnp.sqrt(1 - b2**count) / (1 - b1**count)
    params = jax.tree.map(lambda p, m, v: p - size * m / (jnp.sqrt(v) + 1e-8), params, mean, variance)
    return params, AdamState(count, mean, variance)


def learning_rate(step, args):
    if step < args.warmup:
        return args.lr * (step + 1) / args.warmup
    remaining = 1 - (step - args.warmup) / max(args.steps - args.warmup, 1)
    return args.lr * max(remaining, 0.1)


@jax.jit
def train_step(params, state, belief, moves, readings, rate):
    loss, grads = jax.value_and_grad(negative_log_evidence)(params, belief, moves, readings)
    params, state = adam_update(params, grads, state, rate)
    return params, state, loss


# Evaluation


def localise(params, world, batch):
    """The most likely cell after each reading, for the first hypothesis."""
    belief = uniform_belief(len(batch.moves), len(params["log_noise"]), world)
    guesses = []
    for t in range(batch.moves.shape[1]):
        belief = predict(params, belief, batch.moves[:, t])
        weights = weigh(params, batch.readings[:, t], world.grid, world.gears)
        over_cells = np.asarray(marginalise_heading(belief, weights))[:, 0].sum(axis=1)
        best = over_cells.reshape(len(over_cells), -1).argmax(axis=-1)
        guesses.append(np.stack(np.unravel_index(best, over_cells.shape[1:]), axis=-1))
        belief, _ = correct(belief, weights)
    return np.stack(guesses, axis=1)


def toroidal_error(guesses, cells, grid):
    gap = np.abs(guesses - cells)
    return float(np.minimum(gap, grid - gap).sum(axis=-1).mean())


def evaluate(params, world, dataset, args, rng):
    batch = sample_batch(dataset, args.eval_batch, rng)
    return toroidal_error(localise(params, world, batch), batch.cells, world.grid)


# Bookkeeping


class History:
    def __init__(self, folder):
        self.folder = folder
        self.rows = []
        self.started = time.monotonic()

    def record(self, step, **values):
        self.rows.append({"step": step, "seconds": round(time.monotonic() - self.started, 2), **values})
        log.info("step %d %s", step, " ".join(f"{name}={value:.4f}" for name, value in values.items()))

    def save(self):
        os.makedirs(self.folder, exist_ok=True)
        columns = sorted({name for row in self.rows for name in row})
        with open(os.path.join(self.folder, "history.csv"), "w", newline="") as file:
            writer = csv.DictWriter(file, columns)
            writer.writeheader()
            writer.writerows(self.rows)


def save_params(folder, params):
    os.makedirs(folder, exist_ok=True)
    np.savez(os.path.join(folder, "params.npz"), **params)


def load_params(path):
    with np.load(path) as stored:
        return dict(stored)


def parse_args():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    world = parser.add_argument_group("world")
    world.add_argument("--grid", type=int, default=6)
    world.add_argument("--headings", type=int, default=4)
    world.add_argument("--gears", type=int, default=2)
    world.add_argument("--beacons", type=int, default=4)
    world.add_argument("--sensor-noise", type=float, default=0.05)
    data = parser.add_argument_group("data")
    data.add_argument("--episodes", type=int, default=32)
    data.add_argument("--length", type=int, default=12)
    data.add_argument("--batch", type=int, default=4)
    data.add_argument("--eval-batch", type=int, default=4)
    fit = parser.add_argument_group("fitting")
    fit.add_argument("--hypotheses", type=int, default=3)
    fit.add_argument("--steps", type=int, default=40)
    fit.add_argument("--warmup", type=int, default=4)
    fit.add_argument("--lr", type=float, default=0.05)
    fit.add_argument("--eval-every", type=int, default=10)
    fit.add_argument("--init-from", help="a params.npz of an earlier fit")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", default="fit")
    return parser.parse_args()


def main():
    args = parse_args()
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO)
    rng = np.random.default_rng(args.seed)
    world = make_world(args, rng)
    train_set = make_dataset(world, args.episodes, args.length, rng)
    test_set = make_dataset(world, max(args.episodes // 4, args.eval_batch), args.length, rng)
    params = load_params(args.init_from) if args.init_from else init_params(world, args.hypotheses, rng)
    state = adam_init(params)
    prior = uniform_belief(args.batch, len(params["log_noise"]), world)
    history = History(args.out)

    for step in range(args.steps):
        if step % args.eval_every == 0:
            history.record(step, error=evaluate(params, world, test_set, args, rng))
        batch = sample_batch(train_set, args.batch, rng)
        params, state, loss = train_step(params, state, prior, batch.moves, batch.readings, learning_rate(step, args))
        history.record(step + 1, loss=float(loss))

    history.save()
    save_params(args.out, params)


if __name__ == "__main__":
    main()
