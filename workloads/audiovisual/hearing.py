"""The sound's side: the segments' features reduced to 200 dimensions, beside a small 1-D CNN along them."""

import torch
from torch import Tensor, nn

from affectlab.training.network import Batch, Parts
from affectlab.training.standardising import Reduce, Standardise

from .config import PROSODIC, SPECTRAL, Settings
from .speech_encoders import SpeechTrunk

COLUMNS = {"prosody": slice(PROSODIC), "mfcc": slice(PROSODIC, None), "both": slice(None)}
SEGMENTS_WEIGHT = 0.5  # of all the segments together, against the whole clip's row


class Stacked(nn.Module):
    """(batch, 1 + segments, features) -> the chosen features of every row, end to end."""

    def __init__(self, reads: str, columns: slice) -> None:
        super().__init__()
        self.reads, self.columns = reads, columns

    def forward(self, batch: Batch) -> Tensor:
        return batch[self.reads][..., self.columns].flatten(1)


class SegmentCNN(nn.Module):
    def __init__(self, reads: str, features: int, columns: slice, channels: int, dropout: float) -> None:
        super().__init__()
        self.standardise, self.columns = Standardise(reads, features), columns
        self.layers = nn.Sequential(
            nn.Dropout(dropout),
            nn.Conv1d(len(range(features)[columns]), channels, 3, padding=1),
            nn.ReLU(),
            nn.Conv1d(channels, channels, 3, padding=1),
            nn.ReLU(),
        )

    def forward(self, batch: Batch) -> Tensor:
        """(batch, 2 * channels)"""
        steps = self.layers(self.standardise(batch)[:, 1:, self.columns].mT.clamp(-4, 4))
        return torch.cat([steps.mean(2), steps.amax(2)], dim=1)


class SoundEncoder(nn.Module):
    def __init__(self, settings: Settings, parts: Parts) -> None:
        super().__init__()
        model, reads = settings.model, str(settings.sound)
        dimensions = model.dimensions if model.reduction == "pca" else None
        self.cnn, self.columns = None, COLUMNS[model.features]
        if name := model.speech_encoder:
            arguments = name, settings.encoder_seconds, model.pretrained and parts.backbones.download, reads
            trunk = parts.backbones.trunk(arguments, lambda: SpeechTrunk(*arguments), frozen=True)
            self.reduce = Reduce(trunk, torch.ones(trunk.width), dimensions)
        else:
            features, columns = settings.note_features or PROSODIC + SPECTRAL, self.columns
            rows = torch.tensor([1.0] + [SEGMENTS_WEIGHT / settings.segments**0.5] * settings.segments)
            self.reduce = Reduce(
                Stacked(reads, columns), rows.repeat_interleave(len(range(features)[columns])), dimensions
            )
            if model.channels:
                self.cnn = SegmentCNN(reads, features, columns, model.channels, model.dropout)
        width = self.reduce.width + (2 * model.channels if self.cnn else 0)
        self.project = nn.Sequential(nn.Dropout(model.dropout), nn.Linear(width, model.width))

    def forward(self, batch: Batch) -> Tensor:
        """(batch, width)"""
        parts = [self.reduce(batch), *([self.cnn(batch)] if self.cnn else [])]
        embedding: Tensor = self.project(torch.cat(parts, dim=1))
        return embedding

    def usual(self, features: Tensor) -> Tensor:
        """`features` with each of those in use at its mean over the training rows."""
        usual = features.clone()
        usual[..., self.columns] = self.reduce.centre.view(features.shape[1], -1)
        return usual
