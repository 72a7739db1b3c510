"""The behavioural analytics module (Eq. 19-22)."""

import torch
from torch import Tensor, nn

from affectlab.training.network import Outputs

LOW, HIGH = 0.4, 0.7  # the paper's bands of engagement


class BehaviourModule(nn.Module):
    def __init__(self, width: int, has_people: bool) -> None:
        super().__init__()
        self.state = nn.Linear(width, width)
        self.person = nn.Linear(width, width, bias=False) if has_people else None
        self.importance = nn.Linear(width, 1, bias=False)
        nn.init.zeros_(self.importance.weight)  # every moment starts with the same weight
        self.momentary = nn.Linear(width, 4)

    def forward(self, fused: Tensor, people: Tensor | None, present: Tensor | None) -> Outputs:
        """(batch, time, width), with (batch, people, time, width) and (batch, people) where there are skeletons.

        "shares" are the readouts from 0 to 1, in their order; attention's is its share of the time.
        """
        before = self.state(fused)
        states = before.relu()
        weights = self.importance(states).softmax(1)  # (batch, time, 1)
        intensity, attentive, interacting, moved = self.momentary(states).float().sigmoid().unbind(2)
        engagement = participation = (weights[..., 0] * intensity).sum(1)  # Eq. 20
        if self.person and people is not None and present is not None:
            own = self.momentary((before[:, None] + self.person(people)).relu())[..., 0].float().sigmoid()
            each = (weights.mT * own).sum(2)  # (batch, people)
            participation = (each * present).sum(1) / present.sum(1).clamp_min(1)  # Eq. 21
        impact = (weights[..., 0] * moved).sum(1)
        return {
            "pooled": (weights * states).sum(1),
            "intensity": intensity,
            "time_weights": weights[..., 0],
            "shares": torch.stack([engagement, attentive.mean(1), interacting.mean(1), impact, participation], dim=1),
        }


def band(engagement: float) -> str:
    return "low" if engagement < LOW else "medium" if engagement <= HIGH else "high"
