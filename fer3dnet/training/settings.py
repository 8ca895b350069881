"""Settings of the optimisation and of its logging."""

from typing import Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from fer3dnet.core.settings import Settings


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
    workers: NonNegativeInt | None
    compile: bool
    render_on_gpu: bool

    @model_validator(mode="after")
    def _smoothing_has_a_use(self) -> Self:
        if self.label_smoothing and self.loss == "binary":
            raise ValueError("training.loss=binary needs training.label_smoothing=0")
        return self


class LoggerSettings(Settings):
    """Weights & Biases. conf/logger explains each setting."""

    mode: Literal["offline", "online", "disabled"]
    project: str = "fer3dnet"
    entity: str | None = None
    group: str | None = None
    images: bool = False
