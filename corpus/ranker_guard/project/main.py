"""Trains a retrieval model."""

from absl import app, flags, logging
from ml_collections import config_flags
from retrieval import train_lib

_CONFIG = config_flags.DEFINE_config_file("config", None, "The experiment.", lock_config=True)
_WORKDIR = flags.DEFINE_string("workdir", "work", "Where metrics are written.")
_TOP_K = flags.DEFINE_list("top_k", ["1", "10"], "Cut-offs for recall.")
_DRY_RUN = flags.DEFINE_bool("dry_run", False, "Print the config and stop.")


def main(argv):
    if len(argv) > 1:
        raise app.UsageError("Too many command-line arguments.")
    config = _CONFIG.value
    if _DRY_RUN.value:
        print(config)
        return
    experiment = train_lib.Experiment(config, _WORKDIR.value)
    recall = experiment.run([int(k) for k in _TOP_K.value])
    logging.info("Final recall: %s", recall)


if __name__ == "__main__":
    flags.mark_flag_as_required("config")
    app.run(main)
