"""The auxiliary losses. Each gives one number for each row."""

import torch
from torch import Tensor
from torch.nn import functional as F

from affectlab.training.network import Outputs
from affectlab.training.objective import Objective

from .config import BioArtLoss


def auxiliary_loss(outputs: Outputs, weights: BioArtLoss, objective: Objective) -> Tensor:
    """A model with no attention has only the temporal term."""
    total = torch.zeros_like(outputs["scores"][:, 0], dtype=torch.float32)
    if weights.temporal:
        total = total + weights.temporal * roughness(outputs["trajectory"], weights.literal_sums)
    if "log_attention" in outputs:
        attended, response = outputs["attended"], outputs["response"]
        if weights.align:
            total = total + weights.align * misalignment(attended, response, weights.margin, objective)
        if weights.entropy:
            total = total + weights.entropy * entropy(outputs["log_attention"], weights.literal_sums)
        if weights.mse:
            total = total + weights.mse * (attended - response).float().square().mean((1, 2))
    return objective.mean(total)


def misalignment(attended: Tensor, response: Tensor, margin: float, objective: Objective) -> Tensor:
    """What a viewer attends to should resemble their own response at each moment, and not that to another artwork."""
    together = F.cosine_similarity(attended.float(), response.float(), dim=2).mean(1)
    responses = objective.whole_step(F.normalize(response.float().mean(1)))  # (step, width), from every worker
    similarity, negatives = F.normalize(attended.float().mean(1)) @ responses.T, objective.other_stimulus()
    apart = (F.relu(similarity - margin) * negatives).sum(1) / negatives.sum(1).clamp_min(1)
    return 1 - together + apart


def roughness(trajectory: Tensor, literal_sums: bool) -> Tensor:
    """Eq. 16. Its sum over 1,919 steps and 256 features would drown the task loss, so the default is the mean."""
    changes = trajectory.float().diff(dim=1).square()
    return changes.sum((1, 2)) / (1 if literal_sums else max(changes[0].numel(), 1))


def entropy(log_attention: Tensor, literal_sums: bool) -> Tensor:
    """Eq. 17, by default as a mean over time."""
    each_moment = -(log_attention.exp() * log_attention).float().sum(2)
    return each_moment.sum(1) if literal_sums else each_moment.mean(1)
