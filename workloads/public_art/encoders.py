"""Each input as a sequence of tokens of one width (Eq. 9-14)."""

import torch
from torch import Tensor, nn

from affectlab.training.network import Batch, Parts, is_frozen
from affectlab.training.standardising import Standardise

from .config import PublicArtModel, Settings
from .trunks import ClipTrunk


def projection(features: int, width: int) -> nn.Sequential:
    linear = nn.Linear(features, width)
    nn.init.xavier_uniform_(linear.weight)
    nn.init.zeros_(linear.bias)
    return nn.Sequential(linear, nn.LayerNorm(width))


class Recurrent(nn.Module):
    """Two LSTM layers: (batch, time, features) -> (batch, time, hidden). A GPU cannot replay nn.LSTM's own dropout."""

    def __init__(self, features: int, model: PublicArtModel) -> None:
        super().__init__()
        self.first, self.second = (nn.LSTM(size, model.hidden, batch_first=True) for size in (features, model.hidden))
        self.dropout = nn.Dropout(model.dropout)

    def forward(self, sequence: Tensor) -> Tensor:
        with torch.autocast(sequence.device.type, enabled=False):  # cuDNN would take fp16, where small gradients vanish
            states: Tensor = self.second(self.dropout(self.first(sequence.float())[0]))[0]
        return states


class VisualEncoder(nn.Module):
    """RGB and depth share one backbone, and each has its own projection."""

    def __init__(self, settings: Settings, parts: Parts) -> None:
        super().__init__()
        model = settings.model
        described = settings.model_dump_json(
            include={
                "model": {"backbone", "pretrained", "visual", "checkpoint", "stem", "keep_time", "denoise"},
                **dict.fromkeys(("pictures", "image_size", "frames", "checkpoint_state"), True),
            }
        )
        trunk = parts.backbones.trunk(described, lambda: ClipTrunk(settings, parts.backbones.download), model.freeze)
        self.trunks = nn.ModuleList([trunk, *map(trunk.also_reading, settings.pictures[1:])])
        self.projections = nn.ModuleList(
            nn.Sequential(Recurrent(trunk.width, model), projection(model.hidden, model.width))
            if model.visual == "frames_lstm"
            else projection(trunk.width, model.width)
            for _ in settings.pictures
        )

    def forward(self, batch: Batch) -> list[Tensor]:
        trunks: list[ClipTrunk] = list(self.trunks)  # type: ignore[arg-type]
        if is_frozen(trunks[0]) or len(trunks) == 1:
            features = [trunk(batch) for trunk in trunks]
        else:  # in one batch, so that BatchNorm trains on the same mixture that its running statistics hold
            both = torch.broadcast_tensors(*(trunk.pixels(batch[trunk.reads]) for trunk in trunks))
            features = list(trunks[0].features(torch.cat(both)).chunk(len(trunks)))
        return [project(its) for project, its in zip(self.projections, features, strict=True)]


class SkeletonEncoder(nn.Module):
    """Each person's pose and its change, through one LSTM."""

    def __init__(self, joints: int, model: PublicArtModel) -> None:
        super().__init__()
        self.standardise = Standardise("skeleton", 1)  # one scale for all, which keeps the body's shape
        self.lstm = Recurrent(2 * 3 * joints, model)
        self.project = projection(model.hidden, model.width)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """(batch, people, time, width), and (batch, people): whether each is there."""
        poses = self.standardise(batch).transpose(1, 2).flatten(3)
        states = self.lstm(torch.cat([poses, poses.diff(dim=2, prepend=poses[:, :, :1])], dim=3).flatten(0, 1))
        return self.project(states).unflatten(0, poses.shape[:2]), people_present(batch["skeleton"])


def people_present(skeletons: Tensor) -> Tensor:
    """(batch, time, people, joints, 3) -> (batch, people)."""
    return skeletons.ne(0).transpose(1, 2).flatten(2).any(2)


class ContextEncoder(nn.Module):
    """A table's numbers as one token, or each log-mel frame as one."""

    def __init__(self, reads: str, numbers: int, model: PublicArtModel) -> None:
        super().__init__()
        self.standardise = Standardise(reads, numbers)
        self.mlp = nn.Sequential(
            *(nn.Linear(numbers, 2 * model.width), nn.ReLU(), nn.Dropout(model.dropout)),
            *(nn.Linear(2 * model.width, model.width), nn.ReLU(), nn.Dropout(model.dropout)),
            projection(model.width, model.width),
        )

    def forward(self, batch: Batch) -> Tensor:
        numbers = self.standardise(batch)
        tokens: Tensor = self.mlp(numbers.reshape(len(numbers), -1, numbers.shape[-1]))
        return tokens
