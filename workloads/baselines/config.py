"""The keys that the baselines add, and the part of them that each model sees."""

from typing import Annotated, Literal

from pydantic import Field

from affectlab.config.schema import Band, Config, DataConfig, Edges, ModelConfig, Section


class BaselineData(DataConfig):
    SWEEPABLE = (*DataConfig.SWEEPABLE, "bands", "eeg_band")

    bands: Annotated[Edges, Field(min_length=2)] = (1, 4, 8, 13, 30, 45)
    eeg_band: Band = (4, 45)


class BaselineModel(ModelConfig):
    baseline: Literal["band_power", "mfcc", "eegnet"] = "band_power"
    filters: int = Field(default=8, ge=1, le=256)
    depth: int = Field(default=2, ge=1, le=16)
    dropout: float = Field(default=0.25, ge=0, lt=1)


class BaselineConfig(Config):
    data: BaselineData = BaselineData()
    model: BaselineModel = BaselineModel()


class LinearSettings(Section):
    reads: str
    shape: tuple[int, ...]  # of one sample


class EEGNetSettings(Section):
    channels: int
    times: int
    filters: int
    depth: int
    dropout: float
