"""What an answer loses when a part of the input is taken away."""

import torch
from torch import Tensor

from affectlab.target import Target


def falls(target: Target, outputs: Tensor) -> list[float]:
    """From the first row of `Network.predict` to each later one: in its class's log-odds, or in the first target."""
    answer = outputs[:, 0]
    if target.classifies:
        chosen = torch.arange(len(target.names), device=outputs.device) == outputs[0].argmax()
        answer = outputs[:, chosen][:, 0] - outputs[:, ~chosen].logsumexp(1)
    return (answer[0] - answer[1:]).tolist()
