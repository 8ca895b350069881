"""The whole configuration of each command that Hydra composes.

The groups that choose a part stay plain configs, which the part itself checks when it is built.
"""

import re
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    TypeAdapter,
    model_validator,
)

from fer3dnet.baseline.settings import MethodSettings
from fer3dnet.core.parts import Config
from fer3dnet.core.settings import Location, Settings
from fer3dnet.datasets.splits import SplitSettings

# The overrides that make a method another than its label says.
_OF_METHOD = re.compile(
    r"\+*(synthesis|render|transforms|model|loss|optimizer|scheduler|callbacks|init|baseline"
    r"|landmark_weights|training(?!\.workers)|trainer\.max)"
)


def _located(config: Config) -> Config:
    """Make a set's root absolute, so that a checkpoint finds it from any folder."""
    root = config.get("root")
    return config | ({"root": TypeAdapter(Location).validate_python(str(root))} if root else {})


DataConfig = Annotated[Config, AfterValidator(_located)]
Checkpoint = Annotated[Literal["builtin"] | Location, Field(union_mode="left_to_right")]


class EvalSettings(Settings):
    """Whether evaluated scans may use their dataset's landmarks, and their neutral scans."""

    landmarks: Literal["auto", "dataset"] = "auto"
    references: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _null_is_unset(cls, values: Any) -> Any:
        is_group = isinstance(values, dict)
        return {k: v for k, v in values.items() if v is not None} if is_group else values


class CommonSettings(Settings):
    """What every command has. conf/common.yaml explains each setting.

    Attributes:
        overrides: Those of the command line.
        given: The settings that the user gave, each with the override or file that gave it.
        unreferenced: Those of them whose value no other setting takes.
    """

    data: DataConfig | None = None
    pool: dict[str, DataConfig]
    cross: DataConfig | None = None
    eval: EvalSettings
    run_dir: Location
    cache_dir: Location | None
    trust: Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
    overrides: tuple[str, ...] = ()
    given: dict[str, str] = Field(default={}, exclude=True)
    unreferenced: tuple[str, ...] = Field(default=(), exclude=True)

    def as_yaml(self) -> str:
        """Return the resolved configuration."""
        values = self.model_dump(mode="json", exclude_unset=True, exclude={"overrides"})
        return yaml.safe_dump(values, sort_keys=False, allow_unicode=True)

    def method_name(self) -> dict[str, Any]:
        """Return what run.json says for `compare` to name the method by."""
        return {}


class LearningSettings(CommonSettings):
    """What the commands that learn from a split have."""

    data: DataConfig
    label: str
    seed: NonNegativeInt
    split: SplitSettings

    def method_name(self) -> dict[str, Any]:
        """Return the label and, unless the user chose it, how the command changed the method."""
        is_own = any(word.startswith("label=") for word in self.overrides)
        changes = [] if is_own else list(filter(_OF_METHOD.match, self.overrides))
        return {"label": self.label, "overrides": changes}


class TrainingSettings(Settings):
    """The optimisation. conf/recipe and conf/train.yaml explain each setting."""

    loss: Literal["binary", "cross_entropy"]
    label_smoothing: float = Field(ge=0, lt=1)
    calibrate: bool
    keep: Literal["best", "last"]
    batch_size: int = Field(ge=2)
    epoch_steps: PositiveInt
    learning_rate: PositiveFloat
    weight_decay: NonNegativeFloat
    warm_up: float = Field(ge=0, lt=1)
    init_rate: PositiveFloat | None
    workers: NonNegativeInt | None
    compile: bool
    render_on_gpu: bool

    @model_validator(mode="after")
    def _smoothing_has_a_use(self) -> Self:
        if self.label_smoothing and self.loss == "binary":
            raise ValueError("training.loss=binary needs training.label_smoothing=0")
        return self


class TrainSettings(LearningSettings):
    """For `train` and `prepare`. conf/train.yaml explains each setting."""

    landmark_weights: Location | None
    init: Annotated[Checkpoint | None, BeforeValidator(lambda v: None if v == "none" else v)]
    jobs: PositiveInt | None
    fold_reports: bool
    synthesis: Config
    render: Config
    transforms: Any = None
    model: Config
    loss: Config
    optimizer: Config
    scheduler: Config | None = None
    training: TrainingSettings
    trainer: dict[str, Any]
    callbacks: Any = None
    logger: Any = None


class BaselineSettings(LearningSettings):
    """For `baseline`."""

    baseline: MethodSettings

    @model_validator(mode="after")
    def _has_a_meaning(self) -> Self:
        if self.split.kind == "synthetic":
            raise ValueError("split=synthetic divides trios, of which the baseline has none")
        if self.eval.landmarks != "auto":
            raise ValueError("the baseline finds its own landmarks; see baseline.landmarks")
        if any(each and each.get("robustness") for each in (self.data, self.cross)):
            raise ValueError("leave robustness out here, and give it to evaluate with the result")
        return self


class EvaluateSettings(CommonSettings):
    """For `evaluate`."""

    checkpoint: Checkpoint

    @model_validator(mode="after")
    def _pool_has_a_use(self) -> Self:
        if self.pool and not self.data:
            raise ValueError("pool is joined with data, so give data= too")
        return self


class OutputSettings(Settings):
    """What `synthesize` writes. conf/synthesize.yaml explains each setting."""

    format: Literal["png", "npy", "mesh"] | None
    count: PositiveInt | None
    shard_size: PositiveInt


class SynthesizeSettings(TrainSettings):
    """For `synthesize`."""

    output: OutputSettings
