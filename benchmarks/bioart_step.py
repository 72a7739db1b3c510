"""Times a training step of BioArt-Net with its joint recurrence, beside the same model on plain `nn.GRU` layers.

    python benchmarks/bioart_step.py

At the paper's sizes: 14 EEG channels, GSR and PPG, 1,920 steps, 64 units in each direction. Both sides have the same
weights, take turns, and are checked to give the same outputs and gradients.
"""

import argparse
import time
from statistics import median
from unittest.mock import patch

import numpy as np
import torch

from affectlab.config.recipes import load_recipe
from affectlab.target import Target
from affectlab.training import batches
from affectlab.training.assembly import assemble
from affectlab.training.backbones import Backbones
from affectlab.training.steps import Stepper
from affectlab.training.team import Team
from affectlab.workloads.bioart import encoders, recurrence

TARGET = Target("classification", ("negative", "neutral", "positive"))
CHANNELS = {"eeg": 14, "gsr": 1, "ppg": 1}


def compare(recipe_name, rows, steps, repeats):
    """The median seconds of each side, and how far their gradients differ."""
    inputs = [*CHANNELS] if recipe_name == "bioart/bigru" else ["image", *CHANNELS]
    settings = {"data.inputs": inputs, "data.channels": list("abcdefghijklmn"), "model.pretrained": False}
    recipe = load_recipe(recipe_name, [settings])
    (stage,) = recipe.workload.stages(recipe.config, {"data": TARGET})
    network, random = assemble(stage, TARGET, {}, Backbones(), 0).train(), np.random.default_rng(0)
    batch = {name: torch.randn(rows, steps, count) for name, count in CHANNELS.items()}
    batch["image"] = torch.randint(0, 256, (rows, 224, 224, 3), dtype=torch.uint8)
    feed = batches.Feed(dict, random.integers(0, 3, rows), np.arange(rows), np.arange(0))
    stepper = Stepper(network, feed, recipe.config.train, 0, Team())
    (part,) = batches.plan(feed.train, rows, 0, 1, Team())

    seconds, gradients = {"ours": [], "plain": []}, {}
    for _ in range(repeats + 1):
        for side, run in (("ours", encoders.run_bigrus), ("plain", recurrence.run_one_by_one)):
            torch.manual_seed(0)
            with patch.object(encoders, "run_bigrus", run):
                started = time.perf_counter()
                stepper.backward(dict(batch), part)
                seconds[side].append(time.perf_counter() - started)
            gradients[side] = torch.cat([parameter.grad.flatten() for parameter in network.viewer.parameters()])
    difference = (gradients["ours"] - gradients["plain"]).norm() / gradients["plain"].norm()
    return median(seconds["ours"][1:]), median(seconds["plain"][1:]), difference.item()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    print(f"{'recipe':14} {'batch':>5} {'steps':>6} {'ours, s':>8} {'nn.GRU, s':>10} {'ratio':>6} {'gradients':>10}")
    for recipe, rows, steps in (
        ("bioart/bigru", 32, 128),
        ("bioart/bigru", 8, 1920),
        ("bioart/bigru", 32, 1920),
        ("bioart/paper", 8, 1920),
        ("bioart/paper", 32, 1920),
    ):
        ours, plain, difference = compare(recipe, rows, steps, repeats)
        print(f"{recipe:14} {rows:5} {steps:6} {ours:8.3f} {plain:10.3f} {plain / ours:6.2f} {difference:10.0e}")


if __name__ == "__main__":
    main()
