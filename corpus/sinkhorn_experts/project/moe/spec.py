"""A job's settings, with dots for access."""

import yaml


class Spec(dict):
    def __getattr__(self, name):
        try:
            value = self[name]
        except KeyError:
            raise AttributeError(f"the job has no setting {name!r}") from None
        return Spec(value) if isinstance(value, dict) else value


def assign(tree, dotted, value):
    head, _, rest = dotted.partition(".")
    if rest:
        assign(tree.setdefault(head, {}), rest, value)
    else:
        tree[head] = value


def read_job(path, words):
    with open(path) as file:
        tree = yaml.safe_load(file)
    for flag, text in zip(words[::2], words[1::2], strict=True):
        assign(tree, flag.removeprefix("--"), yaml.safe_load(text))
    return Spec(tree)
