"""Gradient accumulation and synchronised BatchNorm, against one pass over the whole batch."""

import json
import sys

import numpy as np
import pytest
import torch
from ray import cloudpickle
from timm.layers import BatchNormAct2d
from torch import nn

from affectlab.config.schema import Schedule, TrainConfig
from affectlab.engine import distributed
from affectlab.engine.placement import place
from affectlab.places import Places
from affectlab.target import Target
from affectlab.training.batches import Feed, load, plan
from affectlab.training.network import Network
from affectlab.training.steps import Stepper
from affectlab.training.team import Team


def one_step(team, middle, compares, rows=23, **schedule):
    """The loss, gradients and buffers after it."""

    class Model(Network):
        def __init__(self):
            super().__init__(Target("classification", ("a", "b")))
            self.encoder = nn.Sequential(nn.Conv2d(2, 6, 2), middle(), nn.Flatten(), nn.Linear(24, 8))
            self.head, self.temperature = nn.Linear(8, 2), nn.Parameter(torch.tensor(0.7))

        def forward(self, batch):
            embedding = self.encoder(batch["x"])
            return {"scores": self.head(embedding), "embedding": embedding}

        def loss(self, outputs, objective):
            loss = objective.task(outputs["scores"]) + self.temperature.square()
            if compares:
                similar = outputs["embedding"] @ objective.whole_step(outputs["embedding"]).T / self.temperature
                loss = loss + objective.mean((similar * objective.other_stimulus()).logsumexp(1))
            return loss

    x = np.random.default_rng(0).normal(3, 2, (rows, 2, 3, 3)).astype(np.float32)
    feed = Feed(lambda at: {"x": x[at]}, (np.arange(rows) % 3 == 0).astype(np.int64), np.arange(rows), np.arange(0))
    torch.manual_seed(0)
    network = Model()
    stepper = Stepper(network, feed, Schedule(class_weights="balanced", **schedule), 0, team)
    (part,) = plan(feed.train, rows, 0, 1, team)
    loss = stepper.backward(next(load(feed.read, [part.rows], team.device)), part)
    gradients = torch.cat([parameter.grad.flatten() for parameter in stepper.parameters])
    buffers = torch.cat([buffer.flatten().float() for buffer in network.buffers()])
    return float(np.mean(team.gather(loss.item()))), gradients, buffers, network


@pytest.mark.parametrize("compares", [False, True], ids=["row by row", "contrastive"])
@pytest.mark.parametrize(("rows", "passes"), [(23, 4), (23, 100), (1, 2)])
def test_passes_give_the_gradients_of_the_whole_batch(compares, rows, passes):
    whole, accumulated = (one_step(Team(), nn.Tanh, compares, rows, accumulate=count) for count in (1, passes))
    assert accumulated[0] == pytest.approx(whole[0], rel=1e-5)
    torch.testing.assert_close(accumulated[1], whole[1])


def test_a_pass_that_runs_twice_draws_the_same_dropout_and_is_counted_once():
    seen = []

    def middle():
        layers = nn.Sequential(nn.BatchNorm2d(6), nn.Dropout(0.5))
        layers.register_forward_hook(lambda module, inputs, output: seen.append(output.detach()))
        return layers

    *_, network = one_step(Team(), middle, compares=True, accumulate=3)
    assert [len(output) for output in seen[-3:]] == [8, 8, 7]
    assert all(map(torch.equal, seen[-6:-3], seen[-3:]))
    assert network.encoder[1][0].num_batches_tracked == 3


def test_two_workers_with_synchronised_batchnorm_or_passes_take_the_step_of_one(tmp_path):
    cases = {
        "synchronised": (lambda: BatchNormAct2d(6), {"sync_batchnorm": True}),
        "accumulated": (nn.Tanh, {"sync_batchnorm": True, "accumulate": 3}),
        "apart": (lambda: BatchNormAct2d(6), {}),
    }

    def compare(team):
        errors = {}
        for name, (middle, schedule) in cases.items():
            alone, together = one_step(Team(), middle, True), one_step(team, middle, True, **schedule)
            errors[name] = max(((alone[at] - together[at]).norm() / alone[at].norm()).item() for at in (1, 2))
        (tmp_path / f"{team.rank}.json").write_text(json.dumps(errors))

    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    distributed.on_team(compare, place(TrainConfig(workers=2, cpus=0.5, gpus=0), 1), Places.from_environment())
    for rank in range(2):
        errors = json.loads((tmp_path / f"{rank}.json").read_text())
        assert max(errors["synchronised"], errors["accumulated"]) < 1e-4 < 1e-2 < errors["apart"], errors
