"""BioArt-Net: each moment of the viewer's response looks at the artwork's regions."""

import math

from torch import Tensor, nn

from affectlab.training.network import Batch, Network, Outputs, Parts, replayable
from affectlab.training.objective import Objective

from .config import FusionSettings
from .encoders import ArtworkEncoder, ViewerEncoder
from .losses import auxiliary_loss


class Fusion(Network):
    """Both encoders, projected to one width (Eq. 9). A subclass fuses them into the trajectory that is classified."""

    def __init__(self, settings: FusionSettings, parts: Parts) -> None:
        super().__init__(parts.target)
        self.weights = settings.loss
        self.artwork = ArtworkEncoder(settings.artwork, parts, settings.kept_dimensions)
        self.viewer = ViewerEncoder(settings.viewer)
        self.project_regions = nn.Linear(self.artwork.width, settings.width)
        self.project_response = nn.Linear(self.viewer.width, settings.width)
        self.dropout = nn.Dropout(settings.dropout)
        self.head = nn.Linear(settings.width, len(parts.target.names))

    def fuse(self, response: Tensor, regions: Tensor) -> Outputs:
        """(batch, time, width) and (batch, regions, width) -> at least "trajectory": (batch, time, width)."""
        raise TypeError(f"{type(self).__name__} must define fuse()")

    def forward(self, batch: Batch) -> Outputs:
        outputs = self.viewer(batch)
        outputs["response"] = self.project_response(outputs["response"])
        outputs |= self.fuse(outputs["response"], self.dropout(self.project_regions(self.artwork(batch))))
        outputs["scores"] = self.head(self.dropout(outputs["trajectory"].mean(1)))  # Eq. 13-14
        return dict(outputs)

    def loss(self, outputs: Outputs, objective: Objective) -> Tensor:
        return objective.task(outputs["scores"]) + auxiliary_loss(outputs, self.weights, objective)  # Eq. 18


@replayable
class BioArtNet(Fusion):
    def __init__(self, settings: FusionSettings, parts: Parts) -> None:
        super().__init__(settings, parts)
        self.output = nn.Sequential(nn.Linear(settings.width, settings.width), nn.LayerNorm(settings.width))

    def fuse(self, response: Tensor, regions: Tensor) -> Outputs:
        log_attention = (response @ regions.mT / math.sqrt(regions.shape[2])).log_softmax(2)  # Eq. 10
        attended = log_attention.exp() @ regions  # Eq. 11
        return {"log_attention": log_attention, "attended": attended, "trajectory": self.output(attended + response)}
