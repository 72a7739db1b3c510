"""One sample for a trained model, given as files or as uploads."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from affectlab.config.schema import DataConfig
from affectlab.datasets.alignment import alignment_notes, dropped_windows
from affectlab.datasets.events import matching_events, trial_sources
from affectlab.datasets.recordings import Recording, Skipped, Source
from affectlab.engine.decoding import decode_recording
from affectlab.errors import InputError, some
from affectlab.media import MAX_UPLOAD_HOURS, SIGNALS, STILL, Span, Upload, span_of
from affectlab.storage import Location
from affectlab.tracking.bundle import Bundle

Given = str | float | os.PathLike[str]  # a file, or the seconds of `start`, `end` or an input's `_offset`


@dataclass(frozen=True, eq=False)
class Sample:
    starts: list[float]  # of each window
    arrays: dict[str, NDArray[Any]]  # the windows, by input
    remarks: dict[str, Any]  # what an answer says of the windows that were left out

    def window(self, number: int) -> tuple[dict[str, NDArray[Any]], float]:
        """A batch of one, and its start."""
        if not 0 <= number < len(self.starts):
            raise InputError(f"The sample has {len(self.starts)} windows, counted from 0. Ask for an earlier window.")
        return {name: samples[number : number + 1] for name, samples in self.arrays.items()}, self.starts[number]


def sample_from_files(bundle: Bundle, given: Mapping[str, Given]) -> Sample:
    texts = {name: str(value) for name, value in given.items()}
    files = [name for name in texts if name not in ("start", "end") and not name.endswith("_offset")]
    if set(files) != set(bundle.inputs):
        wanted = " ".join(f"{name}=FILE" for name in bundle.inputs)
        raise InputError(f"{wrong_inputs(bundle, files)} Give {wanted}.")
    return decode_sample(bundle, {name: Source(Location.of(texts[name]), span=span_of(texts, name)) for name in files})


def wrong_inputs(bundle: Bundle, given: Sequence[str]) -> str:
    """A sentence on what is amiss with the inputs that were given."""
    takes = f"{bundle.name} takes {some(bundle.inputs)}"
    if missing := [name for name in bundle.inputs if name not in given]:
        return f"{takes}, and {some(missing)} {'is' if len(missing) == 1 else 'are'} missing."
    return f"{takes}, not {some(given)}."


def decode_sample(bundle: Bundle, sources: Mapping[str, Source | Upload]) -> Sample:
    data, decoders = bundle.recipe.config.data, bundle.recipe.workload.inputs(bundle.recipe.config)
    starts: list[float] = []
    parts, decoded = [], []
    uploaded = any(isinstance(source, Upload) for source in sources.values())
    for trial in _trials(sources, data):
        outcome, arrays = decode_recording(decoders, Recording("", trial))
        if isinstance(outcome, Skipped):
            raise InputError(f"{outcome.path} cannot be used: {outcome.reason}.")
        span = next((trial[name].span for name in trial if name not in STILL), Span())
        began = data.baseline if span.start is None else span.start
        starts += [began + window * (data.window or 0) for window in outcome.windows]
        parts.append(arrays)
        decoded.append(outcome)
        if uploaded and len(starts) * (data.window or 0) > MAX_UPLOAD_HOURS * 3600:
            raise InputError(f"The upload's trials last more than {MAX_UPLOAD_HOURS} h in all. Send start and end.")
    trials = [Recording(f"trial {number}", {}) for number in range(1, len(decoded) + 1)]
    remarks = {"dropped": dropped_windows(decoded), "warnings": alignment_notes(trials, decoded, data.window)}
    arrays = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return Sample(starts, arrays, {name: value for name, value in remarks.items() if value})


def _trials(sources: Mapping[str, Any], data: DataConfig) -> list[Mapping[str, Any]]:
    """A recording that has the events which training cut at is cut at them too, unless a span is asked for."""
    clock = next((sources[name] for name in SIGNALS if name in sources), None)
    if not data.events or clock is None or replace(clock.span, offset=0) != Span():
        return [sources]
    events = matching_events(clock, data.events, required=False)
    return [trial_sources(sources, clock, event, data) for event, _ in events] or [sources]
