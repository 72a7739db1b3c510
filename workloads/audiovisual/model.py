"""The audio-visual model: two sides in one space, a similarity layer and a fusion layer. Either side may be absent."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from affectlab.training.network import Batch, Draw, Network, Outputs, Parts, replayable
from affectlab.training.objective import Objective

from .config import Settings
from .hearing import SoundEncoder
from .hevner import likeness
from .vision import PictureEncoder

BRIGHTNESS = 0.15


@replayable
class AudioVisual(Network):
    emotion_vectors: Tensor  # (outputs, outputs)

    def __init__(self, settings: Settings, parts: Parts) -> None:
        super().__init__(parts.target)
        model, count = settings.model, len(parts.target.names)
        self.weights = settings.loss
        self.picture = PictureEncoder(settings, parts) if settings.picture else None
        self.sound = SoundEncoder(settings, parts) if settings.sound else None
        self.reads = {side: name for side in ("picture", "sound") if (name := getattr(settings, side))}

        def head(width: int) -> nn.Module:
            return nn.Sequential(nn.ReLU(), nn.Dropout(model.dropout), nn.Linear(width, count))

        self.heads = nn.ModuleDict({side: head(model.width) for side in self.reads})
        self.fusion = head(2 * model.width + 1) if len(self.reads) > 1 else None
        vectors = likeness(count, settings.ring, settings.ring_size, settings.loss.neighbours)
        self.register_buffer("emotion_vectors", torch.tensor(vectors))

    def forward(self, batch: Batch, alone: str | None = None) -> Outputs:
        """Each side has scores of its own, and "scores" draws on both. `alone` names the only side that is given."""
        outputs: Outputs = {}
        sides = [side for side in self.reads if alone in (None, side)]
        if self.picture and "picture" in sides:
            outputs["picture"], attention = self.picture(batch)
            outputs |= {f"attention {at}": weights for at, weights in enumerate(attention)}
        if self.sound and "sound" in sides:
            outputs["sound"] = self.sound(batch)
        outputs |= {f"{side} scores": self.heads[side](outputs[side]) for side in sides}
        if not self.fusion or len(sides) == 1:
            return outputs | {"scores": outputs[f"{sides[0]} scores"]}
        similarity = F.cosine_similarity(outputs["picture"], outputs["sound"])  # Eq. 7
        # Shifted, because the head's ReLU would lose a negative similarity.
        joined = torch.cat([outputs["picture"], outputs["sound"], 1 + similarity[:, None]], dim=1)
        return outputs | {"similarity": similarity, "scores": self.fusion(joined)}

    def loss(self, outputs: Outputs, objective: Objective) -> Tensor:
        total = objective.task(outputs["scores"])
        if not self.fusion:
            return total
        alone = objective.task(outputs["picture scores"]) + objective.task(outputs["sound scores"])
        return total + self.weights.sides * alone + self.weights.association * self.association(outputs, objective)

    def association(self, outputs: Outputs, objective: Objective) -> Tensor:
        """Each picture is to be as similar to each sound of the step as their emotion vectors are."""
        labelled = objective.targets() @ self.emotion_vectors
        picture, sound, emotion = (F.normalize(one.float()) for one in (outputs["picture"], outputs["sound"], labelled))
        errors = picture @ objective.whole_step(sound).T - emotion @ objective.whole_step(emotion).T
        return objective.mean(errors.square().mean(1))

    def profile(self, batch: Batch, alone: str | None = None) -> Tensor:
        """(batch, outputs): the strength of each emotion (Eq. 1 and 2), or regressed values in standard units."""
        scores: Tensor = self(batch, alone)["scores"]
        return F.normalize(scores.softmax(1) @ self.emotion_vectors, p=1) if self.target.classifies else scores

    def augment(self, batch: Batch, draw: Draw) -> Batch:
        """All of a clip's frames are mirrored, and lit, alike."""
        frames = batch[self.reads["picture"]]
        flip, light = draw(2).T.reshape(2, -1, *[1] * (frames.ndim - 1))
        lit = torch.where(flip < 0.5, frames.flip(-2), frames) * (1 + BRIGHTNESS * (2 * light - 1))
        return batch | {self.reads["picture"]: lit.round_().clamp_(0, 255).byte()}

    def learned(self) -> dict[str, Any]:
        if not self.sound or not len(components := self.sound.reduce.components):
            return {}
        kept = {"dimensions": int(components.any(1).sum()), "variance": self.sound.reduce.variance_kept.item()}
        return {"reduction": kept}
