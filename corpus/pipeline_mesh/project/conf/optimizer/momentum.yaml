_target_: stages.optim.Momentum
rate: 0.1
beta: 0.9
nesterov: false
