import os
import time
import uuid

from torch import nn

from affectlab.training.network import Network

from . import note, notes


class Probe(Network):
    """While the file `hold` names a step, training waits there."""

    def __init__(self, settings, parts):
        super().__init__(parts.target)
        self.settings, self.name, self.steps = settings, uuid.uuid4().hex, 0
        hidden = [nn.Linear(3, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout(0.2)]
        self.layers = nn.Sequential(*hidden, nn.Linear(16, len(parts.target.names)))

    def forward(self, batch):
        if self.training:
            self.steps += 1
            note("steps", network=self.name, step=self.steps, tag=self.settings.tag)
            time.sleep(self.settings.pause)
            while (hold := (notes() / "hold").read_json_or({})).get("step") == self.steps:
                if self.settings.tag < hold.get("from_tag", 0):
                    break
                (notes() / "held" / self.name).write_json({"pid": os.getpid()})
                time.sleep(0.3)
        return {"scores": self.layers(batch["video"].float().mean((1, 2, 3)) / 255)}
