"""The whole configuration of each command that Hydra composes."""

from typing import Any, Literal

import yaml
from pydantic import NonNegativeInt, PositiveInt

from fer3dnet.core.settings import Settings
from fer3dnet.datasets.records import DataSettings, Location
from fer3dnet.datasets.splits import SplitSettings
from fer3dnet.models.vgg import ModelSettings
from fer3dnet.render.renderer import Renderer
from fer3dnet.synthesis.synthetic import SynthesisSettings
from fer3dnet.training.settings import LoggerSettings, TrainingSettings


class EvalSettings(Settings):
    """Whether evaluated scans may use their dataset's landmarks."""

    landmarks: Literal["auto", "dataset"]


class CommonSettings(Settings):
    """What every command has. conf/common.yaml explains each setting."""

    data: DataSettings | None = None
    pool: dict[str, DataSettings]
    cross: DataSettings | None = None
    eval: EvalSettings
    run_dir: Location
    cache_dir: Location | None

    def as_yaml(self) -> str:
        """Return the resolved configuration."""
        values = self.model_dump(mode="json", exclude_unset=True)
        return yaml.safe_dump(values, sort_keys=False, allow_unicode=True)


class TrainSettings(CommonSettings):
    """For `train` and `prepare`. conf/train.yaml explains each setting."""

    data: DataSettings
    seed: NonNegativeInt
    landmark_weights: Location | None
    split: SplitSettings
    synthesis: SynthesisSettings
    render: Renderer
    model: ModelSettings
    training: TrainingSettings
    trainer: dict[str, Any]
    logger: LoggerSettings


class EvaluateSettings(CommonSettings):
    """For `evaluate`."""

    checkpoint: Location


class OutputSettings(Settings):
    """What `synthesize` writes. conf/synthesize.yaml explains each setting."""

    format: Literal["png", "mesh"]
    shard_size: PositiveInt


class SynthesizeSettings(TrainSettings):
    """For `synthesize`."""

    output: OutputSettings
