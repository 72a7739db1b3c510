"""What `match` needs: a decoder for each side's files, and the emotion profile of what they give."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from affectlab.errors import InputError, some
from affectlab.target import Target

from .config import TRACK, AudioVisualConfig
from .workload import inputs, reads_notes, sides, sound_decoder

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from affectlab.media import Decoder

    from .model import AudioVisual

FIX = "Train audiovisual/quick or audiovisual/paper on rows that have a video, its sound or music, and one label"


def decoders(name: str, config: AudioVisualConfig, target: Target) -> dict[str, "Decoder"]:
    """For the `video` or the `image`, its `track` if the model knows tracks, and music as `audio` and as `midi`."""
    picture, sound = sides(config)
    if not (picture and sound):
        raise InputError(
            f"{name} was trained on {'pictures' if picture else 'sound'} alone, and match needs a model that learned "
            f"both sides in one label space. {FIX}."
        )
    if not (config.loss.sides and config.schedule("model").epochs):
        key = "train.epochs" if config.loss.sides else "loss.sides"
        raise InputError(f"{name} was trained with {key}=0, so neither side has a profile of its own. Raise it.")
    if len(target.names) < 2:
        raise InputError(f"{name} predicts only {some(target.names)}, which is no profile. Add to data.target.")
    found = {picture: inputs(config)[picture], "midi": sound_decoder(config, midi=True)}
    if not reads_notes(config):
        found["audio"] = sound_decoder(config, midi=False)
    return found | ({"track": found["audio"]} if sound == TRACK else {})


def profile(network: "AudioVisual", samples: Mapping[str, "NDArray[Any]"]) -> "NDArray[Any]":
    """The mean over one recording's windows, which `samples` holds for the `picture`, the `sound` or both."""
    import numpy as np

    from affectlab.training.inference import apply

    alone = next(iter(samples)) if len(samples) == 1 else None
    profiles = apply(
        lambda batch: network.eval().profile(batch, alone),
        lambda rows: {network.reads[side]: its[rows] for side, its in samples.items()},
        np.arange(min(map(len, samples.values()))),
        network.emotion_vectors.device,
    )
    return np.asarray(profiles.mean(0))
