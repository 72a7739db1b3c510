"""The keys that the audio-visual model adds, and the part of them that its stage sees."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat

from affectlab.config.schema import Config, DataConfig, ModelConfig, Names, Section

TRACK = "video.sound"
PROSODIC, SPECTRAL = 25, 65  # the numbers that describe a segment of sound, in this order

Size = Annotated[int, Field(ge=1, le=4096)]
SpeechEncoder = Literal[
    "openai/whisper-tiny", "openai/whisper-base", "openai/whisper-small", "facebook/wav2vec2-base-960h"
]


class AudioVisualData(DataConfig):
    SWEEPABLE = (*DataConfig.SWEEPABLE, "frames", "segments", "levelled")

    frames: int = Field(default=8, ge=1, le=1024)
    segments: int = Field(default=16, ge=1, le=256)
    first_seconds: float | None = Field(default=None, ge=0.05)
    levelled: bool = True
    midi: Literal["notes", "sound"] = "notes"
    encoder_seconds: int = Field(default=6, ge=1, le=30)


class AudioVisualModel(ModelConfig):
    backbone: str = "vgg16.tv_in1k"
    sides: Literal["auto", "both", "picture", "sound"] = "auto"
    channel_attention: bool = True
    spatial_attention: Literal["tanh", "dot", "mean"] = "tanh"
    features: Literal["prosody", "mfcc", "both"] = "both"
    speech_encoder: SpeechEncoder | None = None
    reduction: Literal["pca", "none"] = "pca"
    dimensions: Size = 200
    channels: int = Field(default=32, ge=0, le=1024)
    width: Size = 200
    dropout: float = Field(default=0.3, ge=0, lt=1)
    ring: Names = ()


class AudioVisualLoss(Section):
    sides: NonNegativeFloat = 1.0
    association: NonNegativeFloat = 1.0
    neighbours: float = Field(default=0.25, ge=0, lt=1)


class AudioVisualConfig(Config):
    data: AudioVisualData = AudioVisualData()
    model: AudioVisualModel = AudioVisualModel()
    loss: AudioVisualLoss = AudioVisualLoss()


class Settings(Section):
    model: AudioVisualModel
    loss: AudioVisualLoss
    picture: str | None  # the input that each side reads
    sound: str | None
    image_size: int
    segments: int
    encoder_seconds: int
    note_features: int | None  # None unless the sound is read as notes
    ring: tuple[int, ...]  # each class's place on the ring, if they have one
    ring_size: int
