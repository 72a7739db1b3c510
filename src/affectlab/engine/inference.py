"""A bundled model over a whole dataset, through Ray Data. Nothing is cached: each file is read once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from numpy.typing import NDArray

from affectlab.datasets.alignment import Decoded
from affectlab.datasets.recordings import Dataset, Recording, Skipped
from affectlab.datasets.screening import check_unreadable
from affectlab.engine.decoding import decode_recording
from affectlab.engine.placement import total_gpus
from affectlab.engine.preparation import check_inputs
from affectlab.engine.spreading import CHUNK, spread
from affectlab.imports import load
from affectlab.tracking.bundle import Bundle

VIDEO_CHUNK = 32
DECODED_BYTES = 64 << 20  # that wait for the network

_loaded: dict[tuple[str, str], Any] = {}


@dataclass(frozen=True, eq=False)
class Inferred:
    outcomes: list[Decoded | Skipped]  # for each recording
    outputs: list[NDArray[Any]]  # for each readable one

    @property
    def unreadable(self) -> list[Skipped]:
        return [outcome for outcome in self.outcomes if isinstance(outcome, Skipped)]


def infer(bundle: Bundle, dataset: Dataset, max_unreadable: float) -> Inferred:
    check_inputs(dataset, bundle.inputs)
    numbered = list(enumerate(dataset.recordings))
    most = CHUNK if {"video", "depth"}.isdisjoint(bundle.inputs) else VIDEO_CHUNK
    gpus = total_gpus() if len(numbered) > most else 0
    parts = [part for _, part in sorted(spread("Predicting", partial(_infer, bundle), numbered, gpus, most))]
    whole = Inferred([one for part in parts for one in part.outcomes], [one for part in parts for one in part.outputs])
    check_unreadable(dataset.name, whole.unreadable, len(numbered), max_unreadable)
    return whole


def _infer(bundle: Bundle, numbered: Sequence[tuple[int, Recording]]) -> tuple[int, Inferred]:
    if (key := (str(bundle.folder), bundle.run_id)) not in _loaded:
        _loaded.clear()
        _loaded[key] = load("affectlab.tracking.predictor:Predictor")(bundle)
    predictor = _loaded[key]
    inferred, waiting, size = Inferred([], []), [], 0
    for number, recording in numbered:
        outcome, arrays = decode_recording(predictor.decoders, recording)
        inferred.outcomes.append(outcome)
        waiting += [arrays] if arrays else []
        size += sum(array.nbytes for array in arrays.values())
        if waiting and (size > DECODED_BYTES or number == numbered[-1][0]):
            inferred.outputs.extend(predictor.outputs(waiting))
            waiting, size = [], 0
    return numbered[0][0], inferred
