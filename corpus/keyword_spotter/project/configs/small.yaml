seed: 0
workdir: runs/small

data:
  keywords: [up, down, left, right, stop, go]
  sample_rate: 4000
  clip_seconds: 0.25
  noise: 0.1
  examples: 96
  batch_size: 16

features:
  frame_length: 100
  hop_length: 50
  bands: 20
  time_masks: 1
  mask_width: 3

model:
  width: 32
  depth: 2
  expansion: 2
  dropout: 0.1

train:
  steps: 20
  learning_rate: 0.001
  warmup_steps: 5
  weight_decay: 0.01
  clip_norm: 1.0
  label_smoothing: 0.1
  precision: float32
  log_every: 5
