_target_: stages.strategies.DataParallel
replicas: 4
