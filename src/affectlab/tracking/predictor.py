"""A bundle in memory: the training preprocessing and the network, for `predict`, `evaluate` and the endpoint."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from affectlab.errors import InputError
from affectlab.imports import load
from affectlab.media import STILL
from affectlab.storage import Location
from affectlab.tracking.bundle import WEIGHTS, Bundle
from affectlab.training.assembly import assemble
from affectlab.training.backbones import Backbones
from affectlab.training.inference import predict
from affectlab.training.network import Network, copy_of, freeze, load_weights, weights
from affectlab.training.team import Team, device_for

Arrays = Mapping[str, NDArray[Any]]  # one recording's samples, by input


def save_weights(folder: Location, network: Network) -> None:
    (folder / WEIGHTS).write(save(copy_of(weights(network, frozen=True))))


class Predictor:
    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        recipe, backbones = bundle.recipe, Backbones(download=False)
        self.decoders = recipe.workload.inputs(recipe.config)
        built: dict[str, Network] = {}
        for stage in recipe.workload.stages(recipe.config, bundle.targets):
            upstream = {name: freeze(built[name]) for name in stage.upstream}
            built[stage.name] = network = assemble(stage, bundle.targets[stage.dataset], upstream, backbones, seed=0)
        network = network.deployed()
        try:
            load_weights(network, load_file((bundle.folder / WEIGHTS).local()), frozen=True)
        except (OSError, ValueError, SafetensorError) as error:
            raise InputError(f"The weights in {bundle.folder} cannot be loaded: {error}. Copy them again.") from error
        self.team = Team(device=device_for())
        self.network = network.to(self.team.device)

    def outputs(self, recordings: Sequence[Arrays]) -> list[NDArray[np.float32]]:
        """For each recording, `Network.predict` of its samples."""
        lengths = [min(map(len, arrays.values())) for arrays in recordings]
        rows = [(arrays, at) for arrays, length in zip(recordings, lengths, strict=True) for at in range(length)]

        def read(batch: NDArray[np.int64]) -> Arrays:
            return {name: np.array([rows[row][0][name][rows[row][1]] for row in batch]) for name in rows[0][0]}

        return np.split(predict(self.network, read, np.arange(len(rows)), self.team), np.cumsum(lengths)[:-1])

    def answer(self, outputs: NDArray[np.float32], arrays: Arrays, starts: Sequence[float]) -> dict[str, Any]:
        """What `predict` and the endpoint say of a recording: the mean of its samples, and each window."""
        target = self.bundle.target
        outputs, readouts = np.hsplit(outputs, [len(target.names)])
        values = np.exp(outputs) if target.classifies else outputs
        answer = self._described(values.mean(0)) | {"model": self.bundle.identity}
        if not set(self.decoders) <= set(STILL) and (length := self.bundle.recipe.config.data.window):
            pairs = zip(starts, values, strict=True)
            answer["windows"] = [{"start": at, "end": at + length} | self._described(v) for at, v in pairs]
        if means := dict(zip(target.readouts, readouts.mean(0).tolist(), strict=True)):
            remarks = self.network.remarks(means, arrays)
            answer["readouts"] = {
                name: {"value": value, "calibrated": name in target.calibrated} | remarks.get(name, {})
                for name, value in means.items()
            }
        return answer

    @property
    def explanations(self) -> Any:
        """The workload's module of them."""
        return load(str(self.bundle.recipe.workload.explain))

    def explain(self, window: Arrays, start: float, mask: Any = None) -> dict[str, Any]:
        """The answer for one window, with the workload's explanation of it."""
        config = self.bundle.recipe.config
        batch = {name: torch.tensor(samples, device=self.team.device) for name, samples in window.items()}
        answer = self.answer(self.outputs([window])[0], window, [start])
        when = {"start": start, "seconds": config.data.window} if answer.pop("windows", None) else {}
        explained: dict[str, Any] = self.explanations.explain(self.network, batch, config, mask)
        return answer | when | explained

    def _described(self, values: NDArray[np.float32]) -> dict[str, Any]:
        target = self.bundle.target
        named = dict(zip(target.names, values.tolist(), strict=True))
        if target.classifies:
            return {"label": target.names[values.argmax()], "probabilities": named}
        return {"label": named if len(named) > 1 else values.item(), "values": named}
