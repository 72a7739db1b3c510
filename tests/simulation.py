"""Tables of predictions with planted effects, and how often the statistics get them right.

`python tests/simulation.py` prints the table of docs/statistics.md.
"""

import sys
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import special

from affectlab.analysis.comparison import Contender, compare_all
from affectlab.analysis.groups import bootstrap
from affectlab.analysis.tallies import tallies

CLASSES = np.array(["calm", "happy", "sad"])


@dataclass(frozen=True)
class World:
    """A model's skill on a row is a sum of normal effects: the group's, the model's on it, a seed's and a fold's."""

    groups: int = 20
    rows: int = 40  # of a group
    unequal: float = 0.0  # the SD of the logarithm of a group's size
    skill: float = 1.0
    seeds: int = 1
    seed_noise: float = 0.0
    folds: int = 1
    fold_noise: float = 0.0
    metric: str = "accuracy"
    named: bool = True  # otherwise the groups are recordings, known only by their windows' ids

    def draw(self, random, gains=(0.0, 0.0)):
        sizes = np.maximum(self.rows * random.lognormal(0, self.unequal, self.groups), 2).astype(int)
        group = np.repeat(np.arange(self.groups), sizes)
        fold, shape = group % self.folds, (self.seeds, len(group))
        ease = random.normal(0, 0.5, self.groups)[group]
        regression = self.metric in ("mse", "mae", "pcc", "ccc")
        if regression:
            labels = random.normal(0, 0.5, self.groups)[group] + random.normal(size=len(group))
        else:
            labels = random.choice(3, len(group), p=[0.55, 0.3, 0.15])
        names = pa.array([f"s{number}" for number in range(self.groups)]).take(np.tile(group, self.seeds))
        ids = pa.array([f"s{its}@{row}" for row, its in enumerate(group.tolist())] * self.seeds)
        shared = {
            "id": ids,
            "group": names if self.named else pa.nulls(len(ids), pa.string()),
            "split": pa.repeat("test", len(ids)),
            "seed": np.repeat(np.arange(self.seeds), len(group)),
            "fold": np.tile(fold, self.seeds),
        }
        tables = []
        for gain in gains:
            skill = self.skill + gain + ease + random.normal(0, 0.3, self.groups)[group]
            skill = skill + random.normal(0, self.seed_noise, (self.seeds, 1))
            skill = skill + random.normal(0, self.fold_noise, (self.seeds, self.folds))[:, fold]
            if regression:
                predicted = labels + random.normal(size=shape) * np.exp(-skill / 2)
                answers = {"label": np.tile(labels, self.seeds), "prediction": predicted.ravel()}
            else:
                logits = random.normal(size=(*shape, 3)) + skill[..., None] * np.eye(3)[labels]
                chances = special.softmax(logits, -1).reshape(-1, 3)
                answers = {"label": CLASSES[np.tile(labels, self.seeds)], "prediction": CLASSES[chances.argmax(1)]}
                answers |= {f"p_{name}": chances[:, at] for at, name in enumerate(CLASSES)}
            tables.append(pa.table(shared | answers))
        return tables


def contenders(tables, protocol=""):
    return [Contender(name, table, protocol) for name, table in zip("ABCDEF", tables, strict=False)]


def rates(world, repeats, gain=0.3):
    """How often equal models are told apart, and how often each interval holds the truth."""
    random = np.random.default_rng(7)
    alarms, differences, scores, sums = [], [], [], []
    for _ in range(repeats):
        plain, equal, better = contenders(world.draw(random, (0, 0, gain)))
        alarms.append(compare_all([plain, equal], world.metric)[0]["significant"])
        differences.append(compare_all([better, plain], world.metric)[0])
        scores.append(bootstrap(plain.outcomes, (world.metric,))["intervals"][world.metric])
        rows = len(plain.outcomes)
        for one in (plain, better):
            (tally,) = tallies(one.outcomes, [world.metric], np.zeros(rows, int), np.ones(rows))
            sums.append(tally.sums.sum((0, 1)))
    # The truth is the score over the groups, seeds and folds of all repeats together.
    truth, with_gain = (tally.score(np.sum(sums[at::2], 0))[world.metric] for at in (0, 1))
    return {
        "false alarms": np.mean(alarms),
        "difference covered": np.mean(
            [low <= with_gain - truth <= high for low, high in (d["interval"] for d in differences)]
        ),
        "score covered": np.mean([low <= truth <= high for low, high in scores]),
        "found": np.mean([one["significant"] for one in differences]),
    }


WORLDS = {
    "20 groups": World(),
    "5 groups": World(groups=5),
    "20 unequal groups": World(unequal=1),
    "8 unequal groups": World(groups=8, unequal=1),
    "5 noisy seeds": World(seeds=5, seed_noise=0.15),
    "3 noisy seeds": World(seeds=3, seed_noise=0.15),
    "5 quiet seeds": World(seeds=5),
    "5 noisy folds": World(folds=5, fold_noise=0.15),
    "5 noisy folds, 3 seeds": World(folds=5, fold_noise=0.15, seeds=3),
    "accuracy near 0.97, 8 groups": World(groups=8, skill=3.3),
    "windows, no groups": World(groups=30, rows=10, named=False),
    "UAR, unequal groups": World(metric="uar", unequal=1),
    "macro F1, 8 groups": World(metric="macro_f1", groups=8),
    "AUC": World(metric="auc"),
    "MSE, unequal groups": World(metric="mse", unequal=1),
    "CCC": World(metric="ccc"),
}

if __name__ == "__main__":
    for title, world in WORLDS.items():
        found = rates(world, int(sys.argv[1]) if len(sys.argv) > 1 else 2000)
        print(f"| {title} | " + " | ".join(f"{rate:.1%}" for rate in found.values()) + " |", flush=True)
