"""How much each modality counted, and how engagement ran through a clip."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from affectlab.explaining.occlusion import falls
from affectlab.explaining.summaries import mean_and_sd
from affectlab.training.network import Batch
from affectlab.workload import SECONDS

from .config import PublicArtConfig
from .figures import draw, draw_summary
from .model import PublicArt

__all__ = ["draw", "draw_summary", "explain", "summarise"]


@torch.no_grad()
def explain(
    network: PublicArt, batch: Batch, config: PublicArtConfig, mask: NDArray[np.bool_] | None = None
) -> dict[str, Any]:
    """`batch` is one clip."""
    tokens, people, present = network.eval().encode(batch)
    outputs, names = network.decide(tokens, people, present, batch[SECONDS]), network.modalities
    explained: dict[str, Any] = {"method": "modalities"}
    if "modality_weights" in outputs:
        explained["modality_weights"] = dict(zip(names, outputs["modality_weights"][0].mean(0).tolist(), strict=True))
    elif len(names) == 1:
        explained["modality_weights"] = {names[0]: 1.0}

    blanked = ([its * (at != left_out) for at, its in enumerate(tokens)] for left_out in range(len(tokens)))
    scores = torch.cat(
        [outputs["scores"], *(network.decide(its, people, present, batch[SECONDS])["scores"] for its in blanked)]
    )
    explained["modality_effects"] = dict(zip(names, falls(network.target, network.answer(scores)), strict=True))

    if "intensity" in outputs:
        intensity, length = outputs["intensity"][0], config.data.window or batch[SECONDS].item()
        explained["engagement_over_time"] = {
            "seconds": ((np.arange(len(intensity)) + 0.5) * length / len(intensity)).tolist(),
            "intensity": intensity.tolist(),
            "weights": outputs["time_weights"][0].tolist(),
            "calibrated": "engagement" in network.target.calibrated,
        }
    explained["statistics"] = {
        f"{kind} of {name}": value
        for kind in ("weight", "effect")
        for name, value in explained.get(f"modality_{kind}s", {}).items()
    }
    return explained


def summarise(explanations: Sequence[dict[str, Any]]) -> dict[str, Any]:
    def readouts(explained: dict[str, Any]) -> dict[str, float]:
        each = explained.get("readouts", {}).items()
        return {name + ("" if its["calibrated"] else " (uncalibrated)"): its["value"] for name, its in each}

    return mean_and_sd([one["statistics"] | readouts(one) for one in explanations])
