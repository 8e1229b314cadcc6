width: 16
layers: 4
expansion: 2
activation: gelu
