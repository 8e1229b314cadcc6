_target_: stages.strategies.Pipeline
replicas: 2
stages: 2
microbatches: 2
