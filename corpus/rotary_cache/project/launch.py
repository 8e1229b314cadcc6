"""Run an experiment: launch.py EXPERIMENT.json [--set path=JSON ...]"""

import argparse
import json

from toolkit import registry
from toolkit.engine import Engine


def apply_override(experiment, assignment):
    path, _, text = assignment.partition("=")
    *parents, leaf = path.split(".")
    for parent in parents:
        experiment = experiment[parent]
    try:
        experiment[leaf] = json.loads(text)
    except json.JSONDecodeError:
        experiment[leaf] = text


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", type=argparse.FileType())
    parser.add_argument("--set", action="append", default=[], dest="overrides")
    parser.add_argument("--list", action="store_true", help="print the registered components")
    args = parser.parse_args()

    registry.import_components()
    if args.list:
        print(registry.describe())
        return
    experiment = json.load(args.experiment)
    for assignment in args.overrides:
        apply_override(experiment, assignment)
    Engine(experiment).run()


if __name__ == "__main__":
    main()
