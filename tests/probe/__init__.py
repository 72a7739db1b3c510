"""A user's own workload, which only the laptop has. It leaves a note in storage wherever it decodes or trains."""

import os
import uuid
from dataclasses import dataclass

from affectlab.config.schema import Config, ModelConfig
from affectlab.media.video.decoder import VideoDecoder
from affectlab.places import Places
from affectlab.workload import Stage, Workload


def notes():
    return Places.from_environment().storage / "notes"


def note(kind, **fields):
    where = {"node": os.environ["LAB_NODE"], "gpus": os.environ.get("CUDA_VISIBLE_DEVICES")}
    (notes() / kind / uuid.uuid4().hex).write_json(where | {"pid": os.getpid()} | fields)


@dataclass(frozen=True)
class NotedVideo(VideoDecoder):
    def __call__(self, media):
        if (notes() / "note-decoding").exists():
            note("decoded")
        return super().__call__(media)


class ProbeModel(ModelConfig):
    tag: int = 0
    pause: float = 0.0  # seconds in each step


class ProbeConfig(Config):
    model: ProbeModel = ProbeModel()


WORKLOAD = Workload(
    summary="Tells where it ran",
    package="probe",
    config=ProbeConfig,
    inputs=lambda config: {"video": NotedVideo(16, 2)},
    stages=lambda config, targets: [Stage("model", "probe.model:Probe", config.model)],
    synthesize="",
)
