_target_: stages.optim.SignDescent
rate: 0.003
beta: 0.95
decay: 0.01
