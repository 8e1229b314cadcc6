name: mixture
seed: 6
steps: 10

regression:
  inputs: 6
  regimes: 4
  noise: 0.05
  batch: 32

experts:
  count: 4
  hidden: 16

router:
  kind: softmax
  temperature: 1.0
  iterations: 8
  balance_weight: 0.01

adagrad:
  rate: 0.1
