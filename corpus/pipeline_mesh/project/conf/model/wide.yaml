width: 32
layers: 4
expansion: 4
activation: silu
