"""Frozen settings: a TOML file, then overrides from the command line."""

import dataclasses
from dataclasses import dataclass, field

import tomllib


@dataclass(frozen=True)
class Data:
    name: str = "ring"
    size: int = 4096
    noise: float = 0.05
    batch_size: int = 128


@dataclass(frozen=True)
class Network:
    width: int = 64
    depth: int = 3
    time_features: int = 16


@dataclass(frozen=True)
class Optimizer:
    rate: float = 1e-3
    momentum: float = 0.9
    clip: float = 1.0


@dataclass(frozen=True)
class Loop:
    steps: int = 200
    validate_every: int = 20
    patience: int = 5
    donate: bool = False


@dataclass(frozen=True)
class Sampling:
    count: int = 256
    solver: str = "euler"
    solver_steps: int = 16


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    output: str = "output"
    data: Data = field(default_factory=Data)
    network: Network = field(default_factory=Network)
    optimizer: Optimizer = field(default_factory=Optimizer)
    loop: Loop = field(default_factory=Loop)
    sampling: Sampling = field(default_factory=Sampling)


def parse_value(text):
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def build(cls, table):
    types = {item.name: item.type for item in dataclasses.fields(cls)}
    values = {name: build(types[name], value) if isinstance(value, dict) else value for name, value in table.items()}
    return cls(**values)


def read_settings(path, overrides):
    with open(path, "rb") as file:
        table = tomllib.load(file)
    for override in overrides:
        dotted, _, text = override.partition("=")
        *sections, key = dotted.split(".")
        target = table
        for section in sections:
            target = target.setdefault(section, {})
        target[key] = parse_value(text)
    return build(Settings, table)
