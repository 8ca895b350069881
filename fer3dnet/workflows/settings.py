"""The whole configuration of each command that Hydra composes."""

from typing import Any, Literal, Self

import yaml
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from fer3dnet.align.maps import MapSettings
from fer3dnet.baseline.settings import MethodSettings
from fer3dnet.core.settings import Settings
from fer3dnet.datasets.records import DataSettings, Location
from fer3dnet.datasets.splits import SplitSettings
from fer3dnet.models.build import ModelSettings
from fer3dnet.raster.renderer import Renderer
from fer3dnet.synthesis.synthetic import TrioSettings
from fer3dnet.synthesis.wide import WideSettings
from fer3dnet.training.settings import LoggerSettings, TrainingSettings


class EvalSettings(Settings):
    """Whether evaluated scans may use their dataset's landmarks."""

    landmarks: Literal["auto", "dataset"] = "auto"

    @model_validator(mode="before")
    @classmethod
    def _null_is_unset(cls, values: Any) -> Any:
        return {} if values == {"landmarks": None} else values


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
        values = self.model_dump(mode="json", exclude_unset=True, exclude={"overrides"})
        return yaml.safe_dump(values, sort_keys=False, allow_unicode=True)


class LearningSettings(CommonSettings):
    """What the commands that learn from a split have.

    Attributes:
        overrides: How the command line changed the method that `label` names.
    """

    data: DataSettings
    label: str
    overrides: tuple[str, ...] = ()
    seed: NonNegativeInt
    split: SplitSettings


class TrainSettings(LearningSettings):
    """For `train` and `prepare`. conf/train.yaml explains each setting."""

    landmark_weights: Location | None
    synthesis: TrioSettings | WideSettings = Field(discriminator="kind")
    render: Renderer | MapSettings = Field(discriminator="kind")
    model: ModelSettings
    training: TrainingSettings
    trainer: dict[str, Any]
    logger: LoggerSettings

    @property
    def renders_trios(self) -> bool:
        """Whether the training images are trio means seen from the front, as in the paper."""
        return (self.synthesis.kind, self.render.kind) == ("trios", "frontal")

    @model_validator(mode="after")
    def _trios_where_needed(self) -> Self:
        for name, wanted in (
            ("split=synthetic", self.split.kind == "synthetic"),
            ("training.render_on_gpu", self.training.render_on_gpu),
            ("synthesize", isinstance(self, SynthesizeSettings)),
        ):
            if wanted and not self.renders_trios:
                raise ValueError(f"{name} is for rendered trio means; give recipe=paper")
        return self


class BaselineSettings(LearningSettings):
    """For `baseline`."""

    baseline: MethodSettings

    @model_validator(mode="after")
    def _has_a_meaning(self) -> Self:
        if self.split.kind == "synthetic":
            raise ValueError("split=synthetic divides trios, of which the baseline has none")
        if self.eval.landmarks != "auto":
            raise ValueError("the baseline finds its own landmarks; see baseline.landmarks")
        return self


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
