"""Momentum-contrast pre-training on an XLA device."""

import argparse

import numpy as np
import torch
import torch_xla
import yaml
from moco import augment, images, probe
from moco.builder import MomentumContrast
from moco.meters import AverageMeter, ProgressPrinter

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("recipe")
parser.add_argument("--steps", type=int)
parser.add_argument("--negatives", choices=["batch", "queue", "rolling"])
parser.add_argument("--temperature", type=float)
parser.add_argument("--lr", type=float)
parser.add_argument("--probe", action="store_true", help="score the features with nearest neighbours at the end")
parser.add_argument("--save", metavar="PATH")


def read_recipe(args):
    with open(args.recipe) as f:
        recipe = yaml.safe_load(f)
    for section, key in [(recipe, "steps"), (recipe["contrast"], "negatives"), (recipe["contrast"], "temperature")]:
        if getattr(args, key) is not None:
            section[key] = getattr(args, key)
    if args.lr is not None:
        recipe["sgd"]["lr"] = args.lr
    return recipe


def train(model, optimizer, loader, recipe, device):
    losses, top1 = AverageMeter("loss"), AverageMeter("top1")
    printer = ProgressPrinter(recipe["steps"], [losses, top1])
    model.train()
    for step in range(1, recipe["steps"] + 1):
        first, second = (torch.from_numpy(view).to(device) for view in next(loader))
        optimizer.zero_grad()
        loss, accuracy = model(first, second)
        loss.backward()
        optimizer.step()
        torch_xla.sync()
        losses.update(loss.item())
        top1.update(accuracy.item())
        if step % recipe["log_every"] == 0:
            printer.show(step)


def main():
    args = parser.parse_args()
    recipe = read_recipe(args)
    torch.manual_seed(recipe["seed"])
    rng = np.random.default_rng(recipe["seed"])
    device = torch_xla.device()

    pictures, labels = images.draw_all(recipe["images"], rng)
    transform = augment.Compose.from_recipe(recipe["augment"])
    loader = images.two_views(pictures, recipe["images"]["batch_size"], transform, rng)
    model = MomentumContrast(pictures[0].size, recipe["encoder"], **recipe["contrast"]).to(device)
    optimizer = torch.optim.SGD(model.query_encoder.parameters(), **recipe["sgd"])
    train(model, optimizer, loader, recipe, device)

    if args.probe:
        print(f"nearest-neighbour accuracy {probe.knn_accuracy(model.query_encoder, pictures, labels, device):.2f}")
        features = probe.embed(model.query_encoder, pictures, device)
        print(f"rank {probe.effective_rank(features):.1f}, uniformity {probe.uniformity(features):.2f}")
    if args.save:
        torch.save({name: value.cpu() for name, value in model.query_encoder.state_dict().items()}, args.save)


if __name__ == "__main__":
    main()
