"""NeuroVision: the face's class token beside the signals' embedding, and a classifier on both."""

import torch
from torch import nn

from affectlab.training.network import Batch, Draw, Network, Outputs, Parts, replayable

from .config import FACES, Settings, SignalSettings
from .encoders import FaceEncoder, signal_encoder

GAIN = 0.87  # the most that augmentation adds to a channel's log power: half as much amplitude again


class Augmented(Network):
    def __init__(self, signals: SignalSettings | None, parts: Parts) -> None:
        super().__init__(parts.target)
        self.varies_gain = bool(signals and signals.band_power and "eeg" in signals.shapes)

    def augment(self, batch: Batch, draw: Draw) -> Batch:
        """Mirrors half of the faces, and gives each channel's band power another gain, as another head would."""
        if self.varies_gain:
            batch = batch | {"eeg": batch["eeg"] + GAIN * (2 * draw(batch["eeg"].shape[1]) - 1)[:, :, None]}
        mirrored = (draw(1) < 0.5).view(-1, 1, 1, 1)
        return batch | {
            name: torch.where(mirrored, batch[name].flip(2), batch[name]) for name in FACES if name in batch
        }


@replayable
class NeuroVision(Augmented):
    """With only one side in its settings, it is the model of that input alone."""

    def __init__(self, settings: Settings, parts: Parts) -> None:
        super().__init__(settings.signals, parts)
        self.face = FaceEncoder(settings.face, parts, settings.width, settings.dropout) if settings.face else None
        self.signals = signal_encoder(settings.signals, settings.width) if settings.signals else None
        self.head = classifier(bool(self.face) + bool(self.signals), settings, parts)

    def forward(self, batch: Batch) -> Outputs:
        embeddings = [self.face(batch)[:, 0]] if self.face else []
        embeddings += [self.signals(batch)] if self.signals else []
        return {"scores": self.head(torch.cat(embeddings, dim=1))}


def classifier(embeddings: int, settings: Settings, parts: Parts) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(embeddings * settings.width, settings.classifier_hidden),
        nn.ReLU(),
        nn.Dropout(settings.dropout),
        nn.Linear(settings.classifier_hidden, len(parts.target.names)),
    )
