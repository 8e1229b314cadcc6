"""REINFORCE on a corridor with a drifting floor, with the environments spread over devices.

Each device steps its own environments until they have all finished. Observations are normalised with running
statistics that all devices share.

    python reinforce.py devices=2 stop=global updates=100
"""

import dataclasses
import json
import os
import sys
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P

AXIS = "workers"
ACTIONS = np.array([0.5, 1.0, 1.5], np.float32)
OBSERVATION_SIZE = 3


@dataclasses.dataclass(frozen=True)
class Options:
    seed: int = 0
    devices: int = 1
    envs_per_device: int = 4
    # The corridors get longer from the first environment to the last.
    shortest: float = 3.0
    longest: float = 3.0
    drift: float = 0.1
    effort_cost: float = 0.2
    horizon: int = 24
    # "global": step until every device has finished; "local": each device stops as soon as it can.
    stop: str = "global"
    normalise: bool = True
    hidden: int = 8
    discount: float = 0.97
    entropy_bonus: float = 0.01
    rate: float = 0.05
    max_norm: float = 1.0
    updates: int = 20
    report_every: int = 2
    results: str = ""

    @property
    def envs(self):
        return self.devices * self.envs_per_device


def parse_options(words):
    types = {field.name: field.type for field in dataclasses.fields(Options)}
    values = {}
    for word in words:
        name, _, text = word.partition("=")
        if name not in types:
            sys.exit(f"unknown option {name!r}; there are: {', '.join(types)}")
        values[name] = text.lower() in ("1", "true", "yes") if types[name] is bool else types[name](text)
    return Options(**values)


# ---------------------------------------------------------------- environment


class Corridor(NamedTuple):
    position: jax.Array
    speed: jax.Array
    length: jax.Array

    @property
    def done(self):
        return self.position >= self.length


def reset(lengths):
    return Corridor(jnp.zeros_like(lengths), jnp.zeros_like(lengths), lengths)


def observe(env):
    return jnp.stack([env.position, env.speed, env.length - env.position], axis=-1)


def advance(env, action, gust, options):
    push = jnp.asarray(ACTIONS)[action]
    speed = 0.5 * env.speed + 0.5 * push + options.drift * gust
    position = jnp.where(env.done, env.position, env.position + speed)
    reward = jnp.where(env.done, 0.0, -1.0 - options.effort_cost * push**2)
    return Corridor(position, speed, env.length), reward


def corridor_lengths(options):
    return np.linspace(options.shortest, options.longest, options.envs, dtype=np.float32)


# ---------------------------------------------------------------- observation statistics


class Moments(NamedTuple):
    count: jax.Array
    total: jax.Array
    squares: jax.Array


def initial_moments():
    return Moments(np.float32(1), np.zeros(OBSERVATION_SIZE, np.float32), np.ones(OBSERVATION_SIZE, np.float32))


def absorb(moments, observations):
    count, total, squares = jax.lax.psum(
        (jnp.float32(len(observations)), observations.sum(0), (observations**2).sum(0)), AXIS
    )
    return Moments(moments.count + count, moments.total + total, moments.squares + squares)


def standardise(moments, observations):
    mean = moments.total / moments.count
    variance = moments.squares / moments.count - mean**2
    return (observations - mean) * jax.lax.rsqrt(variance + 1e-4)


# ---------------------------------------------------------------- policy


def init_policy(options, rng):
    return {
        "w1": rng.normal(0, 0.5, (OBSERVATION_SIZE, options.hidden)).astype(np.float32),
        "b1": np.zeros(options.hidden, np.float32),
        "w2": rng.normal(0, 0.1, (options.hidden, len(ACTIONS))).astype(np.float32),
    }


def policy_logits(policy, observations):
    return jnp.tanh(observations @ policy["w1"] + policy["b1"]) @ policy["w2"]


def draw_noise(options, rng):
    """Drawn on the host, so that a run does not depend on the number of devices."""
    shape = (options.horizon, options.envs)
    return {
        "gumbel": rng.gumbel(size=(*shape, len(ACTIONS))).astype(np.float32),
        "gust": rng.normal(size=shape).astype(np.float32),
    }


# ---------------------------------------------------------------- rollouts


class Trajectory(NamedTuple):
    observations: jax.Array
    actions: jax.Array
    rewards: jax.Array
    alive: jax.Array


def empty_trajectory(horizon, envs):
    shape = (horizon, envs)
    return Trajectory(
        jnp.zeros((*shape, OBSERVATION_SIZE)), jnp.zeros(shape, int), jnp.zeros(shape), jnp.zeros(shape, bool)
    )


def rollout(policy, moments, lengths, noise, options):
    def unfinished(carry):
        t, env, _, _ = carry
        running = jnp.sum(~env.done)
        if options.stop == "global":
            running = jax.lax.psum(running, AXIS)
        return (running > 0) & (t < options.horizon)

    def act(carry):
        t, env, moments, trajectory = carry
        observations = observe(env)
        if options.normalise:
            moments = absorb(moments, observations)
            observations = standardise(moments, observations)
        action = jnp.argmax(policy_logits(policy, observations) + noise["gumbel"][t], axis=-1)
        following, reward = advance(env, action, noise["gust"][t], options)
        row = Trajectory(observations, action, reward, ~env.done)
        trajectory = jax.tree.map(lambda column, value: column.at[t].set(value), trajectory, row)
        return t + 1, following, moments, trajectory

    start = (0, reset(lengths), moments, empty_trajectory(options.horizon, len(lengths)))
    _, _, moments, trajectory = jax.lax.while_loop(unfinished, act, start)
    return moments, trajectory


def discounted_returns(rewards, discount):
    steps = np.arange(len(rewards))
    weights = np.triu(discount ** np.abs(steps[None, :] - steps[:, None]))
    return weights.astype(np.float32) @ rewards


# ---------------------------------------------------------------- learning


def surrogate_loss(policy, trajectory, options):
    returns = discounted_returns(trajectory.rewards, options.discount)
    advantage = returns - returns.mean(axis=1, keepdims=True)
    log_probs = jax.nn.log_softmax(policy_logits(policy, trajectory.observations))
    chosen = jnp.sum(log_probs * jax.nn.one_hot(trajectory.actions, len(ACTIONS)), axis=-1)
    entropy = -jnp.sum(jnp.exp(log_probs) * log_probs, axis=-1)
    return -jnp.mean(chosen * advantage + options.entropy_bonus * entropy, where=trajectory.alive)


def clipped(grads, max_norm):
    norm = jnp.sqrt(sum(jnp.sum(g**2) for g in jax.tree.leaves(grads)))
    return jax.tree.map(lambda g: g * jnp.minimum(1.0, max_norm / (norm + 1e-8)), grads)


def worker_update(policy, moments, lengths, noise, options):
    moments, trajectory = rollout(policy, moments, lengths, noise, options)
    grads = jax.lax.pmean(jax.grad(surrogate_loss)(policy, trajectory, options), AXIS)
    policy = jax.tree.map(lambda p, g: p - options.rate * g, policy, clipped(grads, options.max_norm))
    scalars = {"return": trajectory.rewards.sum(0).mean(), "steps": trajectory.alive.sum(0).mean()}
    return policy, moments, jax.lax.pmean(scalars, AXIS)


def build_update(options):
    if options.devices > jax.device_count():
        sys.exit(f"devices={options.devices}, but there are only {jax.device_count()}")
    mesh = Mesh(jax.devices()[: options.devices], (AXIS,))
    update = jax.shard_map(
        partial(worker_update, options=options),
        mesh=mesh,
        in_specs=(P(), P(), P(AXIS), P(None, AXIS)),
        out_specs=P(),
        check_vma=False,
    )
    return jax.jit(update)


# ---------------------------------------------------------------- reporting


class Scoreboard:
    def __init__(self, smoothing=0.8):
        self.smoothing = smoothing
        self.smoothed = {}
        self.history = []

    def add(self, update, scalars):
        scalars = {name: float(value) for name, value in scalars.items()}
        self.history.append({"update": update, **scalars})
        for name, value in scalars.items():
            before = self.smoothed.get(name, value)
            self.smoothed[name] = self.smoothing * before + (1 - self.smoothing) * value

    def line(self):
        figures = "  ".join(f"{name} {value:7.2f}" for name, value in self.smoothed.items())
        return f"update {self.history[-1]['update']:4d}  {figures}"

    def best(self):
        return max(self.history, key=lambda row: row["return"])

    def write(self, path, options):
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        with open(path, "w") as file:
            json.dump({"options": dataclasses.asdict(options), "history": self.history}, file, indent=1)


def steady_return(options):
    """Roughly what a constant middling push earns, to compare with."""
    steps = np.minimum(corridor_lengths(options) / ACTIONS[1] + 1, options.horizon)
    return float(-steps.mean() * (1 + options.effort_cost * ACTIONS[1] ** 2))


def preferred_pushes(policy, moments, options):
    """What the policy does at the start, the middle and the end of the longest corridor."""
    positions = np.array([0.0, 0.5, 0.9], np.float32) * options.longest
    observations = np.stack([positions, np.ones(3), options.longest - positions], axis=-1)
    if options.normalise:
        observations = standardise(moments, observations)
    return ACTIONS[np.argmax(policy_logits(policy, observations), axis=-1)]


def main(words):
    options = parse_options(words)
    rng = np.random.default_rng(options.seed)
    policy, moments = init_policy(options, rng), initial_moments()
    lengths = corridor_lengths(options)
    update = build_update(options)
    scoreboard = Scoreboard()
    print(f"{options.envs} environments on {options.devices} devices", flush=True)

    for index in range(1, options.updates + 1):
        policy, moments, scalars = update(policy, moments, lengths, draw_noise(options, rng))
        scoreboard.add(index, scalars)
        if index % options.report_every == 0:
            print(scoreboard.line(), flush=True)

    print("best:", scoreboard.best(), "against", steady_return(options))
    if options.results:
        print("pushes:", preferred_pushes(policy, moments, options))
        scoreboard.write(options.results, options)


if __name__ == "__main__":
    main(sys.argv[1:])
