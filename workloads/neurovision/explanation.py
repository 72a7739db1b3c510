"""Where on the face a model looked, and how much its answer rests on each channel."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from affectlab.explaining.occlusion import falls
from affectlab.explaining.saliency import grad_cam, grid, saliency_statistics
from affectlab.explaining.summaries import mean_and_sd
from affectlab.training.network import Batch, Network, freeze
from affectlab.training.standardising import Standardise

from .config import NeuroVisionConfig
from .encoders import Attention
from .figures import draw, draw_summary

__all__ = ["draw", "draw_summary", "explain", "summarise"]


def explain(
    network: Network, batch: Batch, config: NeuroVisionConfig, mask: NDArray[np.bool_] | None = None
) -> dict[str, Any]:
    """`batch` is one window. `mask` marks the part of the face crop that matters, at any size."""
    freeze(network)  # so that the backbone runs once, and its output stays in `batch`
    explained: dict[str, Any] = {"statistics": {}}
    if (rollout := _rollout(network, batch)) is not None:
        explained |= {"method": "attention rollout", "saliency": grid(rollout)}
    elif (cam := grad_cam(network, batch)) is not None:
        explained |= {"method": "Grad-CAM", "saliency": grid(cam)}
    if "saliency" in explained:
        explained["statistics"] = saliency_statistics(explained["saliency"], mask)
    if effects := _channel_effects(network, batch, {"eeg": config.data.channels, "gsr": ("GSR",)}):
        usual = float(np.mean(np.abs(list(effects.values())))) or 1
        explained["channel_effects"] = effects
        explained["channel_weights"] = {name: abs(effect) / usual for name, effect in effects.items()}
    return explained


def summarise(explanations: Sequence[dict[str, Any]]) -> dict[str, Any]:
    weights = [
        {f"weight of {name}": its for name, its in one.get("channel_weights", {}).items()} for one in explanations
    ]
    return mean_and_sd([one["statistics"] | its for one, its in zip(explanations, weights, strict=True)])


def _rollout(network: Network, batch: Batch) -> Tensor | None:
    """Attention traced back from the classifier to the regions, with the residual path as half of each layer.

    Abnar and Zuidema, 2020.
    """
    layers: list[Tensor] = []
    hooks = [
        module.register_forward_pre_hook(lambda attention, arguments: layers.append(attention.weights(*arguments)[0]))
        for module in network.modules()
        if isinstance(module, Attention)
    ]
    try:
        network(batch)
    finally:
        for hook in hooks:
            hook.remove()
    if not layers:
        return None
    # The classifier reads the class token or, in the attention fusion, the tokens that the signals chose.
    reaching = layers.pop()[0] if len(layers[-1]) == 1 else torch.eye(len(layers[0])).to(layers[0])[0]
    for weights in reversed(layers):
        reaching = (reaching + reaching @ weights) / 2
    return reaching[1:]


def _channel_effects(network: Network, batch: Batch, names: dict[str, Sequence[str]]) -> dict[str, float]:
    """How far the answer, in log-odds or the label's units, falls when each channel takes its training median."""
    channels = [
        (module, at, name)
        for module in network.modules()
        if isinstance(module, Standardise)
        for at, name in enumerate(names[module.reads])
    ]
    rows = {name: tensor.repeat_interleave(1 + len(channels), 0) for name, tensor in batch.items()}
    for row, (module, at, _) in enumerate(channels, 1):
        rows[module.reads][row, at] = module.centre[at]
    return dict(zip((name for _, _, name in channels), falls(network.target, network.predict(rows)), strict=True))
