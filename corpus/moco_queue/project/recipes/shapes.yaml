seed: 4
steps: 100
log_every: 2

images:
  size: 8
  classes: 4
  count: 128
  batch_size: 8

augment:
  - {name: shift, pixels: 1}
  - {name: flip, probability: 0.5}
  - {name: noise, scale: 0.1}

encoder:
  hidden: 32
  depth: 2
  features: 16

contrast:
  negatives: batch
  queue_length: 64
  temperature: 0.2
  momentum: 0.99

sgd:
  lr: 0.05
  weight_decay: 0.0001
