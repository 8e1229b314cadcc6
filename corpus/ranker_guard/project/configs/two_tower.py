"""A two-tower retrieval model on simulated clicks."""

import ml_collections


def get_config():
    config = ml_collections.ConfigDict()
    config.seed = 11
    config.num_steps = 100
    config.eval_every = 50

    config.data = ml_collections.ConfigDict()
    config.data.users = 200
    config.data.catalogue = 120
    config.data.topics = 6
    config.data.history = 5
    config.data.batch_size = 32

    config.model = ml_collections.ConfigDict()
    config.model.embedding = 16
    config.model.hidden = (32, 16)
    config.model.temperature = 0.1
    config.model.param_dtype = "float32"

    config.optimizer = ml_collections.ConfigDict()
    config.optimizer.name = "adam"
    config.optimizer.learning_rate = 0.01
    config.optimizer.schedule = "constant"
    config.optimizer.max_norm = 0.0
    config.optimizer.skip_nonfinite = 0

    config.loss_scale = 1.0
    config.logq_correction = True
    return config
