defaults:
  - dataset: waves
  - _self_

seed: 17
iterations: 30
print_every: 3
preprocess: [detrend, scale]

autoencoder:
  encoder: [24, 12]
  code: 4
  tied: false
  activation: tanh
  init: lecun

objective:
  corruption: 0.1
  sparsity: 0.001

step_size: 0.05

hydra:
  run:
    dir: .
  output_subdir: null
  job_logging:
    root:
      handlers: [console]
