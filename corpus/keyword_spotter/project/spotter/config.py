"""Typed settings, read from YAML."""

from dataclasses import dataclass

import yaml


@dataclass
class DataConfig:
    keywords: list[str]
    sample_rate: int = 16000
    clip_seconds: float = 1.0
    noise: float = 0.0
    examples: int = 512
    batch_size: int = 32


@dataclass
class FeatureConfig:
    frame_length: int = 400
    hop_length: int = 160
    bands: int = 40
    time_masks: int = 2
    mask_width: int = 5


@dataclass
class ModelConfig:
    width: int = 64
    depth: int = 4
    expansion: int = 4
    dropout: float = 0.0


@dataclass
class TrainConfig:
    steps: int = 1000
    learning_rate: float = 1e-3
    warmup_steps: int = 0
    weight_decay: float = 0.0
    clip_norm: float = 1.0
    label_smoothing: float = 0.0
    precision: str = "float32"
    log_every: int = 50


@dataclass
class Config:
    seed: int
    workdir: str
    data: DataConfig
    features: FeatureConfig
    model: ModelConfig
    train: TrainConfig


def load(path):
    with open(path) as file:
        raw = yaml.safe_load(file)
    return Config(
        seed=raw.get("seed", 0),
        workdir=raw.get("workdir", "runs/default"),
        data=DataConfig(**raw["data"]),
        features=FeatureConfig(**raw.get("features", {})),
        model=ModelConfig(**raw.get("model", {})),
        train=TrainConfig(**raw.get("train", {})),
    )
